// RUN: ge-opt %s --split-input-file -p ge-infer-shapes | filecheck %s

// CHECK: ascend.Dims {value = [N, 6], shape = [2], dtype = i32}
// CHECK-NEXT: ascend.Reshape({{.*}}) : !ascend.tensor<[N, 6], f32>
// CHECK-NEXT: ascend.Relu({{.*}}) : !ascend.tensor<[N, 6], f32>
ascend.Graph (%x: !ascend.tensor<[N, 6], f32>, %y: !ascend.tensor<[N, 2, 3], f32>) {
  %shape = ascend.Shape(%x) : !ascend.tensor<[2], i32>
  %r = ascend.Reshape(%y, %shape) : !ascend.tensor<[_0, _1], f32>
  %z = ascend.Relu(%r) : !ascend.tensor<[_0, _1], f32>
  ascend.NetOutput(%z)
}

// -----

// A shape that comes from data stays unknown.
// CHECK: ascend.Reshape(%x, %shape) : !ascend.tensor<[_0, _1], f32>
ascend.Graph (%x: !ascend.tensor<[6], f32>, %shape: !ascend.tensor<[2], i64>) {
  %r = ascend.Reshape(%x, %shape) : !ascend.tensor<[_0, _1], f32>
  ascend.NetOutput(%r)
}
