// RUN: ge-opt %s --split-input-file -p ge-remove-dead-branches --check-passes | filecheck %s

// The size that the branches disagreed on is now known.
// CHECK-LABEL: ascend.Graph
// CHECK-NOT: ascend.If
// CHECK: ascend.Exp(%x) : !ascend.tensor<[2], f32>
// CHECK-NEXT: ascend.Neg({{.*}}) : !ascend.tensor<[2], f32>
ascend.Graph (%x: !ascend.tensor<[2], f32>) {
  %0 = ascend.Const {value = false} : !ascend.tensor<[], bool>
  %1 = ascend.If(%0, %x) (%2: !ascend.tensor<[2], f32>) {
    %3 = ascend.Const {value = 0} : !ascend.tensor<[], i64>
    %4 = ascend.ConcatV2(%2, %2, %3) : !ascend.tensor<[4], f32>
    ascend.Yield(%4)
  } (%5: !ascend.tensor<[2], f32>) {
    %6 = ascend.Exp(%5) : !ascend.tensor<[2], f32>
    ascend.Yield(%6)
  } : !ascend.tensor<[_0], f32>
  %2 = ascend.Neg(%1) : !ascend.tensor<[_0], f32>
  ascend.NetOutput(%2)
}

// -----

// An index out of range takes the last branch.
// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.Tanh(%x)
// CHECK-NEXT: ascend.NetOutput
ascend.Graph (%x: !ascend.tensor<[2], f32>) {
  %0 = ascend.Const {value = 7} : !ascend.tensor<[], i32>
  %1 = ascend.Case(%0, %x) (%2: !ascend.tensor<[2], f32>) {
    %3 = ascend.Exp(%2) : !ascend.tensor<[2], f32>
    ascend.Yield(%3)
  } (%4: !ascend.tensor<[2], f32>) {
    %5 = ascend.Tanh(%4) : !ascend.tensor<[2], f32>
    ascend.Yield(%5)
  } : !ascend.tensor<[2], f32>
  ascend.NetOutput(%1)
}

// -----

// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.If
ascend.Graph (%c: !ascend.tensor<[], bool>, %x: !ascend.tensor<[2], f32>) {
  %0 = ascend.If(%c, %x) (%1: !ascend.tensor<[2], f32>) {
    %2 = ascend.Exp(%1) : !ascend.tensor<[2], f32>
    ascend.Yield(%2)
  } (%3: !ascend.tensor<[2], f32>) {
    %4 = ascend.Tanh(%3) : !ascend.tensor<[2], f32>
    ascend.Yield(%4)
  } : !ascend.tensor<[2], f32>
  ascend.NetOutput(%0)
}
