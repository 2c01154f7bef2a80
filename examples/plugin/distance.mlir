func.func @distance(%x: f64, %y: f64) -> f64 {
  %d = shapes.hypot %x by %y : f64
  return %d : f64
}

func.func @main() {
  %three = arith.constant 3.0 : f64
  %four = arith.constant 4.0 : f64
  %d = call @distance(%three, %four) : (f64, f64) -> f64
  vector.print %d : f64
  return
}
