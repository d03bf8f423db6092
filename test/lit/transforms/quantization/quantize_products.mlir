// RUN: ge-opt %s --split-input-file -p ge-quantize-products --check-passes | filecheck %s

// A bias that is a whole number of steps joins the sums.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Conv2D(%x, %w) {pads = [1, 1, 1, 1], offset_x = 7} : !ascend.tensor<[1, 2, 6, 6], i32>
// CHECK: ascend.Const {value = [8, -48]} : !ascend.tensor<[2, 1, 1], i32>
// CHECK: ascend.Const {value = [0.125, 0.0625]} : !ascend.tensor<[2, 1, 1], f32>
// CHECK-NEXT: ascend.AscendDequant
ascend.Graph (%x: !ascend.tensor<[1, 1, 4, 4], u8>) {
  %0 = ascend.AscendAntiQuant(%x) {scale = 0.5, offset = -7.0} : !ascend.tensor<[1, 1, 4, 4], f32>
  %w = ascend.Const {value = [-128, 127]} : !ascend.tensor<[2, 1, 1, 1], i8>
  %scale = ascend.Const {value = [0.25, 0.125]} : !ascend.tensor<[2, 1, 1, 1], f32>
  %1 = ascend.AscendAntiQuantV2(%w, %scale) : !ascend.tensor<[2, 1, 1, 1], f32>
  %bias = ascend.Const {value = [1.0, -3.0]} : !ascend.tensor<[2], f32>
  %2 = ascend.Conv2D(%0, %1, %bias) {pads = [1, 1, 1, 1]} : !ascend.tensor<[1, 2, 6, 6], f32>
  ascend.NetOutput(%2)
}

// -----

// An unsigned weight becomes signed, and what is left of its zero point multiplies each row's sum.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Const {value = [-128, 127, -125, -124]} : !ascend.tensor<[2, 2], i8>
// CHECK: ascend.BatchMatMulV2({{.*}} {offset_x = 0} : !ascend.tensor<[3, 2], i32>
// CHECK: ascend.BatchMatMulV2({{.*}} {offset_x = 0} : !ascend.tensor<[3, 1], i32>
// CHECK: ascend.AscendDequant
ascend.Graph (%x: !ascend.tensor<[3, 2], i8>) {
  %0 = ascend.AscendAntiQuant(%x) {scale = 0.5, offset = 0.0} : !ascend.tensor<[3, 2], f32>
  %w = ascend.Const {value = [0, 255, 3, 4]} : !ascend.tensor<[2, 2], u8>
  %1 = ascend.AscendAntiQuant(%w) {scale = 0.25, offset = -100.0} : !ascend.tensor<[2, 2], f32>
  %2 = ascend.BatchMatMulV2(%0, %1) : !ascend.tensor<[3, 2], f32>
  ascend.NetOutput(%2)
}

// -----

// Scales along the depth cannot be taken out of the sum.
// CHECK-LABEL: ascend.Graph
// CHECK-NOT: offset_x
ascend.Graph (%x: !ascend.tensor<[3, 2], i8>) {
  %0 = ascend.AscendAntiQuant(%x) {scale = 0.5, offset = 0.0} : !ascend.tensor<[3, 2], f32>
  %w = ascend.Const {value = [1, 2, 3, 4]} : !ascend.tensor<[2, 2], i8>
  %scale = ascend.Const {value = [0.25, 0.125]} : !ascend.tensor<[2, 1], f32>
  %1 = ascend.AscendAntiQuantV2(%w, %scale) : !ascend.tensor<[2, 2], f32>
  %2 = ascend.BatchMatMulV2(%0, %1) : !ascend.tensor<[3, 2], f32>
  ascend.NetOutput(%2)
}

// -----

// CHECK-LABEL: ascend.Graph
// CHECK: ascend.DepthwiseConv2D(%x, {{.*}}offset_x = -3}
// CHECK: ascend.AscendDequant
ascend.Graph (%x: !ascend.tensor<[1, 2, 4, 4], i8>) {
  %0 = ascend.AscendAntiQuant(%x) {scale = 0.5, offset = 3.0} : !ascend.tensor<[1, 2, 4, 4], f32>
  %1 = ascend.AvgPoolV2(%0) {ksize = [1, 1, 2, 2]} : !ascend.tensor<[1, 2, 3, 3], f32>
  ascend.NetOutput(%1)
}

// -----

// CHECK-LABEL: ascend.Graph
// CHECK-NOT: ascend.AscendAntiQuant
// CHECK: ascend.WeightQuantBatchMatmulV2
ascend.Graph (%x: !ascend.tensor<[3, 3], f32>) {
  %w = ascend.Const {value = [-128, 2, 127, 4, -5, 6]} : !ascend.tensor<[3, 2], i8>
  %scale = ascend.Const {value = [0.25, 0.125]} : !ascend.tensor<[2], f32>
  %offset = ascend.Const {value = [3.0, -100.0]} : !ascend.tensor<[2], f32>
  %0 = ascend.AscendAntiQuantV2(%w, %scale, %offset) : !ascend.tensor<[3, 2], f32>
  %1 = ascend.BatchMatMulV2(%x, %0) : !ascend.tensor<[3, 2], f32>
  ascend.NetOutput(%1)
}

// -----

// Dynamic quantisation casts the sums, and multiplies them by a scale that is known only in a run.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.AscendDequant(%sums, %scale)
// CHECK-NOT: ascend.Mul
ascend.Graph (%x: !ascend.tensor<[3, 2], i8>, %scale: !ascend.tensor<[], f32>) {
  %w = ascend.Const {value = [1, -128, 127, 4]} : !ascend.tensor<[2, 2], i8>
  %sums = ascend.BatchMatMulV2(%x, %w) {offset_x = 0} : !ascend.tensor<[3, 2], i32>
  %0 = ascend.Cast(%sums) {dst_type = f32} : !ascend.tensor<[3, 2], f32>
  %1 = ascend.Mul(%scale, %0) : !ascend.tensor<[3, 2], f32>
  ascend.NetOutput(%1)
}

// -----

// A column of tiny weights has room for a bias that is near the end of i32.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Const {value = [2147467264, 8]} : !ascend.tensor<[2, 1, 1], i32>
ascend.Graph (%x: !ascend.tensor<[1, 1, 4, 4], u8>) {
  %0 = ascend.AscendAntiQuant(%x) {scale = 0.5, offset = 0.0} : !ascend.tensor<[1, 1, 4, 4], f32>
  %w = ascend.Const {value = [1, 127]} : !ascend.tensor<[2, 1, 1, 1], i8>
  %1 = ascend.AscendAntiQuant(%w) {scale = 0.25, offset = 0.0} : !ascend.tensor<[2, 1, 1, 1], f32>
  %bias = ascend.Const {value = [268433408.0, 1.0]} : !ascend.tensor<[2], f32>
  %2 = ascend.Conv2D(%0, %1, %bias) : !ascend.tensor<[1, 2, 4, 4], f32>
  ascend.NetOutput(%2)
}
