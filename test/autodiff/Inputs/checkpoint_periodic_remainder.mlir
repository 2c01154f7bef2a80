// Periodic checkpointing where the segments do not divide the trip count: 11 iterations in 3
// segments, then 7 with the default square-root split.
// EXPECT: 1.22884965 2.8670792

func.func private @f(%x: f64) -> f64 {
  %q = affine.for %i = 0 to 11 iter_args(%p = %x) -> f64 {
    %n = arith.index_cast %i : index to i64
    %t = arith.sitofp %n : i64 to f64
    %u = arith.addf %p, %t : f64
    %s = math.sin %u : f64
    %m = arith.mulf %s, %x : f64
    %a = arith.addf %p, %m : f64
    affine.yield %a : f64
  } {enzyme.enable_checkpointing = true, enzyme.checkpoint_period = 3 : i64}
  %r = affine.for %i = 0 to 7 iter_args(%p = %q) -> f64 {
    %c = math.cos %p : f64
    %m = arith.mulf %c, %x : f64
    %a = arith.addf %p, %m : f64
    affine.yield %a : f64
  } {enzyme.enable_checkpointing = true}
  return %r : f64
}

func.func @main() {
  %x = arith.constant 0.2 : f64
  %seed = arith.constant 1.0 : f64
  %r:2 = enzyme.autodiff @f(%x, %seed) {
    activity = [#enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_active>]
  } : (f64, f64) -> (f64, f64)
  vector.print %r#0 : f64
  vector.print %r#1 : f64
  return
}
