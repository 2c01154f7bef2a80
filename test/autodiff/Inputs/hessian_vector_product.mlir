// Forward over reverse: the tangent of a gradient taken through a loop and a select.
// EXPECT: -0.0147609182 0.436126648 1.37963435 0.470620515

func.func private @f(%x: f64, %y: f64) -> f64 {
  %one = arith.constant 1.0 : f64
  %r = affine.for %i = 0 to 3 iter_args(%p = %x) -> f64 {
    %s = math.sin %p : f64
    %a = arith.mulf %s, %y : f64
    %m = arith.mulf %p, %x : f64
    %b = arith.addf %m, %y : f64
    %big = arith.cmpf ogt, %p, %one : f64
    %n = arith.select %big, %a, %b : f64
    affine.yield %n : f64
  }
  return %r : f64
}

func.func private @gradient(%x: f64, %y: f64) -> (f64, f64) {
  %seed = arith.constant 1.0 : f64
  %g:2 = enzyme.autodiff @f(%x, %y, %seed) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (f64, f64, f64) -> (f64, f64)
  return %g#0, %g#1 : f64, f64
}

func.func @main() {
  %x = arith.constant 0.7 : f64
  %y = arith.constant 1.1 : f64
  %vx = arith.constant 1.0 : f64
  %vy = arith.constant -2.0 : f64
  %r:4 = enzyme.fwddiff @gradient(%x, %vx, %y, %vy) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>],
    ret_activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>]
  } : (f64, f64, f64, f64) -> (f64, f64, f64, f64)
  vector.print %r#0 : f64
  vector.print %r#1 : f64
  vector.print %r#2 : f64
  vector.print %r#3 : f64
  return
}
