// One value is yielded in two positions: both adjoints must reach it.
// EXPECT: 5.30560617 7.15745877

func.func private @f(%x: f64, %y: f64) -> (f64, f64) {
  %r:2 = affine.for %i = 0 to 3 iter_args(%a = %x, %b = %y) -> (f64, f64) {
    %s = math.sin %b : f64
    %m = arith.mulf %a, %s : f64
    affine.yield %m, %m : f64, f64
  }
  return %r#0, %r#1 : f64, f64
}

func.func @main() {
  %x = arith.constant 1.7 : f64
  %y = arith.constant 0.9 : f64
  %seed_a = arith.constant 1.0 : f64
  %seed_b = arith.constant 3.0 : f64
  %r:2 = enzyme.autodiff @f(%x, %y, %seed_a, %seed_b) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>, #enzyme<activity enzyme_activenoneed>]
  } : (f64, f64, f64, f64) -> (f64, f64)
  vector.print %r#0 : f64
  vector.print %r#1 : f64
  return
}
