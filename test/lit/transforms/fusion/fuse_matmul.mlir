// RUN: ge-opt %s --split-input-file -p ge-fuse-matmul,ge-fold-affine | filecheck %s

// CHECK: %y = ascend.BatchMatMulV2(%x, %x, %bias) {adj_x2 = true}
// CHECK-NEXT: ascend.NetOutput(%y)
ascend.Graph (%x: !ascend.tensor<[2, 3], f32>) {
  %swap = ascend.Const {value = [1, 0]} : !ascend.tensor<[2], i64>
  %bias = ascend.Const {value = [1.0, 2.0]} : !ascend.tensor<[2], f32>
  %t = ascend.Transpose(%x, %swap) : !ascend.tensor<[3, 2], f32>
  %p = ascend.BatchMatMulV2(%x, %t) : !ascend.tensor<[2, 2], f32>
  %y = ascend.Add(%bias, %p) : !ascend.tensor<[2, 2], f32>
  ascend.NetOutput(%y)
}

// -----

// The product is an output too.
// CHECK: ascend.Add
ascend.Graph (%x: !ascend.tensor<[2, 2], f32>) {
  %bias = ascend.Const {value = [1.0, 2.0]} : !ascend.tensor<[2], f32>
  %p = ascend.BatchMatMulV2(%x, %x) : !ascend.tensor<[2, 2], f32>
  %y = ascend.Add(%p, %bias) : !ascend.tensor<[2, 2], f32>
  ascend.NetOutput(%y, %p)
}
