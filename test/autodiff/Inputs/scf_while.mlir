// The trip count depends on the active value; the second call never enters the body.
// EXPECT: 21.6488404 109.461421
// EXPECT: 25 1

func.func private @f(%x: f64) -> f64 {
  %limit = arith.constant 20.0 : f64
  %r = scf.while (%p = %x) : (f64) -> f64 {
    %go = arith.cmpf olt, %p, %limit : f64
    scf.condition(%go) %p : f64
  } do {
  ^body(%p: f64):
    %m = arith.mulf %p, %x : f64
    %s = math.sin %p : f64
    %n = arith.addf %m, %s : f64
    scf.yield %n : f64
  }
  return %r : f64
}

func.func @main() {
  %x1 = arith.constant 1.6 : f64
  %seed1 = arith.constant 1.0 : f64
  %r1:2 = enzyme.autodiff @f(%x1, %seed1) {
    activity = [#enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_active>]
  } : (f64, f64) -> (f64, f64)
  vector.print %r1#0 : f64
  vector.print %r1#1 : f64

  %x2 = arith.constant 25.0 : f64
  %seed2 = arith.constant 1.0 : f64
  %r2:2 = enzyme.autodiff @f(%x2, %seed2) {
    activity = [#enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_active>]
  } : (f64, f64) -> (f64, f64)
  vector.print %r2#0 : f64
  vector.print %r2#1 : f64
  return
}
