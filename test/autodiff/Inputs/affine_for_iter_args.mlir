// A nonlinear recurrence in an iter_arg that also reads the induction variable.
// EXPECT: 5.22328743 -1.65506605 0.0237576314

func.func private @f(%x: f64, %y: f64) -> f64 {
  %r = affine.for %i = 0 to 7 iter_args(%p = %y) -> f64 {
    %n = arith.index_cast %i : index to i64
    %t = arith.sitofp %n : i64 to f64
    %s = math.sin %p : f64
    %m = arith.mulf %s, %x : f64
    %a = arith.addf %m, %t : f64
    affine.yield %a : f64
  }
  return %r : f64
}

func.func @main() {
  %x = arith.constant 0.8 : f64
  %y = arith.constant 0.3 : f64
  %seed = arith.constant 2.0 : f64
  %r:3 = enzyme.autodiff @f(%x, %y, %seed) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_active>]
  } : (f64, f64, f64) -> (f64, f64, f64)
  vector.print %r#0 : f64
  vector.print %r#1 : f64
  vector.print %r#2 : f64
  return
}
