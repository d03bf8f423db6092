// RUN: ge-opt %s --split-input-file -p ge-fold-affine,ge-absorb-pads | filecheck %s

// CHECK: ascend.Const {value = [2.0, 6.0]} : !ascend.tensor<[2, 1, 1, 1], f32>
// CHECK: ascend.Const {value = [0.0, -2.0]} : !ascend.tensor<[2], f32>
// CHECK-NEXT: ascend.Conv2D(%x, {{.*}}) {pads = [1, 0, 0, 0]} {{.*}} loc(fused["pad", "conv", "norm"])
// CHECK-NEXT: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[1, 1, 4, 4], f32>) {
  %w = ascend.Const {value = [1.0, 2.0]} : !ascend.tensor<[2, 1, 1, 1], f32>
  %margins = ascend.Const {value = [0, 0, 0, 0, 1, 0, 0, 0]} : !ascend.tensor<[8], i64>
  %scale = ascend.Const {value = [4.0, 6.0]} : !ascend.tensor<[2], f32>
  %mean = ascend.Const {value = [0.5, 1.0]} : !ascend.tensor<[2], f32>
  %offset = ascend.Const {value = 1.0} : !ascend.tensor<[2], f32>
  %variance = ascend.Const {value = 3.0} : !ascend.tensor<[2], f32>
  %p = ascend.PadV3(%x, %margins) : !ascend.tensor<[1, 1, 5, 4], f32> loc("pad")
  %c = ascend.Conv2D(%p, %w) : !ascend.tensor<[1, 2, 5, 4], f32> loc("conv")
  %y = ascend.BNInfer(%c, %scale, %offset, %mean, %variance) {epsilon = 1.0} : !ascend.tensor<[1, 2, 5, 4], f32> loc("norm")
  ascend.NetOutput(%y)
}

// -----

// The scale runs along the width, not the channels.
// CHECK: ascend.Mul
ascend.Graph (%x: !ascend.tensor<[1, 1, 2, 2], f32>) {
  %w = ascend.Const {value = [1.0, 2.0]} : !ascend.tensor<[2, 1, 1, 1], f32>
  %scale = ascend.Const {value = [4.0, 6.0]} : !ascend.tensor<[2], f32>
  %c = ascend.Conv2D(%x, %w) : !ascend.tensor<[1, 2, 2, 2], f32>
  %y = ascend.Mul(%c, %scale) : !ascend.tensor<[1, 2, 2, 2], f32>
  ascend.NetOutput(%y)
}
