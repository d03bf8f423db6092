// RUN: ge-opt %s --split-input-file --kernel-target avx2 --threads 2 \
// RUN:   -p ge-optimize,ge-lower,ge-kernels-from-ascend,ge-plan-routines | filecheck %s

// Lines that lie side by side are scanned in vectors.
// CHECK: kernel.scan add %input into %result {memory = scratch, share = 16000, axis = 0, width = 2048}
// CHECK: kernel.scan mul %input into %result {memory = scratch, share = 16000, axis = 1, width = 1}
ascend.Graph (%x: !ascend.tensor<[N, 20], f32>) {
  %zero = ascend.Const {value = 0} : !ascend.tensor<[], i64>
  %one = ascend.Const {value = 1} : !ascend.tensor<[], i64>
  %a = ascend.Cumsum(%x, %zero) : !ascend.tensor<[N, 20], f32>
  %y = ascend.Cumprod(%a, %one) : !ascend.tensor<[N, 20], f32>
  ascend.NetOutput(%y)
}

// -----

// The best few of any row fit the scratch memory.
// CHECK: kernel.sort {{.*}} {memory = scratch, share = 4000, axis = 0, descending = true, batch = [100]}
ascend.Graph (%x: !ascend.tensor<[N], f32>) {
  %k = ascend.Const {value = 100} : !ascend.tensor<[], i64>
  %y, %places = ascend.TopKV2(%x, %k) : !ascend.tensor<[100], f32>, !ascend.tensor<[100], i32>
  ascend.NetOutput(%y)
}

// -----

// A whole row of unknown length may not.
// CHECK: kernel.unique {{.*}} {memory = heap}
ascend.Graph (%x: !ascend.tensor<[N], f32>) {
  %y, %f, %i, %c = ascend.Unique(%x) : !ascend.tensor<[_0], f32>, !ascend.tensor<[_0], i64>, !ascend.tensor<[N], i64>, !ascend.tensor<[_0], i64>
  ascend.NetOutput(%y)
}

// -----

// A length with small factors is transformed as it is, and many rows share vectors.
// CHECK: length = [400], radices = [4, 2, 5], size = 400, lanes = 16}
ascend.Graph (%x: !ascend.tensor<[N, 400, 1], f32>) {
  %n = ascend.Const {value = 400} : !ascend.tensor<[], i64>
  %y = ascend.DFT(%x, %n) : !ascend.tensor<[N, 400, 2], f32>
  ascend.NetOutput(%y)
}

// -----

// A prime is padded, for Bluestein's method.
// CHECK: length = [101], radices = [2, 3, 5, 7], size = 210, lanes = 1}
ascend.Graph (%x: !ascend.tensor<[101, 2], f32>) {
  %n = ascend.Const {value = 101} : !ascend.tensor<[], i64>
  %y = ascend.DFT(%x, %n) : !ascend.tensor<[101, 2], f32>
  ascend.NetOutput(%y)
}
