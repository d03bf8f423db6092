// RUN: ge-opt %s --split-input-file -p ge-sink-transposes,ge-canonicalize --check-passes | filecheck %s

// CHECK-LABEL: ascend.Graph
// CHECK-NOT: ascend.Transpose
// CHECK: ascend.Mul(%x, {{.*}}[1, 2, 3, 4]
// CHECK-NOT: ascend.Transpose
ascend.Graph (%x: !ascend.tensor<[1, 2, 3, 4], f32>) {
  %0 = ascend.Const {value = [0, 2, 3, 1]} : !ascend.tensor<[4], i64>
  %1 = ascend.Transpose(%x, %0) : !ascend.tensor<[1, 3, 4, 2], f32>
  %2 = ascend.Const {value = [1.0, 2.0]} : !ascend.tensor<[2], f32>
  %3 = ascend.Mul(%1, %2) : !ascend.tensor<[1, 3, 4, 2], f32>
  %4 = ascend.Relu(%3) : !ascend.tensor<[1, 3, 4, 2], f32>
  %5 = ascend.Const {value = [0, 2, 3, 1]} : !ascend.tensor<[4], i64>
  %6 = ascend.Transpose(%x, %5) : !ascend.tensor<[1, 3, 4, 2], f32>
  %7 = ascend.Add(%4, %6) : !ascend.tensor<[1, 3, 4, 2], f32>
  %8 = ascend.Const {value = [0, 3, 1, 2]} : !ascend.tensor<[4], i64>
  %9 = ascend.Transpose(%7, %8) : !ascend.tensor<[1, 2, 3, 4], f32>
  ascend.NetOutput(%9)
}

// -----

// Joins, pads, slices and gathers.
// CHECK-LABEL: ascend.Graph
// CHECK-NOT: ascend.Transpose
// CHECK: ascend.GatherV2({{.*}}[1, 4, 5, 3]
// CHECK-NEXT: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[1, 2, 3, 4], f32>) {
  %0 = ascend.Const {value = [0, 2, 3, 1]} : !ascend.tensor<[4], i64>
  %1 = ascend.Transpose(%x, %0) : !ascend.tensor<[1, 3, 4, 2], f32>
  %2 = ascend.Const {value = [0, 2, 3, 1]} : !ascend.tensor<[4], i64>
  %3 = ascend.Transpose(%x, %2) : !ascend.tensor<[1, 3, 4, 2], f32>
  %4 = ascend.Const {value = 3} : !ascend.tensor<[], i64>
  %5 = ascend.ConcatV2(%1, %3, %4) : !ascend.tensor<[1, 3, 4, 4], f32>
  %6 = ascend.Const {value = [0, 0, 1, 1, 0, 0, 0, 0]} : !ascend.tensor<[8], i64>
  %7 = ascend.PadV3(%5, %6) : !ascend.tensor<[1, 5, 4, 4], f32>
  %8 = ascend.Const {value = [0]} : !ascend.tensor<[1], i64>
  %9 = ascend.Const {value = [2]} : !ascend.tensor<[1], i64>
  %10 = ascend.Const {value = [2]} : !ascend.tensor<[1], i64>
  %11 = ascend.StridedSliceV2(%7, %8, %9, %10) : !ascend.tensor<[1, 5, 2, 4], f32>
  %12 = ascend.Const {value = [0, 0, 1]} : !ascend.tensor<[3], i64>
  %13 = ascend.Const {value = 2} : !ascend.tensor<[], i64>
  %14 = ascend.GatherV2(%11, %12, %13) : !ascend.tensor<[1, 5, 3, 4], f32>
  %15 = ascend.Const {value = [0, 3, 1, 2]} : !ascend.tensor<[4], i64>
  %16 = ascend.Transpose(%14, %15) : !ascend.tensor<[1, 4, 5, 3], f32>
  ascend.NetOutput(%16)
}

// -----

