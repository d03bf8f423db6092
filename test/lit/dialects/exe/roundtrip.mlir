// RUN: %roundtrip
// RUN: ge-run %s | filecheck %s --check-prefix=RESULT

// RESULT: 'y' f32[2]: [1., 2.]

// CHECK: exe.kernel @neg on vector (%a: !ascend.tensor<[2], f32>) {
exe.kernel @neg on vector (%a: !ascend.tensor<[2], f32>) {
  %b = ascend.Neg(%a) : !ascend.tensor<[2], f32>
  ascend.Yield(%b)
}
// CHECK: exe.init
// CHECK-NEXT: exe.create_l1_allocator hbm
// CHECK-NEXT: exe.create_l2_allocators hbm, streams = 1
// CHECK-NEXT: exe.load_weight %own, [1.0, 2.0] : !exe.buffer<[2], f32>
exe.init () {
  %own = exe.create_l1_allocator hbm : !exe.allocator
  %pools = exe.create_l2_allocators hbm, streams = 1 : !exe.allocators
  %w = exe.load_weight %own, [1.0, 2.0] : !exe.buffer<[2], f32>
  exe.yield(%own, %pools, %w)
}
// CHECK: exe.main {output_names = ["y"]}
// CHECK: exe.sink %l2 on %stream {size = 512}
// CHECK-NEXT: %t = exe.place {offset = 0}
// CHECK-NEXT: exe.launch @neg on %stream ins(%w) outs(%t) loc("first")
exe.main {output_names = ["y"]} (%streams: !exe.streams, %own: !exe.allocator, %pools: !exe.allocators, %w: !exe.buffer<[2], f32>) {
  %stream = exe.split_rt_streams %streams : !exe.stream
  %l2 = exe.select_l2_allocator 0, %stream, %own, %pools : !exe.allocator
  %y = exe.alloc_output : !exe.buffer<[2], f32>
  exe.sink %l2 on %stream {size = 512} () {
    %t = exe.place {offset = 0} : !exe.buffer<[2], f32>
    exe.launch @neg on %stream ins(%w) outs(%t) loc("first")
    exe.launch @neg on %stream ins(%t) outs(%y)
  }
  exe.yield(%y)
}
// CHECK: exe.deinit
// CHECK-NEXT: exe.free %w
exe.deinit (%own: !exe.allocator, %pools: !exe.allocators, %w: !exe.buffer<[2], f32>) {
  exe.free %w
  exe.yield()
}
