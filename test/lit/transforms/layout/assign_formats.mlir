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
// CHECK: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[1, 8, 4, 4], f32>) {
  %y = ascend.Relu(%x) : !ascend.tensor<[1, 8, 4, 4], f32>
  ascend.NetOutput(%y)
}

// -----

// A slice stays blocked if it starts at a block.
// CHECK: ascend.Conv2D
// CHECK: ascend.StridedSliceV2(%a{{.*}} NCHW as NC1HWC0>
// CHECK-NEXT: ascend.TransData(%a) {dst_format = "ND"}
// CHECK-NEXT: ascend.StridedSliceV2{{.*}} f32>
ascend.Graph (%x: !ascend.tensor<[1, 8, 4, 4], f32>) {
  %w = ascend.Const {value = random<0>} : !ascend.tensor<[40, 8, 1, 1], f32>
  %one = ascend.Const {value = [1]} : !ascend.tensor<[1], i64>
  %block = ascend.Const {value = [16]} : !ascend.tensor<[1], i64>
  %end = ascend.Const {value = [36]} : !ascend.tensor<[1], i64>
  %a = ascend.Conv2D(%x, %w) : !ascend.tensor<[1, 40, 4, 4], f32>
  %b = ascend.StridedSliceV2(%a, %block, %end, %one) : !ascend.tensor<[1, 20, 4, 4], f32>
  %c = ascend.StridedSliceV2(%a, %one, %end, %one) : !ascend.tensor<[1, 35, 4, 4], f32>
  ascend.NetOutput(%b, %c)
}

// -----

// A tied embedding is read from the product's weight.
// CHECK: %[[TABLE:.*]] = ascend.Const {value = [[WEIGHT:.*]]} : !ascend.tensor<[8, 40], f32, ND as FRACTAL_NZ>
// CHECK: ascend.GatherV2(%[[TABLE]], %ids, {{.*}} : !ascend.tensor<[8, 3], f32>
// CHECK: ascend.Transpose
// CHECK: ascend.Const {value = [[WEIGHT]]} : !ascend.tensor<[8, 40], f32, ND as FRACTAL_NZ>
// CHECK-NEXT: ascend.BatchMatMulV2
ascend.Graph (%ids: !ascend.tensor<[3], i64>) {
  %table = ascend.Const {value = random<0>} : !ascend.tensor<[40, 8], f32>
  %axis = ascend.Const {value = 0} : !ascend.tensor<[], i64>
  %rows = ascend.GatherV2(%table, %ids, %axis) : !ascend.tensor<[3, 8], f32>
  %y = ascend.BatchMatMulV2(%rows, %table) {adj_x2 = true} : !ascend.tensor<[3, 40], f32>
  ascend.NetOutput(%y)
}
