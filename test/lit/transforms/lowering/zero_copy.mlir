// RUN: ge-opt %s -p ge-lower-to-exe,ge-zero-copy | filecheck %s

// An input that is an output is still copied, as the caller will own the result.
// CHECK: %[[Y:.*]] = exe.alloc_output
// CHECK-NEXT: exe.launch @relu_0 on %stream ins(%x) outs(%[[Y]])
// CHECK-NEXT: %[[X:.*]] = exe.alloc_output
// CHECK-NEXT: exe.copy %x to %[[X]]
// CHECK-NEXT: exe.yield(%[[Y]], %[[X]])
ascend.Graph (%x: !ascend.tensor<[2], f32>) {
  %y = ascend.Relu(%x) : !ascend.tensor<[2], f32>
  ascend.NetOutput(%y, %x)
}
