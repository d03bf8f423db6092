// RUN: ge-opt --list-passes | filecheck %s --check-prefix=LIST
// LIST: ge-optimize
// LIST: ge-cse O1 Merges pure ops

// RUN: ge-opt %s -p ge-cse,ge-dce --print-between-passes --time-passes -o %t.mlir 2>&1 | filecheck %s
// CHECK: IR after ge-cse
// CHECK: ascend.Neg
// CHECK: IR after ge-dce
// CHECK-NOT: ascend.Neg
// CHECK: ms ge-dce

// RUN: xdsl-opt %s -p ge-dce | filecheck %s --check-prefix=PLUGIN
// PLUGIN: ascend.Graph
// PLUGIN-NEXT: ascend.NetOutput

ascend.Graph (%x: !ascend.tensor<[2], f32>) {
  %unused = ascend.Neg(%x) : !ascend.tensor<[2], f32>
  ascend.NetOutput(%x)
}
