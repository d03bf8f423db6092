// RUN: ge-opt %s --split-input-file -p ge-dce | filecheck %s

// CHECK: ascend.Graph
// CHECK-NEXT: %kept = ascend.Relu(%x)
// CHECK-NEXT: ascend.NetOutput(%kept)
ascend.Graph (%x: !ascend.tensor<[2], f32>) {
  %a = ascend.Neg(%x) : !ascend.tensor<[2], f32>
  %b = ascend.Exp(%a) : !ascend.tensor<[2], f32>
  %kept = ascend.Relu(%x) : !ascend.tensor<[2], f32>
  ascend.NetOutput(%kept)
}

// -----

// Nothing uses its value, but it binds a size that is used.
// CHECK: ascend.Reshape
ascend.Graph (%x: !ascend.tensor<[2], f32>, %shape: !ascend.tensor<[1], i64>) {
  %r = ascend.Reshape(%x, %shape) : !ascend.tensor<[_0], f32>
  %size = ascend.Dims {value = [_0], shape = [1]} : !ascend.tensor<[1], i64>
  ascend.NetOutput(%size)
}
