// RUN: ge-opt %s --kernel-target avx2 --threads 2 --check-passes -p ge-optimize,ge-lower,ge-lower-kernels -o %t.mlir
// RUN: ge-opt %t.mlir | filecheck %s
// RUN: sed 's/key_block = 256/key_block = 528/' %t.mlir | not ge-opt 2>&1 | filecheck %s --check-prefix KEYS
// RUN: sed 's/rows = \[%%i2, %%i1\]/rows = [%%i0]/' %t.mlir | not ge-opt 2>&1 | filecheck %s --check-prefix ROWS
// RUN: sed 's/reduce max/reduce min/' %t.mlir | not ge-opt 2>&1 | filecheck %s --check-prefix FORMULA

// The three heads of a key are rows. They see the same keys, and so lie side by side.
// CHECK: kernel.attention (%i0: 2, %i1: 3, %i2: Q, %i3: 16)
// CHECK: {rows = [%i2, %i1], tile = [6, 16], key_block = 256, few_rows = 8, few_rows_block = 64, shared_rows = 3, key_share = 256}
// KEYS: its key_block must be a multiple of 16, up to 512
// ROWS: share keys and values, and can be rows
// FORMULA: its formula is not attention
ascend.Graph (%q: !ascend.tensor<[2, 3, Q, 16], f32>, %k: !ascend.tensor<[2, 1, K, 16], f16>) {
  %y = ascend.FusedInferAttentionScore(%q, %k, %k) {next_tokens = 0} : !ascend.tensor<[2, 3, Q, 16], f32>
  ascend.NetOutput(%y)
}
