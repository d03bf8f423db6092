// RUN: %roundtrip
// RUN: ge-run %s --sanitize | filecheck %s --check-prefix=RESULT

// RESULT: 'y' f32[2]: [1., 2.]

// CHECK: exe.kernel @neg on vector (%a: !ascend.tensor<[2], f32>) {
exe.kernel @neg on vector (%a: !ascend.tensor<[2], f32>) {
  %b = ascend.Neg(%a) : !ascend.tensor<[2], f32>
  ascend.Yield(%b)
}
// CHECK: exe.init
// CHECK-NEXT: exe.create_l1_allocator hbm
// CHECK-NEXT: exe.select_l1_allocator hbm, %external, %own
// CHECK: exe.create_l2_allocators hbm, streams = 2
// CHECK: exe.load_weight %weights, [1.0, 2.0] : !exe.buffer<[2], f32>
exe.init (%streams: !exe.streams, %external: !exe.external) {
  %own = exe.create_l1_allocator hbm : !exe.allocator
  %l1 = exe.select_l1_allocator hbm, %external, %own : !exe.allocator
  %l2 = exe.create_l2_allocator hbm, %l1 : !exe.allocator
  %pools = exe.create_l2_allocators hbm, streams = 2 : !exe.allocators
  %notifies = exe.create_notifies 1 : !exe.notifies
  %weights = exe.alloc_weights %l2 : !exe.buffer<[512], u8>
  %w = exe.load_weight %weights, [1.0, 2.0] : !exe.buffer<[2], f32>
  exe.yield(%l1, %pools, %notifies, %weights, %w)
}
// CHECK: exe.main {output_names = ["y"]}
// CHECK: exe.sink %l2 on %s0 {size = 512}
// CHECK-NEXT: %t = exe.place {offset = 0}
// CHECK-NEXT: exe.launch @neg on %s1 ins(%w) outs(%t) loc("first")
// CHECK-NEXT: exe.send %notifies[0] on %s1
// CHECK-NEXT: exe.wait %notifies[0] on %s0
exe.main {output_names = ["y"]} (%streams: !exe.streams, %external: !exe.external, %l1: !exe.allocator, %pools: !exe.allocators, %notifies: !exe.notifies, %weights: !exe.buffer<[512], u8>, %w: !exe.buffer<[2], f32>) {
  %s0, %s1 = exe.split_rt_streams %streams : !exe.stream, !exe.stream
  %l2 = exe.select_l2_allocator hbm, %s0, %l1, %pools : !exe.allocator
  %y = exe.alloc_output : !exe.buffer<[2], f32>
  exe.sink %l2 on %s0 {size = 512} () {
    %t = exe.place {offset = 0} : !exe.buffer<[2], f32>
    exe.launch @neg on %s1 ins(%w) outs(%t) loc("first")
    exe.send %notifies[0] on %s1
    exe.wait %notifies[0] on %s0
    exe.launch @neg on %s0 ins(%t) outs(%y) loc("second")
  }
  exe.yield(%y)
}
// CHECK: exe.deinit
// CHECK-NEXT: exe.free %weights
exe.deinit (%l1: !exe.allocator, %pools: !exe.allocators, %notifies: !exe.notifies, %weights: !exe.buffer<[512], u8>, %w: !exe.buffer<[2], f32>) {
  exe.free %weights
  exe.yield()
}
