// RUN: %invalid

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %k = ascend.Const {value = 1} : !ascend.tensor<[], i64>
  %y = ascend.Cumsum(%x, %k) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{[4, 32] has no axis 2}}
  kernel.scan add %x into %y {axis = 2}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Cast(%x) {dst_type = f16} : !ascend.tensor<[4, 32], f16>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f16>) {
  // expected-error @+1 {{its result must be}}
  kernel.scan add %x into %y {axis = 1}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %k = ascend.Const {value = 1} : !ascend.tensor<[], i64>
  %y = ascend.Cumsum(%x, %k) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{it uses a result twice}}
  kernel.scan add %y into %y {axis = 1}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %k = ascend.Const {value = 1} : !ascend.tensor<[], i64>
  %y = ascend.Cumsum(%x, %k) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{may overrun the scratch memory}}
  kernel.scan add %x into %y {axis = 0, width = 3000000, memory = scratch}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %k = ascend.Const {value = 1} : !ascend.tensor<[], i64>
  %y = ascend.Cumsum(%x, %k) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{its width cannot be negative}}
  kernel.scan add %x into %y {axis = 0, width = -1}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %k = ascend.Const {value = 5} : !ascend.tensor<[], i64>
  %y, %p = ascend.TopKV2(%x, %k) : !ascend.tensor<[4, 5], f32>, !ascend.tensor<[4, 5], i32>
  ascend.Yield(%y, %p)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 5], f32>, %p: !exe.buffer<[4, 5], i32>) {
  // expected-error @+1 {{its values must be}}
  kernel.sort %x into %y, %p {axis = 0}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %k = ascend.Const {value = 5} : !ascend.tensor<[], i64>
  %y, %p = ascend.TopKV2(%x, %k) : !ascend.tensor<[4, 5], f32>, !ascend.tensor<[4, 5], i32>
  ascend.Yield(%y, %p)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 5], f32>, %p: !exe.buffer<[4, 5], i32>) {
  // expected-error @+1 {{its batch cannot be -1}}
  kernel.sort %x into %y, %p {axis = 1, batch = [-1]}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %k = ascend.Const {value = 5} : !ascend.tensor<[], i64>
  %y, %p = ascend.TopKV2(%x, %k) : !ascend.tensor<[4, 5], f32>, !ascend.tensor<[4, 5], i32>
  ascend.Yield(%y, %p)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 5], f32>, %p: !exe.buffer<[4, 5], i32>) {
  // expected-error @+1 {{may overrun the scratch memory}}
  kernel.sort %x into %y, %p {axis = 1, batch = [600000], memory = scratch}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 22, 2], f32>) {
  %k = ascend.Const {value = 22} : !ascend.tensor<[], i64>
  %y = ascend.DFT(%x, %k) : !ascend.tensor<[4, 22, 2], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 22, 2], f32>, %y: !exe.buffer<[4, 22, 2], f32>) {
  // expected-error @+1 {{its result must be}}
  kernel.fourier %x into %y {length = [24]}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 22, 2], f32>) {
  %k = ascend.Const {value = 22} : !ascend.tensor<[], i64>
  %y = ascend.DFT(%x, %k) : !ascend.tensor<[4, 22, 2], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 22, 2], f32>, %y: !exe.buffer<[4, 22, 2], f32>) {
  // expected-error @+1 {{its radices do not make 22}}
  kernel.fourier %x into %y {length = [22], size = 22, radices = [2]}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 22, 2], f32>) {
  %k = ascend.Const {value = 22} : !ascend.tensor<[], i64>
  %y = ascend.DFT(%x, %k) : !ascend.tensor<[4, 22, 2], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 22, 2], f32>, %y: !exe.buffer<[4, 22, 2], f32>) {
  // expected-error @+1 {{its size must be 22, or at least 43}}
  kernel.fourier %x into %y {length = [22], size = 32, radices = [2]}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 22, 2], f32>) {
  %k = ascend.Const {value = 22} : !ascend.tensor<[], i64>
  %y = ascend.DFT(%x, %k) : !ascend.tensor<[4, 22, 2], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 22, 2], f32>, %y: !exe.buffer<[4, 22, 2], f32>) {
  // expected-error @+1 {{its radices must be among}}
  kernel.fourier %x into %y {length = [22], size = 22, radices = [2, 11]}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 22, 2], f32>) {
  %k = ascend.Const {value = 22} : !ascend.tensor<[], i64>
  %y = ascend.DFT(%x, %k) : !ascend.tensor<[4, 22, 2], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 22, 2], f32>, %y: !exe.buffer<[4, 22, 2], f32>) {
  // expected-error @+1 {{without a size it needs the radix 2}}
  kernel.fourier %x into %y {length = [22], radices = [3]}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 22, 2], f32>) {
  %k = ascend.Const {value = 22} : !ascend.tensor<[], i64>
  %y = ascend.DFT(%x, %k) : !ascend.tensor<[4, 22, 2], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 22, 2], f32>, %y: !exe.buffer<[4, 22, 2], f32>) {
  // expected-error @+1 {{it has 1 or 16 lanes}}
  kernel.fourier %x into %y {length = [22], lanes = 8}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.NonZero(%x) : !ascend.tensor<[_0, 2], i64>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[_0, 2], i64>) {
  // expected-error @+1 {{its result must be}}
  kernel.nonzero %x into %y {transpose = true}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.NonZero(%x) : !ascend.tensor<[_0, 2], i64>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[_0, 2], i64>) {
  // expected-error @+1 {{it must be its kernel's only step}}
  kernel.nonzero %x into %y
  kernel.nonzero %x into %y
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[9], f32>) {
  %y, %f, %i, %c = ascend.Unique(%x) : !ascend.tensor<[_0], f32>, !ascend.tensor<[_0], i64>, !ascend.tensor<[9], i64>, !ascend.tensor<[_0], i64>
  ascend.Yield(%y, %f, %i, %c)
}
kernel.func @k for avx2 (%x: !exe.buffer<[9], f32>, %y: !exe.buffer<[_0], f32>, %f: !exe.buffer<[_0], i64>, %i: !exe.buffer<[9], i64>, %c: !exe.buffer<[_0], i64>) {
  // expected-error @+1 {{give all the results in order}}
  kernel.unique %x into %y, %c, %i, %f
}

