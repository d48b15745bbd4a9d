// A later turn of the loop copies between buffers that an earlier turn has freed.
// stock: wrong
// stock: crashes
// stock: hangs
// stock: refuses DATA_LOSS
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: compiler/backends/iree/command_buffers.py
func.func @main(%x: tensor<20xf32>, %y: tensor<5xf32>) -> (tensor<20xf32>, tensor<5xf32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r:3 = stablehlo.while(%i = %zero, %a = %x, %b = %y) : tensor<i32>, tensor<20xf32>, tensor<5xf32>
  cond {
    %n = stablehlo.constant dense<50> : tensor<i32>
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %head = stablehlo.slice %a [0:5] : (tensor<20xf32>) -> tensor<5xf32>
    %tail = stablehlo.slice %a [5:20] : (tensor<20xf32>) -> tensor<15xf32>
    %h = stablehlo.optimization_barrier %head : tensor<5xf32>
    %t = stablehlo.optimization_barrier %tail : tensor<15xf32>
    %joined = stablehlo.concatenate %t, %b, dim = 0 : (tensor<15xf32>, tensor<5xf32>) -> tensor<20xf32>
    %j = stablehlo.optimization_barrier %joined : tensor<20xf32>
    %sum = stablehlo.add %h, %b : tensor<5xf32>
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %j, %sum : tensor<i32>, tensor<20xf32>, tensor<5xf32>
  }
  return %r#1, %r#2 : tensor<20xf32>, tensor<5xf32>
}
