// RUN: %invalid

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{it reads from 1 to 32 in a dimension of 32}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = %x[%i, %j + 1]
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{it writes from 0 to 4 in a dimension of 4}}
  kernel.loops (%i: 5, %j: 32) {
    %y[%i, %j] = neg(%x[0, %j])
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[N, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[N, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[N, 32], f32>, %y: !exe.buffer<[N, 32], f32>) {
  // expected-error @+1 {{it reads from -1 to N - 2 in a dimension of N}}
  kernel.loops (%i: N, %j: 32) {
    %y[%i, %j] = %x[%i - 1, %j]
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{an index that is computed may be out of range}}
  kernel.loops (%i: 4, %j: 32) {
    %n = i64(%x[0, 0])
    %y[%i, %j] = %x[%n, %j]
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{it reads from 0 to 4 in a dimension of 4}}
  kernel.loops (%i: 4, %j: 32) {
    %n = checked(i64(%x[0, 0]), 5)
    %y[%i, %j] = %x[%n, %j]
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{it stores to a buffer that is not a result}}
  kernel.loops (%i: 4, %j: 32) {
    %x[%i, %j] = %y[%i, %j]
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{it stores f16 in a buffer of f32}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = f16(%x[%i, %j])
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+2 {{add cannot take f32 and i32}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = add(%x[%i, %j], i32(1))
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+2 {{there is no primitive 'tangent'}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = tangent(%x[%i, %j])
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+2 {{takes 2 indices}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = %x[%i]
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+2 {{%k is not defined}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = %x[%i, %k]
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+2 {{an index must be linear}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = %x[0, %i * %j]
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{%k is used outside the reduction that binds it}}
  kernel.loops (%i: 4, %j: 32) over (%k: 32) {
    %s = reduce add(%x[%i, %k]) over [%k]
    %y[%i, %j] = add(%s, %x[%i, %k])
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{all the turns of %j store to one place}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, 0] = %x[%i, %j]
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{%j cannot be parallel}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = reduce add(%x[%i, %j]) over [%j]
  } {parallel = [%i, %j]}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{%i and %j do not walk memory as one loop}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = %x[0, %j]
  } {collapse = [[%i, %j]], parallel = [%j]}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{there is no loop over %i to make vectors of}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = neg(%x[%i, %j])
  } {collapse = [[%i, %j]], parallel = [%j], vector = %i}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{its formula has no axis %k}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = neg(%x[%i, %j])
  } {parallel = [%i], vector = %k}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{it has nothing to keep}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = neg(%x[%i, %j])
  } {parallel = [%i], keeps = true}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{its formula is not one reduction over a window}}
  kernel.window (%i: 4, %j: 32) {
    %y[%i, %j] = neg(%x[%i, %j])
  }
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{its tile has 7 rows, but the registers of avx2 hold 6 of 16 columns}}
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [f32, f32, f32], rows = [%i], channel = %k, tile = [7, 16]}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{a tile's columns are a multiple of 16, up to 64}}
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [f32, f32, f32], rows = [%i], channel = %k, tile = [1, 80]}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{its depth_block must be a multiple of 16, up to 512}}
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [f32, f32, f32], rows = [%i], channel = %k, depth_block = 528}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{a block of 300 by 512 would overrun the scratch memory}}
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [f32, f32, f32], rows = [%i], channel = %k, tile = [6, 16], depth_block = 384, blocks = [2, 2]}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{a block of 200 by 1024 would overrun the scratch memory}}
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [f32, f32, f32], rows = [%i], channel = %k, tile = [6, 16], depth_block = 384, blocks = [3, 1]}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{600 rows cannot make 601 blocks}}
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [f32, f32, f32], rows = [%i], channel = %k, tile = [6, 16], depth_block = 384, blocks = [601, 1]}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{avx2 has no microkernel for [bf16, bf16, f32]}}
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [bf16, bf16, f32], rows = [%i], channel = %k}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{it needs a weight of f16 that only this product reads}}
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [f32, f16, f32], rows = [%i], channel = %k}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{only [%i] share a right operand}}
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [f32, f32, f32], rows = [%i, %j], channel = %k}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{winograd_4 needs a 3 x 3 window}}
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = winograd_4, types = [f32, f32, f32], rows = [%i], channel = %k}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{banded needs an image in memory}}
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = banded, types = [f32, f32, f32], rows = [%i], channel = %k}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{it is not what its kernel.contract reads}}
  %p = kernel.pack %w {layout = panels, shape = [1, 64, 400, 16], bytes = 3276800} : !kernel.packed<[800, 1024], f32>
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %p[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [f32, f32, f32], rows = [%i], channel = %k}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{it is not what its kernel.contract reads}}
  %p = kernel.pack %w {layout = terms, shape = [1, 64, 800, 16], bytes = 3276800} : !kernel.packed<[800, 1024], f32>
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %p[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [f32, f32, f32], rows = [%i], channel = %k}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[600, 800], f32>, %w: !ascend.tensor<[800, 1024], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[600, 1024], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[600, 800], f32>, %w: !exe.buffer<[800, 1024], f32>, %y: !exe.buffer<[600, 1024], f32>) {
  // expected-error @+1 {{it packs only an argument that is among the weights}}
  %p = kernel.pack %w {layout = panels, shape = [1, 64, 800, 16], bytes = 3276800} : !kernel.packed<[800, 1024], f32>
  kernel.contract (%i: 600, %j: 1024) over (%k: 800) {
    %y[%i, %j] = contract(%x[%i, %k], %p[%k, %j]) over [%k] column %j
  } {algorithm = direct, types = [f32, f32, f32], rows = [%i], channel = %k}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
// expected-error @+1 {{@k takes buffers of (f32[4, 32], f32[4, 32])}}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[8, 32], f32>) {
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = neg(%x[%i, %j])
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
// expected-error @+1 {{nothing stores to its argument 1}}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
// expected-error @+1 {{@k has no size M}}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  kernel.loops (%i: M, %j: 32) {
    %y[%i, %j] = neg(%x[%i, %j])
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{an index is too large}}
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = padded(%x[%i + 4611686018427387904*%j, %j], [0], f32(0.0))
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{too many to count}}
  kernel.loops (%i: 4, %j: 32) over (%k: 18446744073709551617) {
    %y[%i, %j] = reduce add(%x[%i, %j]) over [%k]
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  // expected-error @+1 {{kernel.loops: it has no results}}
  %r = kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = neg(%x[%i, %j])
  } : !exe.buffer<[4, 32], f32>
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = neg(%x[%i, %j])
  }
}
// expected-error @+1 {{@k has a form for these launches already}}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = neg(%x[%i, %j])
  }
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = neg(%x[%i, %j])
  }
}
// expected-error @+1 {{@k has a form for these launches already}}
kernel.reference @k {reason = "it is wished for"}

