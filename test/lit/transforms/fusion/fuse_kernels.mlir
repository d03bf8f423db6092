// RUN: ge-opt %s --split-input-file -p ge-fuse-kernels --check-passes | filecheck %s

// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.Fused(%x, %w)
// CHECK-NEXT: ascend.BatchMatMulV2
// CHECK-NEXT: ascend.Add
// CHECK-NEXT: ascend.Relu
// CHECK: } : !ascend.tensor<[N, 4], f32> loc(fused["dense", "act"])
ascend.Graph (%x: !ascend.tensor<[N, 4], f32>, %w: !ascend.tensor<[4, 4], f32>) {
  %0 = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[N, 4], f32> loc("dense")
  %1 = ascend.Add(%0, %x) : !ascend.tensor<[N, 4], f32>
  %2 = ascend.Relu(%1) : !ascend.tensor<[N, 4], f32> loc("act")
  ascend.NetOutput(%2)
}

// -----

// Each convolution writes its own part of the join.
// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.Fused
// CHECK-NEXT: ascend.Conv2D
// CHECK-NEXT: ascend.Relu6
// CHECK-NEXT: ascend.Conv2D
// CHECK: ascend.ConcatV2
// CHECK-NEXT: ascend.Yield
ascend.Graph (%x: !ascend.tensor<[1, 2, 3, 3], f32>, %w: !ascend.tensor<[2, 2, 1, 1], f32>) {
  %0 = ascend.Conv2D(%x, %w) : !ascend.tensor<[1, 2, 3, 3], f32>
  %1 = ascend.Relu6(%0) : !ascend.tensor<[1, 2, 3, 3], f32>
  %2 = ascend.Conv2D(%x, %w) : !ascend.tensor<[1, 2, 3, 3], f32>
  %3 = ascend.Const {value = 1} : !ascend.tensor<[], i64>
  %4 = ascend.ConcatV2(%1, %2, %3) : !ascend.tensor<[1, 4, 3, 3], f32>
  ascend.NetOutput(%4)
}

// -----

// A convolution reads its image from memory.
// CHECK-LABEL: ascend.Graph
// CHECK-NOT: ascend.Fused
ascend.Graph (%x: !ascend.tensor<[1, 2, 3, 3], f32>, %w: !ascend.tensor<[2, 2, 1, 1], f32>) {
  %0 = ascend.Exp(%x) : !ascend.tensor<[1, 2, 3, 3], f32>
  %1 = ascend.Conv2D(%0, %w) : !ascend.tensor<[1, 2, 3, 3], f32>
  ascend.NetOutput(%1)
}

// -----

// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Fused(%x)
// CHECK: ascend.Exp
// CHECK: ascend.ReduceSum
// CHECK-NEXT: ascend.Log
ascend.Graph (%x: !ascend.tensor<[4, 4], f32>) {
  %0 = ascend.Exp(%x) : !ascend.tensor<[4, 4], f32>
  %1 = ascend.Const {value = [1]} : !ascend.tensor<[1], i64>
  %2 = ascend.ReduceSum(%0, %1) : !ascend.tensor<[4], f32>
  %3 = ascend.Log(%2) : !ascend.tensor<[4], f32>
  ascend.NetOutput(%3)
}

// -----

// Fusing would compute each exponential, and each sum, 64 times.
// CHECK-LABEL: ascend.Graph
// CHECK-NOT: ascend.Fused
ascend.Graph (%x: !ascend.tensor<[4], f32>, %z: !ascend.tensor<[64, 4], f32>) {
  %0 = ascend.Exp(%x) : !ascend.tensor<[4], f32>
  %1 = ascend.Add(%0, %z) : !ascend.tensor<[64, 4], f32>
  %2 = ascend.Const {value = [0]} : !ascend.tensor<[1], i64>
  %3 = ascend.ReduceSum(%x, %2) : !ascend.tensor<[], f32>
  %4 = ascend.Add(%3, %z) : !ascend.tensor<[64, 4], f32>
  ascend.NetOutput(%1, %4)
}

// -----

// The exponential is also read by way of another kernel, so taking it in would make a cycle.
// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.Exp
// CHECK-NEXT: ascend.MatrixInverse
// CHECK-NEXT: ascend.Fused
// CHECK-NEXT: ascend.Add
// CHECK-NEXT: ascend.Neg
ascend.Graph (%x: !ascend.tensor<[4, 4], f32>) {
  %0 = ascend.Exp(%x) : !ascend.tensor<[4, 4], f32>
  %1 = ascend.MatrixInverse(%0) : !ascend.tensor<[4, 4], f32>
  %2 = ascend.Add(%0, %1) : !ascend.tensor<[4, 4], f32>
  %3 = ascend.Neg(%2) : !ascend.tensor<[4, 4], f32>
  ascend.NetOutput(%3)
}

