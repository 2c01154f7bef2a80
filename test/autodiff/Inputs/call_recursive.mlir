// A function that calls itself to a run-time depth cannot be inlined away.
// EXPECT: 1.22405185 1.63328317
// EXPECT: 1.22405185 3.26656634

func.func private @f(%x: f64, %n: i32) -> f64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %done = arith.cmpi eq, %n, %c0 : i32
  %r = scf.if %done -> f64 {
    scf.yield %x : f64
  } else {
    %k = arith.subi %n, %c1 : i32
    %v = func.call @f(%x, %k) : (f64, i32) -> f64
    %s = math.sin %v : f64
    %m = arith.mulf %s, %x : f64
    scf.yield %m : f64
  }
  return %r : f64
}

func.func @main() {
  %x1 = arith.constant 1.3 : f64
  %n1 = arith.constant 4 : i32
  %seed1 = arith.constant 1.0 : f64
  %r1:2 = enzyme.autodiff @f(%x1, %n1, %seed1) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_active>]
  } : (f64, i32, f64) -> (f64, f64)
  vector.print %r1#0 : f64
  vector.print %r1#1 : f64

  %x2 = arith.constant 1.3 : f64
  %dx2 = arith.constant 2.0 : f64
  %n2 = arith.constant 4 : i32
  %r2:2 = enzyme.fwddiff @f(%x2, %dx2, %n2) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_dup>]
  } : (f64, f64, i32) -> (f64, f64)
  vector.print %r2#0 : f64
  vector.print %r2#1 : f64
  return
}
