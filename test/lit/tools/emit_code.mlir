// RUN: ge-opt %s --emit llvm | filecheck %s
// RUN: ge-opt %s --emit asm --kernel softmaxv2_0 | filecheck %s --check-prefix ONE
// RUN: not ge-opt %s --emit llvm --kernel other 2>&1 | filecheck %s --check-prefix UNKNOWN

// The passes that the text still lacks are run first.
// CHECK: ; kernel 'batchmatmulv2_0': ge_im2col_{{.*}}, ge_tile_{{.*}}, ge_epilogue_{{.*}}, ge_contract_
// CHECK: ; ge_contract_{{.*}} runs with ge_im2col_{{.*}}, [0, {{.*}}ge_tile_{{.*}}], ge_epilogue_
// CHECK: define void @ge_tile_
// CHECK: llvm.fmuladd.v16f32
// CHECK: define i32 @ge_contract_
// CHECK: ; kernel 'softmaxv2_0': ge_loops_

// ONE-NOT: ge_tile
// ONE: ge_loops_{{[0-9a-f]+}}:
// ONE-NOT: ge_tile

// UNKNOWN: there is no kernel 'other'
// UNKNOWN: the module has 'batchmatmulv2_0', 'softmaxv2_0'
ascend.Graph (%x: !ascend.tensor<[8, 32], f32>) {
  %w = ascend.Const {value = random<1>} : !ascend.tensor<[32, 48], f32>
  %p = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[8, 48], f32>
  %y = ascend.SoftmaxV2(%p) {axes = [1]} : !ascend.tensor<[8, 48], f32>
  ascend.NetOutput(%y)
}
