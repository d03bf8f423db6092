// RUN: ge-opt %s --split-input-file -p ge-keep-quantized --check-passes | filecheck %s

// A pool, a pad and a transpose work on bytes, and the quantiser after them goes.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.MaxPoolV3(%x) {{.*}} u8>
// CHECK: ascend.Const {value = 9} : !ascend.tensor<[], u8>
// CHECK: ascend.PadV3({{.*}} u8>
// CHECK: [[Y:%.*]] = ascend.Transpose({{.*}} u8>
// CHECK-NEXT: ascend.NetOutput([[Y]])
ascend.Graph (%x: !ascend.tensor<[1, 2, 4, 4], u8>) {
  %0 = ascend.AscendAntiQuant(%x) {scale = 0.25, offset = -9.0} : !ascend.tensor<[1, 2, 4, 4], f32>
  %1 = ascend.MaxPoolV3(%0) {ksize = [1, 1, 2, 2]} : !ascend.tensor<[1, 2, 3, 3], f32>
  %margins = ascend.Const {value = [0, 0, 0, 0, 1, 0, 0, 0]} : !ascend.tensor<[8], i64>
  %2 = ascend.PadV3(%1, %margins) : !ascend.tensor<[1, 2, 4, 3], f32>
  %order = ascend.Const {value = [0, 2, 3, 1]} : !ascend.tensor<[4], i64>
  %3 = ascend.Transpose(%2, %order) : !ascend.tensor<[1, 4, 3, 2], f32>
  %4 = ascend.AscendQuant(%3) {scale = 4.0, offset = 9.0, dst_type = u8} : !ascend.tensor<[1, 4, 3, 2], u8>
  ascend.NetOutput(%4)
}

// -----

// Only the part that has another scale is quantised again.
// CHECK-LABEL: ascend.Graph
// CHECK: [[B:%.*]] = ascend.AscendQuant
// CHECK-NEXT: ascend.ConcatV2(%a, [[B]]{{.*}} i8>
ascend.Graph (%a: !ascend.tensor<[3], i8>, %b: !ascend.tensor<[5], i8>) {
  %0 = ascend.AscendAntiQuant(%a) {scale = 0.5, offset = 0.0} : !ascend.tensor<[3], f32>
  %1 = ascend.AscendAntiQuant(%b) {scale = 0.3, offset = 0.0} : !ascend.tensor<[5], f32>
  %axis = ascend.Const {value = 0} : !ascend.tensor<[], i64>
  %2 = ascend.ConcatV2(%0, %1, %axis) : !ascend.tensor<[8], f32>
  %3 = ascend.AscendQuant(%2) {scale = 2.0, offset = 0.0} : !ascend.tensor<[8], i8>
  ascend.NetOutput(%3)
}

// -----

// A negative scale would turn the pool's maximum into a minimum.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.MaxPoolV3({{.*}} f32>
ascend.Graph (%x: !ascend.tensor<[1, 2, 4, 4], i8>) {
  %0 = ascend.AscendAntiQuant(%x) {scale = -0.25, offset = 0.0} : !ascend.tensor<[1, 2, 4, 4], f32>
  %1 = ascend.MaxPoolV3(%0) {ksize = [1, 1, 2, 2]} : !ascend.tensor<[1, 2, 3, 3], f32>
  ascend.NetOutput(%1)
}

// -----

// A layer's result is quantised before its pool. An input, which may hold a NaN, is not.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.AscendQuant
// CHECK-NEXT: ascend.MaxPoolV3({{.*}} i8>
// CHECK-NEXT: ascend.MaxPoolV3(%x) {{.*}} f32>
ascend.Graph (%sums: !ascend.tensor<[1, 2, 4, 4], i32>, %x: !ascend.tensor<[1, 2, 4, 4], f32>) {
  %scale = ascend.Const {value = 0.5} : !ascend.tensor<[], f32>
  %0 = ascend.AscendDequant(%sums, %scale) : !ascend.tensor<[1, 2, 4, 4], f32>
  %1 = ascend.MaxPoolV3(%0) {ksize = [1, 1, 2, 2]} : !ascend.tensor<[1, 2, 3, 3], f32>
  %2 = ascend.AscendQuant(%1) {scale = 3.0, offset = 1.0} : !ascend.tensor<[1, 2, 3, 3], i8>
  %3 = ascend.MaxPoolV3(%x) {ksize = [1, 1, 2, 2]} : !ascend.tensor<[1, 2, 3, 3], f32>
  %4 = ascend.AscendQuant(%3) {scale = 3.0, offset = 1.0} : !ascend.tensor<[1, 2, 3, 3], i8>
  ascend.NetOutput(%2, %4)
}

