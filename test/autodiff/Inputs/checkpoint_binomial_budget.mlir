// Binomial checkpointing with a budget of 5 and run-time trip counts of 17, 2 and 0.
// EXPECT: 0.572672897 3.88384742
// EXPECT: 0.829490594 1.68475545
// EXPECT: 1.05 1

func.func private @f(%x: f64, %n: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%p = %x) -> f64 {
    %s = math.sin %p : f64
    %m = arith.mulf %s, %x : f64
    scf.yield %m : f64
  } {enzyme.enable_checkpointing = true, enzyme.binomial_checkpointing,
     enzyme.checkpoint_period = 5 : i64}
  return %r : f64
}

func.func @main() {
  %x1 = arith.constant 1.05 : f64
  %n1 = arith.constant 17 : index
  %seed1 = arith.constant 1.0 : f64
  %r1:2 = enzyme.autodiff @f(%x1, %n1, %seed1) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_active>]
  } : (f64, index, f64) -> (f64, f64)
  vector.print %r1#0 : f64
  vector.print %r1#1 : f64

  %x2 = arith.constant 1.05 : f64
  %n2 = arith.constant 2 : index
  %seed2 = arith.constant 1.0 : f64
  %r2:2 = enzyme.autodiff @f(%x2, %n2, %seed2) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_active>]
  } : (f64, index, f64) -> (f64, f64)
  vector.print %r2#0 : f64
  vector.print %r2#1 : f64

  %x3 = arith.constant 1.05 : f64
  %n3 = arith.constant 0 : index
  %seed3 = arith.constant 1.0 : f64
  %r3:2 = enzyme.autodiff @f(%x3, %n3, %seed3) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_active>]
  } : (f64, index, f64) -> (f64, f64)
  vector.print %r3#0 : f64
  vector.print %r3#1 : f64
  return
}
