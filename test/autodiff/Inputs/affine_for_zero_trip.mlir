// A loop that does not run passes its adjoint to the init value, whether the upper bound equals the
// lower one or lies below it.
// EXPECT: 0.897667571
// EXPECT: 3
// EXPECT: 3

func.func private @f(%x: f64, %n: index) -> f64 {
  %r = affine.for %i = 3 to %n iter_args(%p = %x) -> f64 {
    %s = math.sin %p : f64
    affine.yield %s : f64
  }
  %m = arith.mulf %r, %x : f64
  return %m : f64
}

func.func @main() {
  %x1 = arith.constant 1.5 : f64
  %n1 = arith.constant 5 : index
  %seed1 = arith.constant 1.0 : f64
  %r1 = enzyme.autodiff @f(%x1, %n1, %seed1) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (f64, index, f64) -> f64
  vector.print %r1 : f64

  %x2 = arith.constant 1.5 : f64
  %n2 = arith.constant 3 : index
  %seed2 = arith.constant 1.0 : f64
  %r2 = enzyme.autodiff @f(%x2, %n2, %seed2) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (f64, index, f64) -> f64
  vector.print %r2 : f64

  %x3 = arith.constant 1.5 : f64
  %n3 = arith.constant 0 : index
  %seed3 = arith.constant 1.0 : f64
  %r3 = enzyme.autodiff @f(%x3, %n3, %seed3) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (f64, index, f64) -> f64
  vector.print %r3 : f64
  return
}
