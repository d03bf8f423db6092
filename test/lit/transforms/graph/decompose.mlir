// RUN: ge-opt %s --split-input-file -p ge-decompose | filecheck %s

// CHECK: ascend.DepthwiseConv2D
// CHECK: ascend.Mul
// CHECK: ascend.Add
// CHECK: ascend.BroadcastTo
ascend.Graph (%x: !ascend.tensor<[1, 4, 5, 5], f32>, %w: !ascend.tensor<[4, 1, 3, 3], f32>) {
  %s = ascend.Const {value = random<0>} : !ascend.tensor<[4], f32>
  %times = ascend.Const {value = [2, 1, 1, 1]} : !ascend.tensor<[4], i64>
  %c = ascend.Conv2D(%x, %w) {groups = 4} : !ascend.tensor<[1, 4, 3, 3], f32>
  %n = ascend.BNInfer(%c, %s, %s, %s, %s) {epsilon = 0.001} : !ascend.tensor<[1, 4, 3, 3], f32>
  %y = ascend.Tile(%n, %times) : !ascend.tensor<[2, 4, 3, 3], f32>
  ascend.NetOutput(%y)
}

// -----

// Each group has two channels, and the statistics are not constant.
// CHECK: ascend.Conv2D
// CHECK-NEXT: ascend.BNInfer
ascend.Graph (%x: !ascend.tensor<[1, 4, 5, 5], f32>, %w: !ascend.tensor<[4, 2, 3, 3], f32>, %s: !ascend.tensor<[4], f32>) {
  %c = ascend.Conv2D(%x, %w) {groups = 2} : !ascend.tensor<[1, 4, 3, 3], f32>
  %y = ascend.BNInfer(%c, %s, %s, %s, %s) {epsilon = 0.001} : !ascend.tensor<[1, 4, 3, 3], f32>
  ascend.NetOutput(%y)
}

// -----

// Each channel has three filters.
// CHECK: value = [0, 0, 0, 1, 1, 1]
// CHECK: ascend.GatherV2
// CHECK: ascend.DepthwiseConv2D
ascend.Graph (%x: !ascend.tensor<[1, 2, 5, 5], f32>, %w: !ascend.tensor<[6, 1, 3, 3], f32>) {
  %y = ascend.Conv2D(%x, %w) {groups = 2} : !ascend.tensor<[1, 6, 3, 3], f32>
  ascend.NetOutput(%y)
}

// -----

// Sixteen fill a panel of a product.
// CHECK: ascend.Conv2D
ascend.Graph (%x: !ascend.tensor<[1, 2, 5, 5], f32>, %w: !ascend.tensor<[32, 1, 3, 3], f32>) {
  %y = ascend.Conv2D(%x, %w) {groups = 2} : !ascend.tensor<[1, 32, 3, 3], f32>
  ascend.NetOutput(%y)
}
