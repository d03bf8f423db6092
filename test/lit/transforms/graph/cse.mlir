// RUN: ge-opt %s --split-input-file -p ge-cse | filecheck %s

// CHECK: %a = ascend.LeakyRelu(%x) {{.*}} loc(fused["a", "b"])
// CHECK-NEXT: %c = ascend.LeakyRelu(%x)
// CHECK-NEXT: ascend.NetOutput(%a, %a, %c)
ascend.Graph (%x: !ascend.tensor<[2], f32>) {
  %a = ascend.LeakyRelu(%x) {negative_slope = 0.5} : !ascend.tensor<[2], f32> loc("a")
  %b = ascend.LeakyRelu(%x) {negative_slope = 0.5} : !ascend.tensor<[2], f32> loc("b")
  %c = ascend.LeakyRelu(%x) {negative_slope = 0.25} : !ascend.tensor<[2], f32>
  ascend.NetOutput(%a, %b, %c)
}

// -----

// The two zeros differ.
// CHECK: ascend.NetOutput(%a, %a, %c)
ascend.Graph () {
  %a = ascend.Const {value = 0.0} : !ascend.tensor<[], f32>
  %b = ascend.Const {value = 0.0} : !ascend.tensor<[], f32>
  %c = ascend.Const {value = -0.0} : !ascend.tensor<[], f32>
  ascend.NetOutput(%a, %b, %c)
}
