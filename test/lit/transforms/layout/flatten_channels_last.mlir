// RUN: ge-opt %s --split-input-file -p ge-flatten-channels-last --check-passes | filecheck %s

// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Transpose(%x, {{.*}}[2, H, 5, 3]
// CHECK: ascend.Reshape({{.*}}[2, 5*H, 3]
// CHECK-NEXT: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[2, 3, H, 5], f32>) {
  %shape = ascend.Const {value = [2, 3, -1]} : !ascend.tensor<[3], i64>
  %order = ascend.Const {value = [0, 2, 1]} : !ascend.tensor<[3], i64>
  %0 = ascend.Reshape(%x, %shape) : !ascend.tensor<[2, 3, 5*H], f32>
  %1 = ascend.Transpose(%0, %order) : !ascend.tensor<[2, 5*H, 3], f32>
  ascend.NetOutput(%1)
}

// -----

// A product that transposes its left operand then need not.
// CHECK-LABEL: ascend.Graph
// CHECK: [[TOKENS:%.*]] = ascend.Reshape({{.*}}[2, 20, 3]
// CHECK-NEXT: ascend.BatchMatMulV2([[TOKENS]], %w) :
ascend.Graph (%x: !ascend.tensor<[2, 3, 4, 5], f32>, %w: !ascend.tensor<[3, 7], f32>) {
  %shape = ascend.Const {value = [2, 3, 20]} : !ascend.tensor<[3], i64>
  %0 = ascend.Reshape(%x, %shape) : !ascend.tensor<[2, 3, 20], f32>
  %1 = ascend.BatchMatMulV2(%0, %w) {adj_x1 = true} : !ascend.tensor<[2, 20, 7], f32>
  ascend.NetOutput(%1)
}

// -----

// This reshape merges the channels too.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Reshape(%x,
ascend.Graph (%x: !ascend.tensor<[2, 3, 4, 5], f32>) {
  %shape = ascend.Const {value = [2, 12, 5]} : !ascend.tensor<[3], i64>
  %order = ascend.Const {value = [0, 2, 1]} : !ascend.tensor<[3], i64>
  %0 = ascend.Reshape(%x, %shape) : !ascend.tensor<[2, 12, 5], f32>
  %1 = ascend.Transpose(%0, %order) : !ascend.tensor<[2, 5, 12], f32>
  ascend.NetOutput(%1)
}
