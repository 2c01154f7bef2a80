// Forward mode: iter_args start constant and end active, one is never read in the body, the output
// is dupnoneed, and storing a constant clears a stale tangent.
// EXPECT: 1.5 10.25
// EXPECT: -0.25 0 10.25 0

func.func private @f(%x: memref<4xf64>, %y: memref<4xf64>) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f64
  %r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %zero, %last = %zero) -> (f64, f64) {
    %j = arith.addi %i, %c1 : index
    %a = memref.load %x[%i] : memref<4xf64>
    %b = memref.load %x[%j] : memref<4xf64>
    %m = arith.mulf %a, %b : f64
    %t = arith.addf %s, %m : f64
    memref.store %t, %y[%i] : memref<4xf64>
    scf.yield %t, %m : f64, f64
  }
  memref.store %zero, %y[%c3] : memref<4xf64>
  return %r#1 : f64
}

func.func private @print_4(%m: memref<4xf64>) {
  affine.for %i = 0 to 4 {
    %v = affine.load %m[%i] : memref<4xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @x : memref<4xf64> = dense<[0.5, -1.25, 2.0, 0.75]>
memref.global "private" @dx : memref<4xf64> = dense<[1.0, 2.0, 3.0, 4.0]>
memref.global "private" @y : memref<4xf64> = dense<[9.0, 9.0, 9.0, 9.0]>
memref.global "private" @dy : memref<4xf64> = dense<[9.0, 9.0, 9.0, 9.0]>

func.func @main() {
  %x = memref.get_global @x : memref<4xf64>
  %dx = memref.get_global @dx : memref<4xf64>
  %y = memref.get_global @y : memref<4xf64>
  %dy = memref.get_global @dy : memref<4xf64>
  %r:2 = enzyme.fwddiff @f(%x, %dx, %y, %dy) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dupnoneed>],
    ret_activity = [#enzyme<activity enzyme_dup>]
  } : (memref<4xf64>, memref<4xf64>, memref<4xf64>, memref<4xf64>) -> (f64, f64)
  vector.print %r#0 : f64
  vector.print %r#1 : f64
  call @print_4(%dy) : (memref<4xf64>) -> ()
  return
}
