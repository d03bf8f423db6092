// RUN: ge-opt %s --split-input-file --kernel-target avx512_vnni --threads 2 \
// RUN:   -p ge-optimize,ge-lower,ge-kernels-from-ascend,ge-use-windows | filecheck %s

// CHECK: kernel.window (%i0: 1, %i1: 32, %i2: 18, %i3: 18) over (%k0: 3, %k1: 3)
ascend.Graph (%x: !ascend.tensor<[1, 32, 20, 20], f32>) {
  %b = ascend.TransData(%x) {dst_format = "NC1HWC0"} : !ascend.tensor<[1, 32, 20, 20], f32, NCHW as NC1HWC0>
  %p = ascend.MaxPoolV3(%b) {ksize = [1, 1, 3, 3], strides = [1, 1, 1, 1]} : !ascend.tensor<[1, 32, 18, 18], f32, NCHW as NC1HWC0>
  %y = ascend.TransData(%p) {dst_format = "ND"} : !ascend.tensor<[1, 32, 18, 18], f32>
  ascend.NetOutput(%y)
}

// -----

// Windows that do not overlap gain nothing from a copy of the image.
// CHECK: kernel.loops (%i0: 1, %i1: 32, %i2: 10, %i3: 10) over (%k0: 2, %k1: 2)
ascend.Graph (%x: !ascend.tensor<[1, 32, 20, 20], f32>) {
  %b = ascend.TransData(%x) {dst_format = "NC1HWC0"} : !ascend.tensor<[1, 32, 20, 20], f32, NCHW as NC1HWC0>
  %p = ascend.MaxPoolV3(%b) {ksize = [1, 1, 2, 2], strides = [1, 1, 2, 2]} : !ascend.tensor<[1, 32, 10, 10], f32, NCHW as NC1HWC0>
  %y = ascend.TransData(%p) {dst_format = "ND"} : !ascend.tensor<[1, 32, 10, 10], f32>
  ascend.NetOutput(%y)
}

// -----

// Bytes are summed by the target's dot product, unless the taps of a row are not neighbours.
// CHECK: kernel.window (%i0: 1, %i1: 16, %i2: 6, %i3: 18)
// CHECK: } {types = [u8, i8, i32]}
// CHECK: kernel.window (%i0: 1, %i1: 16, %i2: 6, %i3: 16)
// CHECK-NOT: types
ascend.Graph (%x: !ascend.tensor<[1, 16, 8, 20], i8>, %w: !ascend.tensor<[3, 3, 16, 1], i8>) {
  %0 = ascend.DepthwiseConv2D(%x, %w) {offset_x = 3} : !ascend.tensor<[1, 16, 6, 18], i32>
  %1 = ascend.DepthwiseConv2D(%x, %w) {dilations = [1, 1, 1, 2], offset_x = 3} : !ascend.tensor<[1, 16, 6, 16], i32>
  ascend.NetOutput(%0, %1)
}
