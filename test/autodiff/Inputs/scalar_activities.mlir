// Operand and result order for every scalar activity: seeds follow the arguments, primal results
// precede gradients. Uses the newer attribute spelling.
// EXPECT: 6 0.5 -45 70
// EXPECT: 6 2
// EXPECT: 0.5 -3
// EXPECT: 6 230 0.5 42.5
// EXPECT: 2 0.5

func.func private @f(%x: f64, %y: f64) -> (f64, f64) {
  %p = arith.mulf %x, %y : f64
  %d = arith.subf %x, %y : f64
  %n = arith.negf %d : f64
  %q = arith.divf %n, %x : f64
  return %p, %q : f64, f64
}

func.func @main() {
  %x1 = arith.constant 2.0 : f64
  %y1 = arith.constant 3.0 : f64
  %seed1_a = arith.constant 10.0 : f64
  %seed1_b = arith.constant 100.0 : f64
  %r1:4 = enzyme.autodiff @f(%x1, %y1, %seed1_a, %seed1_b) <{
    activity = [#enzyme.activity<enzyme_active>, #enzyme.activity<enzyme_active>],
    ret_activity = [#enzyme.activity<enzyme_active>, #enzyme.activity<enzyme_active>]
  }> : (f64, f64, f64, f64) -> (f64, f64, f64, f64)
  vector.print %r1#0 : f64
  vector.print %r1#1 : f64
  vector.print %r1#2 : f64
  vector.print %r1#3 : f64

  %x2 = arith.constant 2.0 : f64
  %y2 = arith.constant 3.0 : f64
  %seed2_b = arith.constant 4.0 : f64
  %r2:2 = enzyme.autodiff @f(%x2, %y2, %seed2_b) <{
    activity = [#enzyme.activity<enzyme_const>, #enzyme.activity<enzyme_active>],
    ret_activity = [#enzyme.activity<enzyme_const>, #enzyme.activity<enzyme_activenoneed>]
  }> : (f64, f64, f64) -> (f64, f64)
  vector.print %r2#0 : f64
  vector.print %r2#1 : f64

  %x3 = arith.constant 2.0 : f64
  %y3 = arith.constant 3.0 : f64
  %seed3_b = arith.constant 4.0 : f64
  %r3:2 = enzyme.autodiff @f(%x3, %y3, %seed3_b) <{
    activity = [#enzyme.activity<enzyme_active>, #enzyme.activity<enzyme_const>],
    ret_activity = [#enzyme.activity<enzyme_constnoneed>, #enzyme.activity<enzyme_active>]
  }> : (f64, f64, f64) -> (f64, f64)
  vector.print %r3#0 : f64
  vector.print %r3#1 : f64

  %x4 = arith.constant 2.0 : f64
  %dx4 = arith.constant 10.0 : f64
  %y4 = arith.constant 3.0 : f64
  %dy4 = arith.constant 100.0 : f64
  %r4:4 = enzyme.fwddiff @f(%x4, %dx4, %y4, %dy4) <{
    activity = [#enzyme.activity<enzyme_dup>, #enzyme.activity<enzyme_dup>],
    ret_activity = [#enzyme.activity<enzyme_dup>, #enzyme.activity<enzyme_dup>]
  }> : (f64, f64, f64, f64) -> (f64, f64, f64, f64)
  vector.print %r4#0 : f64
  vector.print %r4#1 : f64
  vector.print %r4#2 : f64
  vector.print %r4#3 : f64

  %x5 = arith.constant 2.0 : f64
  %y5 = arith.constant 3.0 : f64
  %dy5 = arith.constant 1.0 : f64
  %r5:2 = enzyme.fwddiff @f(%x5, %y5, %dy5) <{
    activity = [#enzyme.activity<enzyme_const>, #enzyme.activity<enzyme_dup>],
    ret_activity = [#enzyme.activity<enzyme_dupnoneed>, #enzyme.activity<enzyme_const>]
  }> : (f64, f64, f64) -> (f64, f64)
  vector.print %r5#0 : f64
  vector.print %r5#1 : f64
  return
}
