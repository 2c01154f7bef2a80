// Enzyme's conventions at kinks: abs has slope 1 at 0, sqrt has slope 0 at 0, a tied maximum picks
// its first operand, and pow(0, 2) has zero slope in both operands.
// EXPECT: 1 0 1 0 0 0

func.func private @f(%a: f64, %b: f64, %c: f64, %d: f64, %e: f64, %g: f64) -> f64 {
  %abs = math.absf %a : f64
  %root = math.sqrt %b : f64
  %max = arith.maximumf %c, %d : f64
  %pow = math.powf %e, %g : f64
  %s = arith.addf %abs, %root : f64
  %t = arith.addf %max, %pow : f64
  %r = arith.addf %s, %t : f64
  return %r : f64
}

func.func @main() {
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
  %two = arith.constant 2.0 : f64
  %r:6 = enzyme.autodiff @f(%zero, %zero, %two, %two, %zero, %two, %one) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>,
                #enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>,
                #enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (f64, f64, f64, f64, f64, f64, f64) -> (f64, f64, f64, f64, f64, f64)
  vector.print %r#0 : f64
  vector.print %r#1 : f64
  vector.print %r#2 : f64
  vector.print %r#3 : f64
  vector.print %r#4 : f64
  vector.print %r#5 : f64
  return
}
