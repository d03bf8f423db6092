// RUN: ge-opt %s -p 'ge-fold-constants{max_elements=8}' | filecheck %s

ascend.Graph () {
  %a = ascend.Const {value = [1.0, 2.0]} : !ascend.tensor<[2], f32>
  %shape = ascend.Const {value = [100, 2]} : !ascend.tensor<[2], i64>
  // CHECK: %sum = ascend.Const {value = [2.0, 4.0]}
  %sum = ascend.Add(%a, %a) : !ascend.tensor<[2], f32>
  // This one would outgrow the limit.
  // CHECK-NEXT: ascend.BroadcastTo(%sum, %shape)
  %big = ascend.BroadcastTo(%sum, %shape) : !ascend.tensor<[100, 2], f32>
  ascend.NetOutput(%big)
}
