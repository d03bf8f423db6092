// RUN: ge-opt %s --split-input-file --kernel-target avx2 --threads 2 \
// RUN:   -p ge-optimize,ge-lower,ge-kernels-from-ascend,ge-use-tables | filecheck %s

// One table stands for both quantisers of a SiLU.
// CHECK-LABEL: kernel.loops (%i0: 64)
// CHECK-NOT: %t{{[0-9]+}} = {{.*}}tabled
// CHECK: %result[%i0] = tabled(i8(rint(add(%t4, f32(-100.0)))), %t0)
ascend.Graph (%x: !ascend.tensor<[64], i8>) {
  %0 = ascend.AscendAntiQuant(%x) {scale = 0.05, offset = 3.0} : !ascend.tensor<[64], f32>
  %1 = ascend.Sigmoid(%0) : !ascend.tensor<[64], f32>
  %2 = ascend.AscendQuant(%1) {scale = 255.0, offset = -128.0} : !ascend.tensor<[64], i8>
  %3 = ascend.AscendAntiQuant(%2) {scale = 0.004, offset = 128.0} : !ascend.tensor<[64], f32>
  %4 = ascend.Mul(%0, %3) : !ascend.tensor<[64], f32>
  %5 = ascend.AscendQuant(%4) {scale = 30.0, offset = -100.0} : !ascend.tensor<[64], i8>
  ascend.NetOutput(%5)
}

// -----

// A change of scale costs no more than a look-up, and a function of two bytes has no table.
// CHECK-LABEL: kernel.loops (%i0: 32)
// CHECK-NOT: tabled
ascend.Graph (%x: !ascend.tensor<[32], i8>, %y: !ascend.tensor<[32], i8>) {
  %0 = ascend.AscendAntiQuant(%x) {scale = 0.05, offset = 3.0} : !ascend.tensor<[32], f32>
  %1 = ascend.AscendQuant(%0) {scale = 7.0, offset = 2.0} : !ascend.tensor<[32], i8>
  %2 = ascend.AscendAntiQuant(%1) {scale = 0.1, offset = 1.0} : !ascend.tensor<[32], f32>
  %3 = ascend.AscendAntiQuant(%y) {scale = 0.05, offset = 3.0} : !ascend.tensor<[32], f32>
  %4 = ascend.Add(%2, %3) : !ascend.tensor<[32], f32>
  %5 = ascend.Tanh(%4) : !ascend.tensor<[32], f32>
  %6 = ascend.AscendQuant(%5) {scale = 127.0, offset = 0.0} : !ascend.tensor<[32], i8>
  ascend.NetOutput(%6)
}
