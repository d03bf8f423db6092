// RUN: ge-opt %s --split-input-file -p ge-assign-formats | filecheck %s

// CHECK: ascend.TransData(%x) {dst_format = "NC1HWC0"}
// CHECK-NEXT: ascend.Const {{.*}} NCHW as FRACTAL_Z>
// CHECK-NEXT: ascend.Conv2D{{.*}} NCHW as NC1HWC0>
// CHECK-NEXT: ascend.Relu{{.*}} NCHW as NC1HWC0>
// CHECK-NEXT: ascend.Conv2D{{.*}} NCHW as NC1HWC0>
// CHECK-NEXT: ascend.TransData(%c) {dst_format = "ND"}
// CHECK-NEXT: ascend.Const {{.*}} ND as FRACTAL_NZ>
// CHECK-NEXT: ascend.BatchMatMulV2
ascend.Graph (%x: !ascend.tensor<[1, 8, 4, 4], f32>) {
  %w = ascend.Const {value = random<0>} : !ascend.tensor<[8, 8, 1, 1], f32>
  %m = ascend.Const {value = random<1>} : !ascend.tensor<[4, 4], f32>
  %a = ascend.Conv2D(%x, %w) : !ascend.tensor<[1, 8, 4, 4], f32>
  %b = ascend.Relu(%a) : !ascend.tensor<[1, 8, 4, 4], f32>
  %c = ascend.Conv2D(%b, %w) : !ascend.tensor<[1, 8, 4, 4], f32>
  %y = ascend.BatchMatMulV2(%c, %m) : !ascend.tensor<[1, 8, 4, 4], f32>
  ascend.NetOutput(%y)
}

// -----

// Without a convolution there is no reason to block an image.
// CHECK-NOT: ascend.TransData
ascend.Graph (%x: !ascend.tensor<[1, 8, 4, 4], f32>) {
  %y = ascend.Relu(%x) : !ascend.tensor<[1, 8, 4, 4], f32>
  ascend.NetOutput(%y)
}