// Squeeze and excite.
// CHECK-LABEL: ascend.Graph
// CHECK-NOT: ascend.Transpose
// CHECK: ascend.ReduceMean(%x
// CHECK-NOT: ascend.Transpose
ascend.Graph (%x: !ascend.tensor<[1, 2, 3, 4], f32>) {
  %0 = ascend.Const {value = [0, 2, 3, 1]} : !ascend.tensor<[4], i64>
  %1 = ascend.Transpose(%x, %0) : !ascend.tensor<[1, 3, 4, 2], f32>
  %2 = ascend.Const {value = [1, 2]} : !ascend.tensor<[2], i64>
  %3 = ascend.ReduceMean(%1, %2) {keep_dims = true} : !ascend.tensor<[1, 1, 1, 2], f32>
  %4 = ascend.Sigmoid(%3) : !ascend.tensor<[1, 1, 1, 2], f32>
  %5 = ascend.Mul(%1, %4) : !ascend.tensor<[1, 3, 4, 2], f32>
  %6 = ascend.Const {value = [0, 3, 1, 2]} : !ascend.tensor<[4], i64>
  %7 = ascend.Transpose(%5, %6) : !ascend.tensor<[1, 2, 3, 4], f32>
  ascend.NetOutput(%7)
}

// -----

// One transpose in place of two.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Transpose(%y
// CHECK-NEXT: ascend.Add(%x
// CHECK-NEXT: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[1, 2, 3, 4], f32>, %y: !ascend.tensor<[1, 3, 4, 2], f32>) {
  %0 = ascend.Const {value = [0, 2, 3, 1]} : !ascend.tensor<[4], i64>
  %1 = ascend.Transpose(%x, %0) : !ascend.tensor<[1, 3, 4, 2], f32>
  %2 = ascend.Add(%1, %y) : !ascend.tensor<[1, 3, 4, 2], f32>
  %3 = ascend.Const {value = [0, 3, 1, 2]} : !ascend.tensor<[4], i64>
  %4 = ascend.Transpose(%2, %3) : !ascend.tensor<[1, 2, 3, 4], f32>
  ascend.NetOutput(%4)
}

// -----

// The other operand would have to be transposed too.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Transpose(%x
// CHECK-NEXT: ascend.Add
// CHECK: ascend.Transpose(%x
// CHECK: ascend.ConcatV2
ascend.Graph (%x: !ascend.tensor<[1, 2, 3, 4], f32>, %y: !ascend.tensor<[1, 3, 4, 2], f32>) {
  %0 = ascend.Const {value = [0, 2, 3, 1]} : !ascend.tensor<[4], i64>
  %1 = ascend.Transpose(%x, %0) : !ascend.tensor<[1, 3, 4, 2], f32>
  %2 = ascend.Add(%1, %y) : !ascend.tensor<[1, 3, 4, 2], f32>
  %3 = ascend.Const {value = [0, 2, 3, 1]} : !ascend.tensor<[4], i64>
  %4 = ascend.Transpose(%x, %3) : !ascend.tensor<[1, 3, 4, 2], f32>
  %5 = ascend.Const {value = 3} : !ascend.tensor<[], i64>
  %6 = ascend.ConcatV2(%4, %y, %5) : !ascend.tensor<[1, 3, 4, 4], f32>
  ascend.NetOutput(%2, %6)
}

// -----

// What these do to the axes is not known, or changes their number.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Transpose(%x
// CHECK-NEXT: ascend.ReduceSum
// CHECK-NEXT: ascend.PadV3
// CHECK-NEXT: ascend.StridedSliceV2
// CHECK: ascend.GatherV2
// CHECK-NEXT: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[2, 3], f32>, %n: !ascend.tensor<[1], i64>, %p: !ascend.tensor<[4], i64>) {
  %0 = ascend.Const {value = [1, 0]} : !ascend.tensor<[2], i64>
  %1 = ascend.Transpose(%x, %0) : !ascend.tensor<[3, 2], f32>
  %2 = ascend.ReduceSum(%1, %n) : !ascend.tensor<[_0], f32>
  %3 = ascend.PadV3(%1, %p) : !ascend.tensor<[_1, _2], f32>
  %4 = ascend.StridedSliceV2(%1, %n, %n) : !ascend.tensor<[_3, 2], f32>
  %5 = ascend.Const {value = [1, 0]} : !ascend.tensor<[1, 2], i64>
  %6 = ascend.Const {value = 0} : !ascend.tensor<[], i64>
  %7 = ascend.GatherV2(%1, %5, %6) : !ascend.tensor<[1, 2, 2], f32>
  ascend.NetOutput(%2, %3, %4, %7)
}