// -----

exe.kernel @k on host (%x: !ascend.tensor<[4, 32], f32>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[4, 32], f32>
  ascend.Yield(%y)
}
// expected-error @+1 {{@k is on the host, has effects, or gives sizes that depend on data}}
kernel.func @k for avx2 (%x: !exe.buffer<[4, 32], f32>, %y: !exe.buffer<[4, 32], f32>) {
  kernel.loops (%i: 4, %j: 32) {
    %y[%i, %j] = neg(%x[%i, %j])
  }
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[8, 32], f32>, %w: !ascend.tensor<[32, 32], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[8, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[8, 32], f32>, %w: !exe.buffer<[32, 32], f32>, %y: !exe.buffer<[8, 32], f32>) {
  %p = kernel.pack %w {layout = panels, shape = [1, 2, 32, 16], bytes = 4096} : !kernel.packed<[32, 32], f32>
  // expected-error @+1 {{needs the attribute algorithm}}
  kernel.contract (%i: 8, %j: 32) over (%k: 32) {
    %y[%i, %j] = contract(%x[%i, %k], %p[%k, %j]) over [%k] column %j
  } {types = [f32, f32, f32], rows = [%i], channel = %k}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[8, 32], f32>, %w: !ascend.tensor<[32, 32], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[8, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[8, 32], f32>, %w: !exe.buffer<[32, 32], f32>, %y: !exe.buffer<[8, 32], f32>) {
  %p = kernel.pack %w {layout = panels, shape = [1, 2, 32, 16], bytes = 4096} : !kernel.packed<[32, 32], f32>
  // expected-error @+1 {{banded needs an image in memory}}
  kernel.contract (%i: 8, %j: 32) over (%k: 32) {
    %y[%i, %j] = contract(%x[%i, %k], %p[%k, %j]) over [%k] column %j
  } {algorithm = banded, types = [f32, f32, f32], rows = [%i], channel = %k}
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[8, 32], f32>, %w: !ascend.tensor<[32, 32], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[8, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[8, 32], f32>, %w: !exe.buffer<[32, 32], f32>, %y: !exe.buffer<[8, 32], f32>) {
  kernel.loops (%i: 8, %j: 32) over (%k: 32, %g: 0) {
    // expected-error @+1 {{it needs at least one group}}
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j group %g
  }
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[8, 32], f32>, %w: !ascend.tensor<[32, 32], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[8, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[8, 32], f32>, %w: !exe.buffer<[32, 32], f32>, %y: !exe.buffer<[8, 32], f32>) {
  // expected-error @+1 {{only the factors of its product can use the group}}
  kernel.contract (%i: 8, %j: 32) over (%k: 16, %g: 2) {
    %t = contract(%x[%i, 16*%g + %k], %w[%k, %j]) over [%k] column %j group %g
    %y[%i, %j] = add(%t, %x[%i, %g])
  } {algorithm = direct, types = [f32, f32, f32], rows = [%i], channel = %k}
}

// -----

exe.kernel @k on vector (%x: !ascend.tensor<[32], i8>) {
  %y = ascend.Neg(%x) : !ascend.tensor<[32], i8>
  ascend.Yield(%y)
}
kernel.func @k for avx2 (%x: !exe.buffer<[32], i8>, %y: !exe.buffer<[32], i8>) {
  kernel.loops (%i: 32) {
    %t = %x[%i]
    // expected-error @+1 {{a table's value must be made of its key and constants alone}}
    %y[%i] = tabled(add(%t, %x[0]), %t)
  }
}

// -----

exe.kernel @k on cube (%x: !ascend.tensor<[60, 80], f32>, %w: !ascend.tensor<[80, 32], f32>) {
  %y = ascend.BatchMatMulV2(%x, %w) : !ascend.tensor<[60, 32], f32>
  ascend.Yield(%y)
}
kernel.func @k for avx2 {weights = [1]} (%x: !exe.buffer<[60, 80], f32>, %w: !exe.buffer<[80, 32], f32>, %y: !exe.buffer<[60, 32], f32>) {
  // expected-error @+1 {{sliding needs a last tap along the rows at stride 1}}
  kernel.contract (%i: 60, %j: 32) over (%k: 80) {
    %y[%i, %j] = contract(%x[%i, %k], %w[%k, %j]) over [%k] column %j
  } {algorithm = sliding, types = [f32, f32, f32], rows = [%i], channel = %k}
}
