// RUN: %roundtrip

// CHECK: ascend.Graph {names = ["a \22b\22", "flag"], limits = [N in [1, 8]]}
ascend.Graph {names = ["a \"b\"", "flag"], limits = [N in [1, 8]]} (%x: !ascend.tensor<[N, 3, H, 8], f32>, %flag: !ascend.tensor<[], bool>) {
  // CHECK-NEXT: {value = [-inf, nan, -0.0, 0.1]} : !ascend.tensor<[4], f16>
  %special = ascend.Const {value = [-inf, nan, -0.0, 0.1]} : !ascend.tensor<[4], f16>
  // CHECK-NEXT: {value = #ascend.weight<"9f2c41d0">} : !ascend.tensor<[16, 3, 3, 3], f32, NCHW as FRACTAL_Z>
  %w = ascend.Const {value = #ascend.weight<"9f2c41d0">} : !ascend.tensor<[16, 3, 3, 3], f32, NCHW as FRACTAL_Z>
  // CHECK-NEXT: ascend.Conv2D(%x, %w) {strides = [1, 1, 2, 2], pads = [1, 1, 1, 1]} : !ascend.tensor<[N, 16, floordiv(H + 1, 2), 4], f32, NCHW as NC1HWC0> loc(fused["stem/conv", "stem/bn"])
  %c = ascend.Conv2D(%x, %w) {strides = [1, 1, 2, 2], pads = [1, 1, 1, 1]} : !ascend.tensor<[N, 16, floordiv(H + 1, 2), 4], f32, NCHW as NC1HWC0> loc(fused["stem/conv", "stem/bn"])
  // CHECK-NEXT: ascend.Dims {value = [N, 24*H], shape = [2]}
  %sizes = ascend.Dims {value = [N, H*24], shape = [2]} : !ascend.tensor<[2], i64>
  // CHECK-NEXT: ascend.Reshape(%x, %sizes) : !ascend.tensor<[N, 24*H], f32>
  %flat = ascend.Reshape(%x, %sizes) : !ascend.tensor<[N, 24*H], f32>
  // CHECK-NEXT: %y = ascend.If(%flag, %flat)
  // CHECK-NEXT: ascend.Relu
  %y = ascend.If(%flag, %flat) (%a: !ascend.tensor<[N, 24*H], f32>) {
    %r = ascend.Relu(%a) : !ascend.tensor<[N, 24*H], f32>
    ascend.Yield(%r)
  } (%b: !ascend.tensor<[N, 24*H], f32>) {
    ascend.Yield(%b)
  } : !ascend.tensor<[N, 24*H], f32>
  // CHECK: ascend.NetOutput(%y) {names = ["y"]}
  ascend.NetOutput(%y) {names = ["y"]}
}
