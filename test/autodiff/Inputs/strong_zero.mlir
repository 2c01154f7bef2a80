// With strong_zero a zero adjoint stays zero when it meets an infinite partial derivative: the
// discarded log(0) does not turn the gradient into NaN.
// EXPECT: 3

func.func private @f(%x: f64) -> f64 {
  %zero = arith.constant 0.0 : f64
  %three = arith.constant 3.0 : f64
  %l = math.log %x : f64
  %a = arith.mulf %x, %l : f64
  %b = arith.mulf %x, %three : f64
  %positive = arith.cmpf ogt, %x, %zero : f64
  %r = arith.select %positive, %a, %b : f64
  return %r : f64
}

func.func @main() {
  %x = arith.constant 0.0 : f64
  %seed = arith.constant 1.0 : f64
  %r = enzyme.autodiff @f(%x, %seed) {
    activity = [#enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>], strong_zero = true
  } : (f64, f64) -> f64
  vector.print %r : f64
  return
}
