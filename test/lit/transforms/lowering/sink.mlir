// RUN: ge-opt %s -p ge-lower-to-exe,ge-sink | filecheck %s

// The second buffer is copied out afterwards, so it cannot live in the sink's memory.
// CHECK: %[[B:.*]] = exe.alloc %l2
// CHECK: exe.sink %l2 on %stream
// CHECK-NEXT: %[[A:.*]] = exe.place : !exe.buffer<[2], f32>
// CHECK-NEXT: exe.launch @relu_0 on %stream ins(%x) outs(%[[A]])
// CHECK-NEXT: exe.launch @neg_0 on %stream ins(%[[A]]) outs(%[[B]])
// CHECK-NEXT: }
ascend.Graph (%x: !ascend.tensor<[2], f32>) {
  %a = ascend.Relu(%x) : !ascend.tensor<[2], f32>
  %b = ascend.Neg(%a) : !ascend.tensor<[2], f32>
  ascend.NetOutput(%b)
}