// -----

// Parts with one scale and offset are joined as bytes.
// CHECK-LABEL: ascend.Graph
// CHECK: [[JOINED:%.*]] = ascend.ConcatV2(%a, %b{{.*}} i8>
// CHECK-NEXT: ascend.AscendAntiQuant([[JOINED]])
ascend.Graph (%a: !ascend.tensor<[3], i8>, %b: !ascend.tensor<[5], i8>) {
  %0 = ascend.AscendAntiQuant(%a) {scale = 0.3, offset = 2.0} : !ascend.tensor<[3], f32>
  %1 = ascend.AscendAntiQuant(%b) {scale = 0.3, offset = 2.0} : !ascend.tensor<[5], f32>
  %axis = ascend.Const {value = 0} : !ascend.tensor<[], i64>
  %2 = ascend.ConcatV2(%0, %1, %axis) : !ascend.tensor<[8], f32>
  ascend.NetOutput(%2)
}

// -----

// A weight's scales follow it through a pad and into a merged axis.
// CHECK-LABEL: ascend.Graph
// CHECK-DAG: [[STEPS:%.*]] = ascend.Const {value = [1, 2, 0, 3, 4, 0]} : !ascend.tensor<[6], i8>
// CHECK-DAG: [[SCALES:%.*]] = ascend.Const {value = [0.5, 0.5, 0.5, 0.25, 0.25, 0.25]}
// CHECK: ascend.AscendAntiQuantV2([[STEPS]], [[SCALES]])
// CHECK-NEXT: ascend.NetOutput
ascend.Graph () {
  %w = ascend.Const {value = [1, 2, 3, 4]} : !ascend.tensor<[2, 2], i8>
  %scale = ascend.Const {value = [0.5, 0.25]} : !ascend.tensor<[2, 1], f32>
  %pads = ascend.Const {value = [0, 0, 0, 1]} : !ascend.tensor<[4], i64>
  %shape = ascend.Const {value = [6]} : !ascend.tensor<[1], i64>
  %0 = ascend.AscendAntiQuantV2(%w, %scale) : !ascend.tensor<[2, 2], f32>
  %1 = ascend.PadV3(%0, %pads) : !ascend.tensor<[2, 3], f32>
  %2 = ascend.Reshape(%1, %shape) : !ascend.tensor<[6], f32>
  ascend.NetOutput(%2)
}

// -----

// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.AscendQuant(%x)
// CHECK-NEXT: ascend.DepthToSpace({{.*}} i8>
ascend.Graph (%x: !ascend.tensor<[1, 4, 3, 3], f32>) {
  %0 = ascend.DepthToSpace(%x) {block_size = 2} : !ascend.tensor<[1, 1, 6, 6], f32>
  %1 = ascend.AscendQuant(%0) {scale = 3.0, offset = 1.0} : !ascend.tensor<[1, 1, 6, 6], i8>
  ascend.NetOutput(%1)
}

// -----

// No step stands for -0, whether there is one scale or one for each channel.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.PadV3({{.*}}[2, 3], f32>
// CHECK: ascend.PadV3({{.*}}[2, 3], f32>
ascend.Graph () {
  %w = ascend.Const {value = [1, 2, 3, 4]} : !ascend.tensor<[2, 2], i8>
  %scale = ascend.Const {value = [0.5, 0.25]} : !ascend.tensor<[2, 1], f32>
  %pads = ascend.Const {value = [0, 0, 0, 1]} : !ascend.tensor<[4], i64>
  %fill = ascend.Const {value = -0.0} : !ascend.tensor<[], f32>
  %0 = ascend.AscendAntiQuantV2(%w, %scale) : !ascend.tensor<[2, 2], f32>
  %1 = ascend.PadV3(%0, %pads, %fill) : !ascend.tensor<[2, 3], f32>
  %2 = ascend.AscendAntiQuant(%w) {scale = 0.5, offset = 0.0} : !ascend.tensor<[2, 2], f32>
  %3 = ascend.PadV3(%2, %pads, %fill) : !ascend.tensor<[2, 3], f32>
  ascend.NetOutput(%1, %3)
}
