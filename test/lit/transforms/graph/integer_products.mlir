// RUN: ge-opt %s --split-input-file -p ge-integer-products | filecheck %s

// CHECK: ascend.BatchMatMulV2{{.*}}half_to_float = true{{.*}}f32>
// CHECK-NEXT: ascend.Cast{{.*}}i32>
// CHECK-NEXT: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[4, 64], u8>, %w: !ascend.tensor<[64, 8], i8>) {
  %a = ascend.Cast(%x) {dst_type = i32} : !ascend.tensor<[4, 64], i32>
  %b = ascend.Cast(%w) {dst_type = i32} : !ascend.tensor<[64, 8], i32>
  %y = ascend.BatchMatMulV2(%a, %b) : !ascend.tensor<[4, 8], i32>
  ascend.NetOutput(%y)
}

// -----

// 1024 * 255 * 128 is beyond f32's exact integers, so the weight goes in two digits.
// CHECK: ascend.FloorDiv
// CHECK: half_to_float = true
// CHECK: ascend.FloorMod
// CHECK: half_to_float = true
ascend.Graph (%x: !ascend.tensor<[4, 1024], u8>, %w: !ascend.tensor<[1024, 8], i8>) {
  %a = ascend.Cast(%x) {dst_type = i32} : !ascend.tensor<[4, 1024], i32>
  %b = ascend.Cast(%w) {dst_type = i32} : !ascend.tensor<[1024, 8], i32>
  %y = ascend.BatchMatMulV2(%a, %b) : !ascend.tensor<[4, 8], i32>
  ascend.NetOutput(%y)
}

// -----

// These integers may be of any size.
// CHECK-NOT: half_to_float
// CHECK: ascend.BatchMatMulV2{{.*}}i32>
ascend.Graph (%x: !ascend.tensor<[4, 64], i32>, %w: !ascend.tensor<[64, 8], i32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[4, 8], i32>
  ascend.NetOutput(%y)
}
