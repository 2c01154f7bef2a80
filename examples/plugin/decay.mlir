// Prints 32, the slope of rate^4 at 2.
func.func @decay(%rate: f64) -> f64 {
  %four = arith.constant 4 : index
  %one = arith.constant 1.0 : f64
  %left = "steps.repeat"(%four, %one) ({
  ^bb0(%step: index, %amount: f64):
    %less = arith.mulf %amount, %rate : f64
    "steps.next"(%less) : (f64) -> ()
  }) : (index, f64) -> f64
  return %left : f64
}

func.func @main() {
  %one = arith.constant 1.0 : f64
  %two = arith.constant 2.0 : f64
  %slope = enzyme.autodiff @decay(%two, %one) {
    activity = [#enzyme.activity<enzyme_active>],
    ret_activity = [#enzyme.activity<enzyme_activenoneed>]
  } : (f64, f64) -> f64
  vector.print %slope : f64
  return
}
