// RUN: ge-opt %s --split-input-file -p ge-fuse-kernels | filecheck %s

// CHECK: %y = ascend.Fused(%x, %w)
// CHECK-NEXT: ascend.BatchMatMulV2
// CHECK-NEXT: ascend.Add
// CHECK-NEXT: ascend.Relu
// CHECK: } : !ascend.tensor<[N, 4], f32> loc(fused["dense", "skip", "act"])
ascend.Graph (%x: !ascend.tensor<[N, 4], f32>, %w: !ascend.tensor<[4, 4], f32>) {
  %a = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[N, 4], f32> loc("dense")
  %b = ascend.Add(%a, %x) : !ascend.tensor<[N, 4], f32> loc("skip")
  %y = ascend.Relu(%b) : !ascend.tensor<[N, 4], f32> loc("act")
  ascend.NetOutput(%y)
}

// -----

// Fusing would compute each exponential 64 times.
// CHECK-NOT: ascend.Fused
ascend.Graph (%x: !ascend.tensor<[4], f32>, %z: !ascend.tensor<[64, 4], f32>) {
  %a = ascend.Exp(%x) : !ascend.tensor<[4], f32>
  %y = ascend.Add(%a, %z) : !ascend.tensor<[64, 4], f32>
  ascend.NetOutput(%y)
}
