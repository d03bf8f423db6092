// RUN: ge-opt %s --split-input-file -p ge-hoist-elementwise --check-passes | filecheck %s

// CHECK-LABEL: ascend.Graph
// CHECK: ascend.BatchMatMulV2
// CHECK: ascend.Add({{.*}}[N, 6]
// CHECK-NEXT: ascend.Relu
// CHECK: ascend.Reshape
// CHECK-NEXT: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[N, 2], f32>, %w: !ascend.tensor<[2, 6], f32>, %c: !ascend.tensor<[2, 3], f32>) {
  %0 = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[N, 6], f32>
  %1 = ascend.Const {value = [-1, 2, 3]} : !ascend.tensor<[3], i64>
  %2 = ascend.Reshape(%0, %1) : !ascend.tensor<[N, 2, 3], f32>
  %3 = ascend.Add(%2, %c) : !ascend.tensor<[N, 2, 3], f32>
  %4 = ascend.Relu(%3) : !ascend.tensor<[N, 2, 3], f32>
  ascend.NetOutput(%4)
}

// -----

// The operand varies along only a part of the columns.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Reshape
// CHECK-NEXT: ascend.Add
ascend.Graph (%x: !ascend.tensor<[N, 2], f32>, %w: !ascend.tensor<[2, 6], f32>, %c: !ascend.tensor<[3], f32>) {
  %0 = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[N, 6], f32>
  %1 = ascend.Const {value = [-1, 2, 3]} : !ascend.tensor<[3], i64>
  %2 = ascend.Reshape(%0, %1) : !ascend.tensor<[N, 2, 3], f32>
  %3 = ascend.Add(%2, %c) : !ascend.tensor<[N, 2, 3], f32>
  ascend.NetOutput(%3)
}

// -----

// A rotary embedding.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Mul({{.*}}[N, 2]
// CHECK: ascend.Mul({{.*}}[N, 2]
// CHECK: ascend.ConcatV2
// CHECK-NEXT: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[N, 4], f32>, %sin: !ascend.tensor<[4], f32>) {
  %0 = ascend.Const {value = [2]} : !ascend.tensor<[1], i64>
  %1 = ascend.Const {value = [4]} : !ascend.tensor<[1], i64>
  %2 = ascend.Const {value = [1]} : !ascend.tensor<[1], i64>
  %3 = ascend.StridedSliceV2(%x, %0, %1, %2) : !ascend.tensor<[N, 2], f32>
  %4 = ascend.Neg(%3) : !ascend.tensor<[N, 2], f32>
  %5 = ascend.Const {value = [0]} : !ascend.tensor<[1], i64>
  %6 = ascend.Const {value = [2]} : !ascend.tensor<[1], i64>
  %7 = ascend.Const {value = [1]} : !ascend.tensor<[1], i64>
  %8 = ascend.StridedSliceV2(%x, %5, %6, %7) : !ascend.tensor<[N, 2], f32>
  %9 = ascend.Const {value = 1} : !ascend.tensor<[], i64>
  %10 = ascend.ConcatV2(%4, %8, %9) : !ascend.tensor<[N, 4], f32>
  %11 = ascend.Mul(%10, %sin) : !ascend.tensor<[N, 4], f32>
  ascend.NetOutput(%11)
}

// -----

// The join is an output too.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.ConcatV2
// CHECK-NEXT: ascend.Relu
ascend.Graph (%x: !ascend.tensor<[N, 4], f32>) {
  %0 = ascend.Neg(%x) : !ascend.tensor<[N, 4], f32>
  %1 = ascend.Const {value = 1} : !ascend.tensor<[], i64>
  %2 = ascend.ConcatV2(%0, %x, %1) : !ascend.tensor<[N, 8], f32>
  %3 = ascend.Relu(%2) : !ascend.tensor<[N, 8], f32>
  ascend.NetOutput(%3, %2)
}
