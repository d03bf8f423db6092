// RUN: ge-opt %s -p ge-lower | filecheck %s
// RUN: sed 's/200/N/g' %s | ge-opt -p ge-lower | filecheck %s --check-prefix=SYMBOLIC
// RUN: ge-opt %s -p ge-lower | sed 's/offset = 1024/offset = 512/' | not ge-opt 2>&1 | filecheck %s --check-prefix=MOVED

// The third buffer reuses the first one's memory.
// CHECK: exe.sink %l2 on %stream {size = 2048}
// CHECK: exe.place {offset = 0}
// CHECK: exe.place {offset = 1024}
// CHECK: exe.place {offset = 0}
// SYMBOLIC-NOT: offset
// MOVED: overlap while live
ascend.Graph (%x: !ascend.tensor<[200], f32>) {
  %a = ascend.SoftmaxV2(%x) : !ascend.tensor<[200], f32>
  %b = ascend.SoftmaxV2(%a) : !ascend.tensor<[200], f32>
  %c = ascend.SoftmaxV2(%b) : !ascend.tensor<[200], f32>
  %y = ascend.SoftmaxV2(%c) : !ascend.tensor<[200], f32>
  ascend.NetOutput(%y)
}
