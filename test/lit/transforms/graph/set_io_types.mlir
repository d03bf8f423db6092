// RUN: ge-opt %s -p ge-set-io-types --input-fp16-nodes x --output-type 'act:0:UINT8' | filecheck %s

ascend.Graph (%x: !ascend.tensor<[3], f32>) {
  %y = ascend.Relu(%x) : !ascend.tensor<[3], f32> loc("act")
  %z = ascend.Neg(%x) : !ascend.tensor<[3], f32>
  ascend.NetOutput(%y, %z)
}
// CHECK:      %x: !ascend.tensor<[3], f16>
// CHECK-NEXT: %[[WIDE:.*]] = ascend.Cast(%x) {dst_type = f32}
// CHECK-NEXT: %y = ascend.Relu(%[[WIDE]])
// CHECK-NEXT: %z = ascend.Neg(%[[WIDE]])
// CHECK-NEXT: %[[BYTES:.*]] = ascend.Cast(%y) {dst_type = u8}
// CHECK-NEXT: ascend.NetOutput(%[[BYTES]], %z)
