// RUN: ge-opt %s --split-input-file -p ge-lift-variables,ge-dce | filecheck %s

// A read gives the value at its place: the old one before the update, the new one after it.
// CHECK: ascend.Variable(%{{.*}}) {shared_name = "n"}
// CHECK-NEXT: ascend.Graph {names = ["x", "variable:n"]} (%x: {{.*}}, %[[OLD:.*]]: !ascend.tensor<[2], f32>)
// CHECK-NEXT: %[[NEW:.*]] = ascend.Add(%[[OLD]], %x)
// CHECK-NEXT: ascend.NetOutput(%[[OLD]], %[[NEW]], %[[NEW]]) {names = ["output0", "output1", "variable:n"], aliases = ["", "", "variable:n"]}
ascend.Graph (%x: !ascend.tensor<[2], f32>) {
  %zero = ascend.Const {value = 0.0} : !ascend.tensor<[2], f32>
  %n = ascend.Variable(%zero) {shared_name = "n"} : !ascend.tensor<[2], f32>
  %sum = ascend.AssignAdd(%n, %x) : !ascend.tensor<[2], f32>
  %done = ascend.NoOp(%sum) : !ascend.tensor<[0], bool>
  %again = ascend.Variable(%zero) {shared_name = "n"} : !ascend.tensor<[2], f32>
  %later = ascend.Depend(%again, %done) : !ascend.tensor<[2], f32>
  ascend.NetOutput(%n, %later)
}

// -----

// What is only set is no input, and what is only read is no output.
// CHECK: ascend.Graph {names = ["variable:read"]}
// CHECK-NEXT: ascend.NetOutput(%{{.*}}) {names = ["variable:set"]}
ascend.Graph () {
  %a = ascend.Variable() {shared_name = "read", shape = [2], dtype = f32} : !ascend.tensor<[2], f32>
  %b = ascend.Variable() {shared_name = "set", shape = [2], dtype = f32} : !ascend.tensor<[2], f32>
  %c = ascend.Assign(%b, %a) : !ascend.tensor<[2], f32>
  ascend.NetOutput()
}

// -----

// CHECK: %[[R:.*]] = ascend.If(%c, %{{.*}}) (%[[A:.*]]: !ascend.tensor<[], i32>) {
// CHECK-NEXT: %[[TWICE:.*]] = ascend.Add(%[[A]], %[[A]])
// CHECK-NEXT: ascend.Yield(%[[TWICE]])
// CHECK-NEXT: } (%[[B:.*]]: !ascend.tensor<[], i32>) {
// CHECK-NEXT: ascend.Yield(%[[B]])
// CHECK: ascend.NetOutput(%[[R]]) {names = ["variable:n"], aliases = ["variable:n"]}
ascend.Graph (%c: !ascend.tensor<[], bool>) {
  ascend.If(%c) () {
    %n = ascend.Variable() {shared_name = "n", shape = [], dtype = i32} : !ascend.tensor<[], i32>
    %twice = ascend.AssignAdd(%n, %n) : !ascend.tensor<[], i32>
    ascend.Yield()
  } () {
    ascend.Yield()
  }
  ascend.NetOutput()
}
