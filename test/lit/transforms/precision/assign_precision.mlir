// RUN: ge-opt %s --precision fp16 -p ge-assign-precision 2>&1 | filecheck %s --check-prefix FP16
// RUN: ge-opt %s --precision cube_fp16in_fp32out -p ge-assign-precision | filecheck %s --check-prefix CUBE
// RUN: ge-opt %s --precision mixed_bfloat16 -p ge-assign-precision | filecheck %s --check-prefix MIXED

// One Cast serves both users of the input, and the model's own Cast gives f16 at once.
// FP16: warning: constants beyond the range of f16 were clamped to 65504, in 'mask'
// FP16: ascend.Cast(%x) {dst_type = f16}
// FP16-NOT: ascend.Cast
// FP16: ascend.BatchMatMulV2{{.*}} f16>
// FP16-NEXT: ascend.Relu{{.*}} f16>
// FP16-NEXT: ascend.Cast(%padded) {dst_type = f16}
// FP16-NEXT: ascend.Const {value = {{.*}}-6.55{{.*}} f16>
// FP16-NOT: ascend.Cast
// FP16: ascend.SoftmaxV2{{.*}} f16>
// FP16-NEXT: ascend.Add{{.*}} f16>
// FP16-NEXT: ascend.Cast{{.*}} {dst_type = f32}
// FP16-NEXT: ascend.NetOutput

// CUBE: ascend.Cast(%x) {dst_type = f16}
// CUBE: ascend.BatchMatMulV2{{.*}} {half_to_float = true} : !ascend.tensor<[2, 4], f32>
// CUBE-NOT: f16

// The bias stays f32, and Relu follows the product.
// The sum has an f32 operand, and a softmax is never lowered.
// MIXED: %b = ascend.Const{{.*}} f32>
// MIXED: ascend.BatchMatMulV2({{.*}}, %b) {{.*}} bf16>
// MIXED-NEXT: ascend.Relu{{.*}} bf16>
// MIXED: ascend.Cast(%r) {dst_type = f32}
// MIXED-NOT: bf16
ascend.Graph (%x: !ascend.tensor<[2, 4], f32>, %padded: !ascend.tensor<[4], bool>) {
  %w = ascend.Const {value = random<0>} : !ascend.tensor<[4, 4], f32>
  %lowest = ascend.Const {value = -1.0e+30} : !ascend.tensor<[], f32>
  %b = ascend.Const {value = random<1>} : !ascend.tensor<[4], f32>
  %p = ascend.BatchMatMulV2(%x, %w, %b) : !ascend.tensor<[2, 4], f32>
  %r = ascend.Relu(%p) : !ascend.tensor<[2, 4], f32>
  %f = ascend.Cast(%padded) {dst_type = f32} : !ascend.tensor<[4], f32>
  %m = ascend.Mul(%f, %lowest) : !ascend.tensor<[4], f32> loc("mask")
  %s = ascend.Add(%r, %m) : !ascend.tensor<[2, 4], f32>
  %t = ascend.SoftmaxV2(%s) : !ascend.tensor<[2, 4], f32>
  %y = ascend.Add(%t, %x) : !ascend.tensor<[2, 4], f32>
  ascend.NetOutput(%y)
}
