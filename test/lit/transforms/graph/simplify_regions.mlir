// RUN: ge-opt %s --split-input-file -p ge-simplify-regions --check-passes | filecheck %s

// CHECK-LABEL: ascend.Graph
// CHECK: ascend.Exp(%y)
// CHECK-NEXT: ascend.While
// CHECK-NOT: ascend.Exp
ascend.Graph (%n: !ascend.tensor<[], i32>, %x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2], f32>) {
  %0, %1, %2 = ascend.While(%n, %x, %y) (%3: !ascend.tensor<[], i32>, %4: !ascend.tensor<[2], f32>, %5: !ascend.tensor<[2], f32>) {
    %6 = ascend.Const {value = 0} : !ascend.tensor<[], i32>
    %7 = ascend.Greater(%3, %6) : !ascend.tensor<[], bool>
    ascend.Yield(%7)
  } (%8: !ascend.tensor<[], i32>, %9: !ascend.tensor<[2], f32>, %10: !ascend.tensor<[2], f32>) {
    %11 = ascend.Const {value = 1} : !ascend.tensor<[], i32>
    %12 = ascend.Sub(%8, %11) : !ascend.tensor<[], i32>
    %13 = ascend.Exp(%10) : !ascend.tensor<[2], f32>
    %14 = ascend.Add(%9, %13) : !ascend.tensor<[2], f32>
    ascend.Yield(%12, %14, %10)
  } : !ascend.tensor<[], i32>, !ascend.tensor<[2], f32>, !ascend.tensor<[2], f32>
  ascend.NetOutput(%1)
}

// -----

// The first changes at each turn. The second may fail, and the loop may not run.
// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.While
// CHECK: ascend.Exp
// CHECK: ascend.GatherV2
ascend.Graph (%n: !ascend.tensor<[], i32>, %x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2], f32>, %k: !ascend.tensor<[2], i64>) {
  %0, %1, %2, %3 = ascend.While(%n, %x, %y, %k) (%4: !ascend.tensor<[], i32>, %5: !ascend.tensor<[2], f32>, %6: !ascend.tensor<[2], f32>, %7: !ascend.tensor<[2], i64>) {
    %8 = ascend.Const {value = 0} : !ascend.tensor<[], i32>
    %9 = ascend.Greater(%4, %8) : !ascend.tensor<[], bool>
    ascend.Yield(%9)
  } (%10: !ascend.tensor<[], i32>, %11: !ascend.tensor<[2], f32>, %12: !ascend.tensor<[2], f32>, %13: !ascend.tensor<[2], i64>) {
    %14 = ascend.Const {value = 1} : !ascend.tensor<[], i32>
    %15 = ascend.Sub(%10, %14) : !ascend.tensor<[], i32>
    %16 = ascend.Exp(%11) : !ascend.tensor<[2], f32>
    %17 = ascend.Const {value = 0} : !ascend.tensor<[], i64>
    %18 = ascend.GatherV2(%12, %13, %17) : !ascend.tensor<[2], f32>
    %19 = ascend.Add(%16, %18) : !ascend.tensor<[2], f32>
    ascend.Yield(%15, %19, %12, %13)
  } : !ascend.tensor<[], i32>, !ascend.tensor<[2], f32>, !ascend.tensor<[2], f32>, !ascend.tensor<[2], i64>
  ascend.NetOutput(%1)
}

// -----

