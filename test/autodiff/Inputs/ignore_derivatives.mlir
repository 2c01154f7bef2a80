// enzyme.ignore_derivatives passes its value on and stops the derivative, in both modes.
// EXPECT: 0.824360635 1.64872127
// EXPECT: 0.824360635 3.29744254

func.func private @f(%x: f64) -> f64 {
  %e = math.exp %x : f64
  %frozen = enzyme.ignore_derivatives %e : f64 -> f64
  %r = arith.mulf %x, %frozen : f64
  return %r : f64
}

func.func @main() {
  %x1 = arith.constant 0.5 : f64
  %seed1 = arith.constant 1.0 : f64
  %r1:2 = enzyme.autodiff @f(%x1, %seed1) {
    activity = [#enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_active>]
  } : (f64, f64) -> (f64, f64)
  vector.print %r1#0 : f64
  vector.print %r1#1 : f64

  %x2 = arith.constant 0.5 : f64
  %dx2 = arith.constant 2.0 : f64
  %r2:2 = enzyme.fwddiff @f(%x2, %dx2) {
    activity = [#enzyme<activity enzyme_dup>],
    ret_activity = [#enzyme<activity enzyme_dup>]
  } : (f64, f64) -> (f64, f64)
  vector.print %r2#0 : f64
  vector.print %r2#1 : f64
  return
}