// -----

exe.kernel @k on vector (%b: !ascend.tensor<[1, 9, 4], f32>, %s: !ascend.tensor<[1, 2, 9], f32>, %m: !ascend.tensor<[], i64>, %o: !ascend.tensor<[], f32>) {
  %y = ascend.NonMaxSuppression(%b, %s, %m, %o) : !ascend.tensor<[_0, 3], i64>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%b: !exe.buffer<[1, 9, 4], f32>, %s: !exe.buffer<[1, 2, 9], f32>, %m: !exe.buffer<[], i64>, %o: !exe.buffer<[], f32>, %y: !exe.buffer<[_0, 3], i64>) {
  // expected-error @+1 {{a limit is one number}}
  kernel.suppress %b, %s within %m, %s, none into %y
}

// -----

exe.kernel @k on vector (%b: !ascend.tensor<[1, 9, 4], f32>, %s: !ascend.tensor<[1, 2, 9], f32>, %m: !ascend.tensor<[], i64>, %o: !ascend.tensor<[], f32>) {
  %y = ascend.NonMaxSuppression(%b, %s, %m, %o) : !ascend.tensor<[_0, 3], i64>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%b: !exe.buffer<[1, 9, 4], f32>, %s: !exe.buffer<[1, 2, 9], f32>, %m: !exe.buffer<[], i64>, %o: !exe.buffer<[], f32>, %y: !exe.buffer<[_0, 3], i64>) {
  // expected-error @+1 {{its boxes must be}}
  kernel.suppress %s, %s within %m, %o, none into %y
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 2], i64>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 2], i64>
  ascend.Yield(%y)
}
// expected-error @+1 {{has no sizes to find}}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 2], i64>, %y: !exe.buffer<[4, 2], i64>) {
  kernel.nonzero %x into %y
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[8, 8], f64>) {
  %y = ascend.BatchMatMulV2(%x, %x) : !ascend.tensor<[8, 8], f64>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[8, 8], f64>, %y: !exe.buffer<[8, 8], f64>) {
  // expected-error @+1 {{is not one product}}
  kernel.wide (%i: 8, %j: 8) over (%k: 8) {
    %t = reduce add(%x[%i, %k]) over [%k]
    %y[%i, %j] = %t
  } {row = %i, rows = 2}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[8, 8], f64>) {
  %y = ascend.BatchMatMulV2(%x, %x) : !ascend.tensor<[8, 8], f64>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[8, 8], f64>, %y: !exe.buffer<[8, 8], f64>) {
  // expected-error @+1 {{cannot be its row}}
  kernel.wide (%i: 8, %j: 8) over (%k: 8) {
    %t = contract(%x[%i, %k], %x[%k, %j]) over [%k] column %j
    %y[%i, %j] = %t
  } {row = %j, rows = 2}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[8, 8], f64>) {
  %y = ascend.BatchMatMulV2(%x, %x) : !ascend.tensor<[8, 8], f64>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[8, 8], f64>, %y: !exe.buffer<[8, 8], f64>) {
  // expected-error @+1 {{it takes from 1 to 8 rows}}
  kernel.wide (%i: 8, %j: 8) over (%k: 8) {
    %t = contract(%x[%i, %k], %x[%k, %j]) over [%k] column %j
    %y[%i, %j] = %t
  } {row = %i, rows = 0}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[8, 8], f32>) {
  %y = ascend.BatchMatMulV2(%x, %x) : !ascend.tensor<[8, 8], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[8, 8], f32>, %y: !exe.buffer<[8, 8], f32>) {
  // expected-error @+1 {{it multiplies f64, not f32}}
  kernel.wide (%i: 8, %j: 8) over (%k: 8) {
    %t = contract(%x[%i, %k], %x[%k, %j]) over [%k] column %j
    %y[%i, %j] = %t
  } {row = %i, rows = 2}
}