// -----

// Each user reads the slice in place, even through a reshape.
// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.Fused(%x)
// CHECK: ascend.StridedSliceV2
// CHECK: ascend.Exp
// CHECK: ascend.Fused(%x)
// CHECK: ascend.StridedSliceV2
// CHECK: ascend.Tanh
ascend.Graph (%x: !ascend.tensor<[N, 8], f32>) {
  %0 = ascend.Const {value = [0]} : !ascend.tensor<[1], i64>
  %1 = ascend.Const {value = [4]} : !ascend.tensor<[1], i64>
  %2 = ascend.Const {value = [1]} : !ascend.tensor<[1], i64>
  %3 = ascend.StridedSliceV2(%x, %0, %1, %2) : !ascend.tensor<[N, 4], f32>
  %4 = ascend.Const {value = [-1, 2, 2]} : !ascend.tensor<[3], i64>
  %5 = ascend.Reshape(%3, %4) : !ascend.tensor<[N, 2, 2], f32>
  %6 = ascend.Exp(%5) : !ascend.tensor<[N, 2, 2], f32>
  %7 = ascend.Tanh(%5) : !ascend.tensor<[N, 2, 2], f32>
  ascend.NetOutput(%6, %7)
}

// -----

// Attention.
// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.Fused(%q, %k, %v)
// CHECK: ascend.BatchMatMulV2
// CHECK-NEXT: ascend.SoftmaxV2
// CHECK-NEXT: ascend.BatchMatMulV2
// CHECK-NEXT: ascend.Yield
ascend.Graph (%q: !ascend.tensor<[4, 4], f32>, %k: !ascend.tensor<[4, 4], f32>, %v: !ascend.tensor<[4, 4], f32>) {
  %0 = ascend.Const {value = 0.5} : !ascend.tensor<[], f32>
  %1 = ascend.Mul(%q, %0) : !ascend.tensor<[4, 4], f32>
  %2 = ascend.BatchMatMulV2(%1, %k) : !ascend.tensor<[4, 4], f32>
  %3 = ascend.SoftmaxV2(%2) : !ascend.tensor<[4, 4], f32>
  %4 = ascend.BatchMatMulV2(%3, %v) : !ascend.tensor<[4, 4], f32>
  ascend.NetOutput(%4)
}

// -----

// One query, as in decoding.
// CHECK-LABEL: ascend.Graph
// CHECK-NOT: ascend.Fused
// CHECK: ascend.NetOutput
ascend.Graph (%q: !ascend.tensor<[1, 4], f32>, %k: !ascend.tensor<[4, 4], f32>, %v: !ascend.tensor<[4, 4], f32>) {
  %0 = ascend.BatchMatMulV2(%q, %k) : !ascend.tensor<[1, 4], f32>
  %1 = ascend.SoftmaxV2(%0) : !ascend.tensor<[1, 4], f32>
  %2 = ascend.BatchMatMulV2(%1, %v) : !ascend.tensor<[1, 4], f32>
  ascend.NetOutput(%2)
}

// -----

// The weights are an output.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Yield
// CHECK: ascend.SoftmaxV2
// CHECK-NEXT: ascend.BatchMatMulV2
// CHECK-NEXT: ascend.NetOutput
ascend.Graph (%q: !ascend.tensor<[4, 4], f32>, %k: !ascend.tensor<[4, 4], f32>, %v: !ascend.tensor<[4, 4], f32>) {
  %0 = ascend.Const {value = 0.5} : !ascend.tensor<[], f32>
  %1 = ascend.Mul(%q, %0) : !ascend.tensor<[4, 4], f32>
  %2 = ascend.BatchMatMulV2(%1, %k) : !ascend.tensor<[4, 4], f32>
  %3 = ascend.SoftmaxV2(%2) : !ascend.tensor<[4, 4], f32>
  %4 = ascend.BatchMatMulV2(%3, %v) : !ascend.tensor<[4, 4], f32>
  ascend.NetOutput(%4, %3)
}

// -----

// Indices that are a broadcast are never in memory.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Fused
// CHECK: ascend.BroadcastTo
// CHECK-NEXT: ascend.GatherElements
ascend.Graph (%x: !ascend.tensor<[4, 9], f32>, %places: !ascend.tensor<[1, 5], i64>) {
  %shape = ascend.Const {value = [4, 5]} : !ascend.tensor<[2], i64>
  %all = ascend.BroadcastTo(%places, %shape) : !ascend.tensor<[4, 5], i64>
  %y = ascend.GatherElements(%x, %all) {dim = 1} : !ascend.tensor<[4, 5], f32>
  ascend.NetOutput(%y)
}

