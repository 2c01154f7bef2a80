// The caller does not need the final contents of a buffer, but the function reads back what it
// stored there, so the stores cannot simply be dropped.
// EXPECT: 1.84375 -0.25 11.9375 9.109375
// EXPECT: 0 0 0 0

func.func private @f(%x: memref<4xf64>, %t: memref<4xf64>) -> f64 {
  %zero = arith.constant 0.0 : f64
  affine.for %i = 0 to 4 {
    %v = affine.load %x[%i] : memref<4xf64>
    %q = arith.mulf %v, %v : f64
    affine.store %q, %t[%i] : memref<4xf64>
  }
  %r = affine.for %i = 0 to 4 iter_args(%s = %zero) -> f64 {
    %a = affine.load %t[%i] : memref<4xf64>
    %b = affine.load %t[3 - %i] : memref<4xf64>
    %v = affine.load %x[%i] : memref<4xf64>
    %m = arith.mulf %a, %b : f64
    %n = arith.mulf %m, %v : f64
    %u = arith.addf %s, %n : f64
    affine.yield %u : f64
  }
  return %r : f64
}

func.func private @print_4(%m: memref<4xf64>) {
  affine.for %i = 0 to 4 {
    %v = affine.load %m[%i] : memref<4xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @x : memref<4xf64> = dense<[0.5, -1.25, 2.0, 0.75]>
memref.global "private" @dx : memref<4xf64> = dense<[1.0, 1.0, 1.0, 1.0]>
memref.global "private" @t : memref<4xf64> = dense<[9.0, 9.0, 9.0, 9.0]>
memref.global "private" @dt : memref<4xf64> = dense<[0.0, 0.0, 0.0, 5.0]>

func.func @main() {
  %x = memref.get_global @x : memref<4xf64>
  %dx = memref.get_global @dx : memref<4xf64>
  %t = memref.get_global @t : memref<4xf64>
  %dt = memref.get_global @dt : memref<4xf64>
  %seed = arith.constant 1.0 : f64
  enzyme.autodiff @f(%x, %dx, %t, %dt, %seed) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dupnoneed>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (memref<4xf64>, memref<4xf64>, memref<4xf64>, memref<4xf64>, f64) -> ()
  call @print_4(%dx) : (memref<4xf64>) -> ()
  call @print_4(%dt) : (memref<4xf64>) -> ()
  return
}
