// Vector mode: with width 2 each scalar tangent, seed and gradient is a tensor<2xf64>, while primal
// values stay scalar.
// EXPECT: 0.719138308 -0.479425539 3.94912153
// EXPECT: -0.479425539 0.958851077 1.31637384 -2.63274769

func.func private @f(%x: f64, %y: f64) -> f64 {
  %a = math.absf %x : f64
  %s = math.sin %y : f64
  %m = arith.mulf %a, %s : f64
  return %m : f64
}

func.func private @print_lanes(%t: tensor<2xf64>) {
  affine.for %i = 0 to 2 {
    %v = tensor.extract %t[%i] : tensor<2xf64>
    vector.print %v : f64
  }
  return
}

func.func @main() {
  %x = arith.constant -1.5 : f64
  %y = arith.constant 0.5 : f64
  %dx = arith.constant dense<[1.0, 0.0]> : tensor<2xf64>
  %dy = arith.constant dense<[0.0, 3.0]> : tensor<2xf64>
  %t:2 = enzyme.fwddiff @f(%x, %dx, %y, %dy) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>],
    ret_activity = [#enzyme<activity enzyme_dup>], width = 2 : i64
  } : (f64, tensor<2xf64>, f64, tensor<2xf64>) -> (f64, tensor<2xf64>)
  vector.print %t#0 : f64
  call @print_lanes(%t#1) : (tensor<2xf64>) -> ()

  %seed = arith.constant dense<[1.0, -2.0]> : tensor<2xf64>
  %g:2 = enzyme.autodiff @f(%x, %y, %seed) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>], width = 2 : i64
  } : (f64, f64, tensor<2xf64>) -> (tensor<2xf64>, tensor<2xf64>)
  call @print_lanes(%g#0) : (tensor<2xf64>) -> ()
  call @print_lanes(%g#1) : (tensor<2xf64>) -> ()
  return
}
