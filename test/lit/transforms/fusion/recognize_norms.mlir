// RUN: ge-opt %s --split-input-file -p ge-recognize-norms | filecheck %s
// RUN: sed 's/Square(%%centred)/Square(%%x)/' %s | ge-opt --split-input-file -p ge-recognize-norms | filecheck %s --check-prefix=OTHER

// CHECK: ascend.Graph
// CHECK-NEXT: %y = ascend.LayerNorm(%x, %gamma, %beta) {begin_norm_axis = 1, epsilon = 0.25}
// OTHER-NOT: ascend.LayerNorm
ascend.Graph (%x: !ascend.tensor<[N, 8], f32>, %gamma: !ascend.tensor<[8], f32>, %beta: !ascend.tensor<[8], f32>) {
  %last = ascend.Const {value = [-1]} : !ascend.tensor<[1], i64>
  %epsilon = ascend.Const {value = 0.25} : !ascend.tensor<[], f32>
  %mean = ascend.ReduceMean(%x, %last) {keep_dims = true} : !ascend.tensor<[N, 1], f32>
  %centred = ascend.Sub(%x, %mean) : !ascend.tensor<[N, 8], f32>
  %square = ascend.Square(%centred) : !ascend.tensor<[N, 8], f32>
  %variance = ascend.ReduceMean(%square, %last) {keep_dims = true} : !ascend.tensor<[N, 1], f32>
  %padded = ascend.Add(%variance, %epsilon) : !ascend.tensor<[N, 1], f32>
  %root = ascend.Sqrt(%padded) : !ascend.tensor<[N, 1], f32>
  %standard = ascend.RealDiv(%centred, %root) : !ascend.tensor<[N, 8], f32>
  %scaled = ascend.Mul(%standard, %gamma) : !ascend.tensor<[N, 8], f32>
  %y = ascend.Add(%scaled, %beta) : !ascend.tensor<[N, 8], f32>
  ascend.NetOutput(%y)
}

// -----

// Keras 3 takes the variance of the centred rows in one pass, and scales the root first.
// CHECK: ascend.Graph
// CHECK: %y = ascend.LayerNorm(%x, %gamma, %{{.*}}) {begin_norm_axis = 1, epsilon = 0.25}
ascend.Graph (%x: !ascend.tensor<[N, 8], f32>, %gamma: !ascend.tensor<[8], f32>) {
  %last = ascend.Const {value = [-1]} : !ascend.tensor<[1], i64>
  %epsilon = ascend.Const {value = 0.25} : !ascend.tensor<[], f32>
  %mean = ascend.ReduceMean(%x, %last) {keep_dims = true} : !ascend.tensor<[N, 1], f32>
  %centred = ascend.Sub(%x, %mean) : !ascend.tensor<[N, 8], f32>
  %square = ascend.Square(%centred) : !ascend.tensor<[N, 8], f32>
  %second = ascend.ReduceMean(%square, %last) {keep_dims = true} : !ascend.tensor<[N, 1], f32>
  %first = ascend.ReduceMean(%centred, %last) {keep_dims = true} : !ascend.tensor<[N, 1], f32>
  %squared = ascend.Square(%first) : !ascend.tensor<[N, 1], f32>
  %variance = ascend.Sub(%second, %squared) : !ascend.tensor<[N, 1], f32>
  %padded = ascend.Add(%variance, %epsilon) : !ascend.tensor<[N, 1], f32>
  %inverse = ascend.Rsqrt(%padded) : !ascend.tensor<[N, 1], f32>
  %scale = ascend.Mul(%inverse, %gamma) : !ascend.tensor<[N, 8], f32>
  %y = ascend.Mul(%centred, %scale) : !ascend.tensor<[N, 8], f32>
  ascend.NetOutput(%y)
}
