// Two iter_args trade places each iteration, and another is yielded a value defined outside the
// loop.
// EXPECT: 1097.5 188.5

func.func private @f(%x: f64, %y: f64) -> (f64, f64, f64, f64) {
  %r:4 = affine.for %i = 0 to 3 iter_args(%a = %x, %b = %y, %s = %x, %c = %y)
      -> (f64, f64, f64, f64) {
    %m = arith.mulf %s, %a : f64
    %t = arith.addf %m, %c : f64
    affine.yield %b, %a, %t, %x : f64, f64, f64, f64
  }
  return %r#0, %r#1, %r#2, %r#3 : f64, f64, f64, f64
}

func.func @main() {
  %x = arith.constant 1.5 : f64
  %y = arith.constant -0.5 : f64
  %seed_a = arith.constant 1.0 : f64
  %seed_b = arith.constant 10.0 : f64
  %seed_c = arith.constant 100.0 : f64
  %seed_d = arith.constant 1000.0 : f64
  %r:2 = enzyme.autodiff @f(%x, %y, %seed_a, %seed_b, %seed_c, %seed_d) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>, #enzyme<activity enzyme_activenoneed>, #enzyme<activity enzyme_activenoneed>, #enzyme<activity enzyme_activenoneed>]
  } : (f64, f64, f64, f64, f64, f64) -> (f64, f64)
  vector.print %r#0 : f64
  vector.print %r#1 : f64
  return
}
