// RUN: ge-opt %s --split-input-file -p ge-canonicalize | filecheck %s

// CHECK: ascend.Graph
// CHECK-NEXT: %y = ascend.Square(%x)
// CHECK-NEXT: ascend.NetOutput(%y)
ascend.Graph (%x: !ascend.tensor<[2, 3], f32>) {
  %swap = ascend.Const {value = [1, 0]} : !ascend.tensor<[2], i64>
  %one = ascend.Const {value = 1.0} : !ascend.tensor<[], f32>
  %two = ascend.Const {value = 2.0} : !ascend.tensor<[], f32>
  %a = ascend.Identity(%x) : !ascend.tensor<[2, 3], f32>
  %b = ascend.Transpose(%a, %swap) : !ascend.tensor<[3, 2], f32>
  %c = ascend.Transpose(%b, %swap) : !ascend.tensor<[2, 3], f32>
  %d = ascend.Mul(%one, %c) : !ascend.tensor<[2, 3], f32>
  %y = ascend.Pow(%d, %two) : !ascend.tensor<[2, 3], f32>
  ascend.NetOutput(%y)
}

// -----

// These ones broadcast, and this transpose moves data.
// CHECK: ascend.Mul
// CHECK-NEXT: ascend.Transpose
ascend.Graph (%x: !ascend.tensor<[3], f32>) {
  %swap = ascend.Const {value = [1, 0]} : !ascend.tensor<[2], i64>
  %ones = ascend.Const {value = 1.0} : !ascend.tensor<[3, 3], f32>
  %a = ascend.Mul(%x, %ones) : !ascend.tensor<[3, 3], f32>
  %b = ascend.Transpose(%a, %swap) : !ascend.tensor<[3, 3], f32>
  ascend.NetOutput(%b)
}
