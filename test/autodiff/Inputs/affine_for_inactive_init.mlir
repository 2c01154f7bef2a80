// The first iter_arg starts from a constant and becomes active; the second starts active. Each init
// must get its own adjoint.
// EXPECT: 136.804581

func.func private @f(%x: f64) -> f64 {
  %zero = arith.constant 0.0 : f64
  %r:2 = affine.for %i = 0 to 4 iter_args(%s = %zero, %p = %x) -> (f64, f64) {
    %a = arith.addf %s, %p : f64
    %m = arith.mulf %p, %x : f64
    affine.yield %a, %m : f64, f64
  }
  %out = arith.mulf %r#0, %r#1 : f64
  return %out : f64
}

func.func @main() {
  %x = arith.constant 1.25 : f64
  %seed = arith.constant 1.0 : f64
  %r = enzyme.autodiff @f(%x, %seed) {
    activity = [#enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (f64, f64) -> f64
  vector.print %r : f64
  return
}