// Nothing needs the last value, and the constant moves in.
// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.While(%n, %x)
// CHECK: value = 7.0
// CHECK-NOT: ascend.Tanh
ascend.Graph (%n: !ascend.tensor<[], i32>, %x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2], f32>) {
  %0 = ascend.Const {value = 7.0} : !ascend.tensor<[], f32>
  %1, %2, %3, %4 = ascend.While(%n, %x, %0, %y) (%5: !ascend.tensor<[], i32>, %6: !ascend.tensor<[2], f32>, %7: !ascend.tensor<[], f32>, %8: !ascend.tensor<[2], f32>) {
    %9 = ascend.Const {value = 0} : !ascend.tensor<[], i32>
    %10 = ascend.Greater(%5, %9) : !ascend.tensor<[], bool>
    ascend.Yield(%10)
  } (%11: !ascend.tensor<[], i32>, %12: !ascend.tensor<[2], f32>, %13: !ascend.tensor<[], f32>, %14: !ascend.tensor<[2], f32>) {
    %15 = ascend.Const {value = 1} : !ascend.tensor<[], i32>
    %16 = ascend.Sub(%11, %15) : !ascend.tensor<[], i32>
    %17 = ascend.Add(%12, %13) : !ascend.tensor<[2], f32>
    %18 = ascend.Tanh(%14) : !ascend.tensor<[2], f32>
    ascend.Yield(%16, %17, %13, %18)
  } : !ascend.tensor<[], i32>, !ascend.tensor<[2], f32>, !ascend.tensor<[], f32>, !ascend.tensor<[2], f32>
  ascend.NetOutput(%2)
}

// -----

// The last value is needed by the next turn.
// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.While(%n, %x, %y)
ascend.Graph (%n: !ascend.tensor<[], i32>, %x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2], f32>) {
  %0, %1, %2 = ascend.While(%n, %x, %y) (%3: !ascend.tensor<[], i32>, %4: !ascend.tensor<[2], f32>, %5: !ascend.tensor<[2], f32>) {
    %6 = ascend.Const {value = 0} : !ascend.tensor<[], i32>
    %7 = ascend.Greater(%3, %6) : !ascend.tensor<[], bool>
    ascend.Yield(%7)
  } (%8: !ascend.tensor<[], i32>, %9: !ascend.tensor<[2], f32>, %10: !ascend.tensor<[2], f32>) {
    %11 = ascend.Const {value = 1} : !ascend.tensor<[], i32>
    %12 = ascend.Sub(%8, %11) : !ascend.tensor<[], i32>
    %13 = ascend.Add(%9, %10) : !ascend.tensor<[2], f32>
    %14 = ascend.Tanh(%10) : !ascend.tensor<[2], f32>
    ascend.Yield(%12, %13, %14)
  } : !ascend.tensor<[], i32>, !ascend.tensor<[2], f32>, !ascend.tensor<[2], f32>
  ascend.NetOutput(%1)
}

// -----

// One result is unused, and one is just an input.
// CHECK-LABEL: ascend.Graph
// CHECK: %[[R:.*]] = ascend.If(%c, %x)
// CHECK-NOT: ascend.Tanh
// CHECK: ascend.NetOutput(%[[R]], %y)
ascend.Graph (%c: !ascend.tensor<[], bool>, %x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2], f32>) {
  %0, %1, %2 = ascend.If(%c, %x, %y) (%3: !ascend.tensor<[2], f32>, %4: !ascend.tensor<[2], f32>) {
    %5 = ascend.Neg(%3) : !ascend.tensor<[2], f32>
    %6 = ascend.Tanh(%4) : !ascend.tensor<[2], f32>
    ascend.Yield(%5, %6, %4)
  } (%7: !ascend.tensor<[2], f32>, %8: !ascend.tensor<[2], f32>) {
    ascend.Yield(%7, %8, %8)
  } : !ascend.tensor<[2], f32>, !ascend.tensor<[2], f32>, !ascend.tensor<[2], f32>
  ascend.NetOutput(%0, %2)
}

// -----

// The branches pass on different inputs.
// CHECK-LABEL: ascend.Graph
// CHECK-NEXT: ascend.If(%c, %x, %y)
ascend.Graph (%c: !ascend.tensor<[], bool>, %x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2], f32>) {
  %0 = ascend.If(%c, %x, %y) (%1: !ascend.tensor<[2], f32>, %2: !ascend.tensor<[2], f32>) {
    ascend.Yield(%1)
  } (%3: !ascend.tensor<[2], f32>, %4: !ascend.tensor<[2], f32>) {
    ascend.Yield(%4)
  } : !ascend.tensor<[2], f32>
  ascend.NetOutput(%0)
}
