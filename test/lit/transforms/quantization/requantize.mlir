// RUN: ge-opt %s --split-input-file -p ge-requantize --check-passes | filecheck %s

// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Const {value = [0.5, 0.25]}
// CHECK-NEXT: ascend.AscendRequant(%sums, {{.*}} {offset = -5, relu_flag = true}
// CHECK-NEXT: ascend.NetOutput
ascend.Graph (%sums: !ascend.tensor<[3, 2], i32>) {
  %scale = ascend.Const {value = [0.25, 0.125]} : !ascend.tensor<[2], f32>
  %0 = ascend.AscendDequant(%sums, %scale) : !ascend.tensor<[3, 2], f32>
  %1 = ascend.Relu(%0) : !ascend.tensor<[3, 2], f32>
  %step = ascend.Const {value = 0.5} : !ascend.tensor<[], f32>
  %2 = ascend.RealDiv(%1, %step) : !ascend.tensor<[3, 2], f32>
  %3 = ascend.Round(%2) : !ascend.tensor<[3, 2], f32>
  %4 = ascend.AscendQuant(%3) {scale = 1.0, offset = -5.0} : !ascend.tensor<[3, 2], i8>
  ascend.NetOutput(%4)
}

// -----

// A sum of dequantised values is multiplied. The graph's own input is still divided.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.AscendQuant({{.*}} {scale = 4.0, offset = 2.0}
// CHECK: ascend.RealDiv(%x
ascend.Graph (%a: !ascend.tensor<[4], i8>, %x: !ascend.tensor<[4], f32>) {
  %0 = ascend.AscendAntiQuant(%a) {scale = 0.3, offset = 0.0} : !ascend.tensor<[4], f32>
  %1 = ascend.Add(%0, %0) : !ascend.tensor<[4], f32>
  %step = ascend.Const {value = 0.25} : !ascend.tensor<[], f32>
  %2 = ascend.RealDiv(%1, %step) : !ascend.tensor<[4], f32>
  %3 = ascend.Round(%2) : !ascend.tensor<[4], f32>
  %4 = ascend.AscendQuant(%3) {scale = 1.0, offset = 2.0} : !ascend.tensor<[4], i8>
  %5 = ascend.RealDiv(%x, %step) : !ascend.tensor<[4], f32>
  %6 = ascend.Round(%5) : !ascend.tensor<[4], f32>
  %7 = ascend.AscendQuant(%6) {scale = 1.0, offset = 2.0} : !ascend.tensor<[4], i8>
  ascend.NetOutput(%4, %7)
}

// -----

// Every odd step is a tie, which a reciprocal could send the other way.
// CHECK-LABEL: ascend.Graph
// CHECK: ascend.RealDiv
ascend.Graph (%a: !ascend.tensor<[4], i8>) {
  %0 = ascend.AscendAntiQuant(%a) {scale = 0.3, offset = 0.0} : !ascend.tensor<[4], f32>
  %step = ascend.Const {value = 0.6} : !ascend.tensor<[], f32>
  %1 = ascend.RealDiv(%0, %step) : !ascend.tensor<[4], f32>
  %2 = ascend.Round(%1) : !ascend.tensor<[4], f32>
  %3 = ascend.AscendQuant(%2) {scale = 1.0, offset = 2.0} : !ascend.tensor<[4], i8>
  ascend.NetOutput(%3)
}
