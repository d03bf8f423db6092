// RUN: ge-opt %s --split-input-file -p ge-absorb-pads --check-passes | filecheck %s

// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Conv2D(%x, {{.*}}pads = [2, 1, 1, 3]
ascend.Graph (%x: !ascend.tensor<[1, 1, 4, 4], f32>) {
  %0 = ascend.Const {value = [0, 0, 0, 0, 1, 0, 0, 2]} : !ascend.tensor<[8], i64>
  %1 = ascend.PadV3(%x, %0) : !ascend.tensor<[1, 1, 5, 6], f32>
  %2 = ascend.Const {value = [1.0, 2.0]} : !ascend.tensor<[2, 1, 1, 1], f32>
  %3 = ascend.Conv2D(%1, %2) {pads = [1, 1, 1, 1]} : !ascend.tensor<[1, 2, 7, 8], f32>
  ascend.NetOutput(%3)
}

// -----

// The same in NHWC.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Transpose(%x
// CHECK-NEXT: ascend.Conv2D({{.*}}pads = [1, 0, 0, 2]
ascend.Graph (%x: !ascend.tensor<[1, 4, 4, 1], f32>) {
  %0 = ascend.Const {value = [1.0, 2.0]} : !ascend.tensor<[2, 1, 1, 1], f32>
  %1 = ascend.Const {value = [0, 0, 1, 0, 0, 2, 0, 0]} : !ascend.tensor<[8], i64>
  %2 = ascend.PadV3(%x, %1) : !ascend.tensor<[1, 5, 6, 1], f32>
  %3 = ascend.Const {value = [0, 3, 1, 2]} : !ascend.tensor<[4], i64>
  %4 = ascend.Transpose(%2, %3) : !ascend.tensor<[1, 1, 5, 6], f32>
  %5 = ascend.Conv2D(%4, %0) : !ascend.tensor<[1, 2, 5, 6], f32>
  ascend.NetOutput(%5)
}

// -----

// A negative pad crops, and a convolution pads only with zeros.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.PadV3
// CHECK: ascend.PadV3
ascend.Graph (%x: !ascend.tensor<[1, 1, 4, 4], f32>) {
  %0 = ascend.Const {value = [0, 0, 0, 0, -1, 0, 0, 0]} : !ascend.tensor<[8], i64>
  %1 = ascend.PadV3(%x, %0) : !ascend.tensor<[1, 1, 3, 4], f32>
  %2 = ascend.Const {value = [1.0, 2.0]} : !ascend.tensor<[2, 1, 1, 1], f32>
  %3 = ascend.Conv2D(%1, %2) : !ascend.tensor<[1, 2, 3, 4], f32>
  %4 = ascend.Const {value = [0, 0, 0, 0, 1, 0, 0, 0]} : !ascend.tensor<[8], i64>
  %5 = ascend.Const {value = 1.0} : !ascend.tensor<[], f32>
  %6 = ascend.PadV3(%x, %4, %5) : !ascend.tensor<[1, 1, 5, 4], f32>
  %7 = ascend.Conv2D(%6, %2) : !ascend.tensor<[1, 2, 5, 4], f32>
  ascend.NetOutput(%3, %7)
}

// -----

// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.MaxPoolV3(%x) {{.*}}pads = [1, 1, 0, 0]
// CHECK-NEXT: ascend.Relu
// CHECK-NEXT: ascend.MaxPoolV3
// CHECK-NOT: ascend.PadV3
ascend.Graph (%x: !ascend.tensor<[1, 1, 4, 4], f32>) {
  %0 = ascend.Const {value = [0, 0, 0, 0, 1, 1, 0, 0]} : !ascend.tensor<[8], i64>
  %1 = ascend.Const {value = -inf} : !ascend.tensor<[], f32>
  %2 = ascend.PadV3(%x, %0, %1) : !ascend.tensor<[1, 1, 6, 4], f32>
  %3 = ascend.MaxPoolV3(%2) {ksize = [1, 1, 2, 2]} : !ascend.tensor<[1, 1, 5, 3], f32>
  %4 = ascend.Relu(%x) : !ascend.tensor<[1, 1, 4, 4], f32>
  %5 = ascend.Const {value = [0, 0, 0, 0, 1, 1, 0, 0]} : !ascend.tensor<[8], i64>
  %6 = ascend.PadV3(%4, %5) : !ascend.tensor<[1, 1, 6, 4], f32>
  %7 = ascend.MaxPoolV3(%6) {ksize = [1, 1, 2, 2]} : !ascend.tensor<[1, 1, 5, 3], f32>
  ascend.NetOutput(%3, %7)
}

// -----

// A zero would win over negative pixels, or fill a window alone.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.PadV3
// CHECK: ascend.PadV3
ascend.Graph (%x: !ascend.tensor<[1, 1, 4, 4], f32>) {
  %0 = ascend.Const {value = [0, 0, 0, 0, 1, 1, 0, 0]} : !ascend.tensor<[8], i64>
  %1 = ascend.PadV3(%x, %0) : !ascend.tensor<[1, 1, 6, 4], f32>
  %2 = ascend.MaxPoolV3(%1) {ksize = [1, 1, 2, 2]} : !ascend.tensor<[1, 1, 5, 3], f32>
  %3 = ascend.Relu(%x) : !ascend.tensor<[1, 1, 4, 4], f32>
  %4 = ascend.Const {value = [0, 0, 0, 0, 2, 0, 0, 0]} : !ascend.tensor<[8], i64>
  %5 = ascend.PadV3(%3, %4) : !ascend.tensor<[1, 1, 6, 4], f32>
  %6 = ascend.MaxPoolV3(%5) {ksize = [1, 1, 2, 2]} : !ascend.tensor<[1, 1, 5, 3], f32>
  ascend.NetOutput(%2, %6)
}

// -----

// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.AvgPoolV2(%x) {{.*}}exclusive = false
ascend.Graph (%x: !ascend.tensor<[1, 1, 4, 4], f32>) {
  %0 = ascend.Const {value = [0, 0, 0, 0, 1, 1, 0, 0]} : !ascend.tensor<[8], i64>
  %1 = ascend.PadV3(%x, %0) : !ascend.tensor<[1, 1, 6, 4], f32>
  %2 = ascend.AvgPoolV2(%1) {ksize = [1, 1, 2, 2]} : !ascend.tensor<[1, 1, 5, 3], f32>
  ascend.NetOutput(%2)
}

// -----

// The pool counts these zeros, but not its own.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.PadV3
ascend.Graph (%x: !ascend.tensor<[1, 1, 4, 4], f32>) {
  %0 = ascend.Const {value = [0, 0, 0, 0, 1, 1, 0, 0]} : !ascend.tensor<[8], i64>
  %1 = ascend.PadV3(%x, %0) : !ascend.tensor<[1, 1, 6, 4], f32>
  %2 = ascend.AvgPoolV2(%1) {pads = [1, 1, 1, 1], ksize = [1, 1, 2, 2]} : !ascend.tensor<[1, 1, 7, 5], f32>
  ascend.NetOutput(%2)
}