// -----

// The first gather only chooses the rows in which the second one reads.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Fused
// CHECK: ascend.GatherV2
// CHECK: ascend.GatherV2
// CHECK-NEXT: ascend.Yield
ascend.Graph (%x: !ascend.tensor<[4, 9], f32>, %places: !ascend.tensor<[3], i64>) {
  %zero = ascend.Const {value = 0} : !ascend.tensor<[], i64>
  %one = ascend.Const {value = 1} : !ascend.tensor<[], i64>
  %rows = ascend.GatherV2(%x, %places, %zero) : !ascend.tensor<[3, 9], f32>
  %y = ascend.GatherV2(%rows, %places, %one) : !ascend.tensor<[3, 3], f32>
  ascend.NetOutput(%y)
}

// -----

// Along the same axis, the second would leave indices of the first unchecked.
// CHECK-LABEL: ascend.Graph
// CHECK-NOT: ascend.Fused
// CHECK: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[4, 9], f32>, %places: !ascend.tensor<[3], i64>) {
  %zero = ascend.Const {value = 0} : !ascend.tensor<[], i64>
  %rows = ascend.GatherV2(%x, %places, %zero) : !ascend.tensor<[3, 9], f32>
  %y = ascend.GatherV2(%rows, %places, %zero) : !ascend.tensor<[3, 9], f32>
  ascend.NetOutput(%y)
}

// -----

// A reduction reads every index, in whatever order.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Fused
// CHECK: ascend.GatherV2
// CHECK: ascend.Transpose
// CHECK: ascend.ReduceSum
// CHECK-NEXT: ascend.Yield
ascend.Graph (%x: !ascend.tensor<[4, 9], f32>, %places: !ascend.tensor<[3], i64>) {
  %zero = ascend.Const {value = 0} : !ascend.tensor<[], i64>
  %order = ascend.Const {value = [1, 0]} : !ascend.tensor<[2], i64>
  %axes = ascend.Const {value = [1]} : !ascend.tensor<[1], i64>
  %rows = ascend.GatherV2(%x, %places, %zero) : !ascend.tensor<[3, 9], f32>
  %turned = ascend.Transpose(%rows, %order) : !ascend.tensor<[9, 3], f32>
  %y = ascend.ReduceSum(%turned, %axes) : !ascend.tensor<[9], f32>
  ascend.NetOutput(%y)
}

// -----

// A slice does not.
// CHECK-LABEL: ascend.Graph
// CHECK-NOT: ascend.Fused
// CHECK: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[4, 9], f32>, %places: !ascend.tensor<[3], i64>) {
  %zero = ascend.Const {value = 0} : !ascend.tensor<[], i64>
  %first = ascend.Const {value = [0]} : !ascend.tensor<[1], i64>
  %end = ascend.Const {value = [2]} : !ascend.tensor<[1], i64>
  %rows = ascend.GatherV2(%x, %places, %zero) : !ascend.tensor<[3, 9], f32>
  %y = ascend.StridedSliceV2(%rows, %first, %end, %first) : !ascend.tensor<[2, 9], f32>
  ascend.NetOutput(%y)
}

// -----

// Updates are computed on their way into the target, but for what reads that target.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.StridedSliceV2(%cache
// CHECK: ascend.Fused
// CHECK: ascend.Neg
// CHECK: ascend.ConcatV2
// CHECK-NEXT: ascend.ScatterNdUpdate
ascend.Graph (%cache: !ascend.tensor<[2, 8], f32>, %slots: !ascend.tensor<[2, 1], i64>, %new: !ascend.tensor<[2, 4], f32>) {
  %begin = ascend.Const {value = [0]} : !ascend.tensor<[1], i64>
  %end = ascend.Const {value = [4]} : !ascend.tensor<[1], i64>
  %axes = ascend.Const {value = [1]} : !ascend.tensor<[1], i64>
  %old = ascend.StridedSliceV2(%cache, %begin, %end, %axes) : !ascend.tensor<[2, 4], f32>
  %negated = ascend.Neg(%new) : !ascend.tensor<[2, 4], f32>
  %axis = ascend.Const {value = 1} : !ascend.tensor<[], i64>
  %rows = ascend.ConcatV2(%negated, %old, %axis) : !ascend.tensor<[2, 8], f32>
  %y = ascend.ScatterNdUpdate(%cache, %slots, %rows) : !ascend.tensor<[2, 8], f32>
  ascend.NetOutput(%y)
}
