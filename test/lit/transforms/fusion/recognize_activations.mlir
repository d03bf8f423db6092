// RUN: ge-opt %s -p ge-recognize-activations | filecheck %s
// RUN: sed 's/1.4142135/1.5/' %s | ge-opt -p ge-recognize-activations | filecheck %s --check-prefix=OTHER

// CHECK: ascend.Graph
// CHECK-NEXT: %y = ascend.GeluV2(%x)
// OTHER: ascend.Erf
ascend.Graph (%x: !ascend.tensor<[N], f32>) {
  %root = ascend.Const {value = 1.4142135} : !ascend.tensor<[], f32>
  %one = ascend.Const {value = 1.0} : !ascend.tensor<[], f32>
  %half = ascend.Const {value = 0.5} : !ascend.tensor<[], f32>
  %a = ascend.RealDiv(%x, %root) : !ascend.tensor<[N], f32>
  %b = ascend.Erf(%a) : !ascend.tensor<[N], f32>
  %c = ascend.Add(%b, %one) : !ascend.tensor<[N], f32>
  %d = ascend.Mul(%x, %c) : !ascend.tensor<[N], f32>
  %y = ascend.Mul(%d, %half) : !ascend.tensor<[N], f32>
  ascend.NetOutput(%y)
}
