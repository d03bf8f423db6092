// RUN: ge-opt %s -p ge-expand-gears,ge-expand-gears --split-input-file | filecheck %s

// Each gear is static inside, the output keeps its symbol, and a second run changes nothing.
ascend.Graph {limits = [N in gears [1, 4]]} (%x: !ascend.tensor<[N, 3], f32>) {
  %y = ascend.Relu(%x) : !ascend.tensor<[N, 3], f32>
  ascend.NetOutput(%y)
}
// CHECK:      ascend.Case
// CHECK-NOT:  ascend.Case
// CHECK:        ascend.Relu({{.*}}) : !ascend.tensor<[1, 3], f32>
// CHECK-NOT:  ascend.Case
// CHECK:        ascend.Relu({{.*}}) : !ascend.tensor<[4, 3], f32>
// CHECK-NOT:  ascend.Relu
// CHECK:      ascend.Reshape({{.*}}) : !ascend.tensor<[N, 3], f32>
// CHECK-NEXT: ascend.NetOutput

// -----

// A range is not a gear.
ascend.Graph {limits = [N in [1, 4]]} (%x: !ascend.tensor<[N, 3], f32>) {
  %y = ascend.Relu(%x) : !ascend.tensor<[N, 3], f32>
  ascend.NetOutput(%y)
}
// CHECK:     N in [1, 4]
// CHECK-NOT: ascend.Case
