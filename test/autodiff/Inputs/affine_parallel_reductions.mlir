// Sum, product and maximum reductions of one affine.parallel.
// EXPECT: 6.375 -0.9375 2
// EXPECT: -17.75 5 99.3125 -11

func.func private @f(%x: memref<4xf64>) -> (f64, f64, f64) {
  %r:3 = affine.parallel (%i) = (0) to (4) reduce ("addf", "mulf", "maximumf") -> (f64, f64, f64) {
    %v = affine.load %x[%i] : memref<4xf64>
    %q = arith.mulf %v, %v : f64
    affine.yield %q, %v, %v : f64, f64, f64
  }
  return %r#0, %r#1, %r#2 : f64, f64, f64
}

func.func private @print_4(%m: memref<4xf64>) {
  affine.for %i = 0 to 4 {
    %v = affine.load %m[%i] : memref<4xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @x : memref<4xf64> = dense<[0.5, -1.25, 2.0, 0.75]>
memref.global "private" @dx : memref<4xf64> = dense<[0.0, 0.0, 0.0, 0.0]>

func.func @main() {
  %x = memref.get_global @x : memref<4xf64>
  %dx = memref.get_global @dx : memref<4xf64>
  %seed_a = arith.constant 1.0 : f64
  %seed_b = arith.constant 10.0 : f64
  %seed_c = arith.constant 100.0 : f64
  %r:3 = enzyme.autodiff @f(%x, %dx, %seed_a, %seed_b, %seed_c) {
    activity = [#enzyme<activity enzyme_dup>],
    ret_activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>]
  } : (memref<4xf64>, memref<4xf64>, f64, f64, f64) -> (f64, f64, f64)
  vector.print %r#0 : f64
  vector.print %r#1 : f64
  vector.print %r#2 : f64
  call @print_4(%dx) : (memref<4xf64>) -> ()
  return
}
