// RUN: ge-opt %s -p ge-optimize | filecheck %s
// RUN: ge-opt %s -p ge-optimize --opt-level O1 | filecheck %s --check-prefix=O1
// RUN: ge-opt %s -p ge-optimize | ge-opt -p ge-lower | filecheck %s --check-prefix=LOWERED

// CHECK: ascend.Fused
// O1-NOT: ascend.Fused
// LOWERED: exe.kernel @batchmatmulv2_relu_0 on cube
ascend.Graph (%x: !ascend.tensor<[N, 2], f32>) {
  %w = ascend.Const {value = random<0>} : !ascend.tensor<[2, 2], f32>
  %a = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[N, 2], f32>
  %y = ascend.Relu(%a) : !ascend.tensor<[N, 2], f32>
  ascend.NetOutput(%y)
}
