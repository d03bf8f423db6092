// RUN: ge-opt %s --split-input-file --kernel-target avx2 --threads 2 \
// RUN:   -p ge-optimize,ge-lower,ge-kernels-from-ascend,ge-use-sliding | filecheck %s

// CHECK: kernel.contract (%i0: 1, %i1: 32, %i2: 1, %i3: 92)
// CHECK: {algorithm = sliding, types = [f32, f32, f32], rows = [%i3], channel = %k0}
ascend.Graph (%x: !ascend.tensor<[1, 32, 1, 100], f32>) {
  %w = ascend.Const {value = 0.5} : !ascend.tensor<[32, 32, 1, 5], f32>
  %y = ascend.Conv2D(%x, %w) {dilations = [1, 1, 1, 2]} : !ascend.tensor<[1, 32, 1, 92], f32>
  ascend.NetOutput(%y)
}

// -----

// At a stride of 2, a row's next tap is not the next row's first.
// CHECK: kernel.loops (%i0: 1, %i1: 32, %i2: 1, %i3: 48)
ascend.Graph (%x: !ascend.tensor<[1, 32, 1, 100], f32>) {
  %w = ascend.Const {value = 0.5} : !ascend.tensor<[32, 32, 1, 5], f32>
  %y = ascend.Conv2D(%x, %w) {strides = [1, 1, 1, 2]} : !ascend.tensor<[1, 32, 1, 48], f32>
  ascend.NetOutput(%y)
}

// -----

// Short lines would make low tiles.
// CHECK: kernel.loops (%i0: 1, %i1: 32, %i2: 9, %i3: 7)
ascend.Graph (%x: !ascend.tensor<[1, 32, 9, 11], f32>) {
  %w = ascend.Const {value = 0.5} : !ascend.tensor<[32, 32, 1, 5], f32>
  %y = ascend.Conv2D(%x, %w) : !ascend.tensor<[1, 32, 9, 7], f32>
  ascend.NetOutput(%y)
}
