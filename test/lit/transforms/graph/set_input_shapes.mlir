// RUN: ge-opt %s -p ge-set-input-shapes --input-shape 'x:4,8~20,3' | filecheck %s
// RUN: not ge-opt %s -p ge-set-input-shapes --input-shape x:4,8,5 2>&1 | filecheck %s --check-prefix=WRONG

// CHECK: ascend.Graph {limits = [S in [8, 20]]} (%x: !ascend.tensor<[4, S, 3], f32>)
// CHECK-NEXT: ascend.Relu(%x) : !ascend.tensor<[4, S, 3], f32>
// WRONG: error: input_shape makes 'x' [4, 8, 5]; the model expects [4, 8, 3]
ascend.Graph (%x: !ascend.tensor<[N, S, 3], f32>) {
  %y = ascend.Relu(%x) : !ascend.tensor<[N, S, 3], f32>
  ascend.NetOutput(%y)
}
