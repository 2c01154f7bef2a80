// Active tensor arguments: the squared norm of a matrix product. Uses the newer attribute spelling.
// EXPECT: 1.69625 -0.05 0.425 -1.1375 1.675 -1.3625 2.7 0.835 -0.34 -1.19 0.685 1.455 -0.87

func.func private @f(%a: tensor<2x3xf64>, %b: tensor<3x2xf64>) -> f64 {
  %zero = arith.constant 0.0 : f64
  %empty = tensor.empty() : tensor<2x2xf64>
  %init = linalg.fill ins(%zero : f64) outs(%empty : tensor<2x2xf64>) -> tensor<2x2xf64>
  %c = linalg.matmul ins(%a, %b : tensor<2x3xf64>, tensor<3x2xf64>)
                     outs(%init : tensor<2x2xf64>) -> tensor<2x2xf64>
  %start = tensor.from_elements %zero : tensor<f64>
  %sum = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>],
                         iterator_types = ["reduction", "reduction"]}
      ins(%c : tensor<2x2xf64>) outs(%start : tensor<f64>) {
  ^bb0(%v: f64, %s: f64):
    %q = arith.mulf %v, %v : f64
    %t = arith.addf %s, %q : f64
    linalg.yield %t : f64
  } -> tensor<f64>
  %r = tensor.extract %sum[] : tensor<f64>
  return %r : f64
}

func.func private @print_tensor_2x3(%m: tensor<2x3xf64>) {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 3 {
      %v = tensor.extract %m[%i, %j] : tensor<2x3xf64>
      vector.print %v : f64
    }
  }
  return
}

func.func private @print_tensor_3x2(%m: tensor<3x2xf64>) {
  affine.for %i = 0 to 3 {
    affine.for %j = 0 to 2 {
      %v = tensor.extract %m[%i, %j] : tensor<3x2xf64>
      vector.print %v : f64
    }
  }
  return
}

func.func @main() {
  %a = arith.constant dense<[[0.1, 0.2, -0.3], [0.4, -0.5, 0.6]]> : tensor<2x3xf64>
  %b = arith.constant dense<[[1.0, 0.5], [-0.5, 0.25], [0.75, -1.0]]> : tensor<3x2xf64>
  %seed = arith.constant 1.0 : f64
  %r:3 = enzyme.autodiff @f(%a, %b, %seed) <{
    activity = [#enzyme.activity<enzyme_active>, #enzyme.activity<enzyme_active>],
    ret_activity = [#enzyme.activity<enzyme_active>]
  }> : (tensor<2x3xf64>, tensor<3x2xf64>, f64) -> (f64, tensor<2x3xf64>, tensor<3x2xf64>)
  vector.print %r#0 : f64
  call @print_tensor_2x3(%r#1) : (tensor<2x3xf64>) -> ()
  call @print_tensor_3x2(%r#2) : (tensor<3x2xf64>) -> ()
  return
}
