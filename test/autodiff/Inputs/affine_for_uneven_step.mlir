// From 1 to 8 in steps of 3 is three iterations: the trip count rounds up.
// EXPECT: 0 0.42 0 0 1.68 0 0 0.36

func.func private @f(%x: memref<8xf64>) -> f64 {
  %one = arith.constant 1.0 : f64
  %r = affine.for %i = 1 to 8 step 3 iter_args(%p = %one) -> f64 {
    %v = affine.load %x[%i] : memref<8xf64>
    %m = arith.mulf %p, %v : f64
    affine.yield %m : f64
  }
  return %r : f64
}

func.func private @print_8(%m: memref<8xf64>) {
  affine.for %i = 0 to 8 {
    %v = affine.load %m[%i] : memref<8xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @x : memref<8xf64> = dense<[0.6, 1.2, -0.8, 1.5, 0.3, -1.1, 0.9, 1.4]>
memref.global "private" @dx : memref<8xf64> = dense<[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]>

func.func @main() {
  %x = memref.get_global @x : memref<8xf64>
  %dx = memref.get_global @dx : memref<8xf64>
  %seed = arith.constant 1.0 : f64
  enzyme.autodiff @f(%x, %dx, %seed) {
    activity = [#enzyme<activity enzyme_dup>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (memref<8xf64>, memref<8xf64>, f64) -> ()
  call @print_8(%dx) : (memref<8xf64>) -> ()
  return
}
