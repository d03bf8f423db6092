// RUN: ge-opt %s --split-input-file -p ge-merge-siblings --check-passes | filecheck %s

// CHECK-LABEL: ascend.Graph
// CHECK: value = [1.0, 2.0, 0.0, 0.0, 0.0, 0.0]
// CHECK-NEXT: ascend.BatchMatMulV2(%x, {{.*}}[N, 6]
// CHECK-NOT: ascend.BatchMatMulV2(%x
ascend.Graph (%x: !ascend.tensor<[N, 2], f32>) {
  %0 = ascend.Const {value = [1.0, 2.0, 3.0, 4.0]} : !ascend.tensor<[2, 2], f32>
  %1 = ascend.Const {value = [1.0, 2.0]} : !ascend.tensor<[2], f32>
  %2 = ascend.BatchMatMulV2(%x, %0, %1) : !ascend.tensor<[N, 2], f32>
  %3 = ascend.Const {value = [1.0, 2.0, 3.0, 4.0]} : !ascend.tensor<[2, 2], f32>
  %4 = ascend.BatchMatMulV2(%x, %3) : !ascend.tensor<[N, 2], f32>
  %5 = ascend.BatchMatMulV2(%2, %4) {adj_x2 = true} : !ascend.tensor<[N, N], f32>
  %6 = ascend.Const {value = [1.0, 2.0, 3.0, 4.0]} : !ascend.tensor<[2, 2], f32>
  %7 = ascend.BatchMatMulV2(%x, %6) {adj_x2 = true} : !ascend.tensor<[N, 2], f32>
  %8 = ascend.BatchMatMulV2(%5, %7) : !ascend.tensor<[N, 2], f32>
  ascend.NetOutput(%8)
}

// -----

// Each is better off with its own epilogue.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.BatchMatMulV2(%x
// CHECK: ascend.BatchMatMulV2(%x
ascend.Graph (%x: !ascend.tensor<[N, 2], f32>) {
  %0 = ascend.Const {value = [1.0, 2.0, 3.0, 4.0]} : !ascend.tensor<[2, 2], f32>
  %1 = ascend.BatchMatMulV2(%x, %0) : !ascend.tensor<[N, 2], f32>
  %2 = ascend.Swish(%1) : !ascend.tensor<[N, 2], f32>
  %3 = ascend.Const {value = [1.0, 2.0, 3.0, 4.0]} : !ascend.tensor<[2, 2], f32>
  %4 = ascend.BatchMatMulV2(%x, %3) : !ascend.tensor<[N, 2], f32>
  %5 = ascend.Mul(%2, %4) : !ascend.tensor<[N, 2], f32>
  ascend.NetOutput(%5)
}

// -----

// Values that are narrowed for a cache are still read in place.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.BatchMatMulV2(%x, {{.*}}[N, 4]
// CHECK-NOT: ascend.BatchMatMulV2
ascend.Graph (%x: !ascend.tensor<[N, 2], f32>) {
  %order = ascend.Const {value = [1, 0]} : !ascend.tensor<[2], i64>
  %0 = ascend.Const {value = [1.0, 2.0, 3.0, 4.0]} : !ascend.tensor<[2, 2], f32>
  %1 = ascend.BatchMatMulV2(%x, %0) : !ascend.tensor<[N, 2], f32>
  %2 = ascend.Transpose(%1, %order) : !ascend.tensor<[2, N], f32>
  %3 = ascend.Const {value = [5.0, 6.0, 7.0, 8.0]} : !ascend.tensor<[2, 2], f32>
  %4 = ascend.BatchMatMulV2(%x, %3) : !ascend.tensor<[N, 2], f32>
  %5 = ascend.Cast(%4) {dst_type = f16} : !ascend.tensor<[N, 2], f16>
  %6 = ascend.Transpose(%5, %order) : !ascend.tensor<[2, N], f16>
  ascend.NetOutput(%2, %6)
}
