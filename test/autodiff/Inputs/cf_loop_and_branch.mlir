// An unstructured loop with a data-dependent diamond inside; values travel in block arguments.
// EXPECT: 0.999601415 -0.0352543575

func.func private @f(%x: f64) -> f64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c5 = arith.constant 5 : i32
  %one = arith.constant 1.0 : f64
  cf.br ^head(%c0, %x : i32, f64)
^head(%i: i32, %p: f64):
  %more = arith.cmpi slt, %i, %c5 : i32
  cf.cond_br %more, ^body, ^exit
^body:
  %next = arith.addi %i, %c1 : i32
  %big = arith.cmpf ogt, %p, %one : f64
  cf.cond_br %big, ^shrink, ^grow
^shrink:
  %s = math.sin %p : f64
  cf.br ^head(%next, %s : i32, f64)
^grow:
  %m = arith.mulf %p, %x : f64
  %a = arith.addf %m, %p : f64
  cf.br ^head(%next, %a : i32, f64)
^exit:
  return %p : f64
}

func.func @main() {
  %x = arith.constant 0.6 : f64
  %seed = arith.constant 1.0 : f64
  %r:2 = enzyme.autodiff @f(%x, %seed) {
    activity = [#enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_active>]
  } : (f64, f64) -> (f64, f64)
  vector.print %r#0 : f64
  vector.print %r#1 : f64
  return
}
