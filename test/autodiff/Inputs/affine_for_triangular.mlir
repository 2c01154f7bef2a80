// The inner trip count depends on the outer induction variable, so the saved values do not form a
// rectangle.
// EXPECT: -4.625 2.25 -1.09375 -1.25

func.func private @f(%x: memref<4xf64>) -> f64 {
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
  %r = affine.for %i = 0 to 4 iter_args(%s = %zero) -> f64 {
    %q = affine.for %j = 0 to affine_map<(d0) -> (d0 + 1)>(%i) iter_args(%p = %one) -> f64 {
      %v = affine.load %x[%j] : memref<4xf64>
      %m = arith.mulf %p, %v : f64
      affine.yield %m : f64
    }
    %a = arith.addf %s, %q : f64
    affine.yield %a : f64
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
memref.global "private" @dx : memref<4xf64> = dense<[0.0, 0.0, 0.0, 0.0]>

func.func @main() {
  %x = memref.get_global @x : memref<4xf64>
  %dx = memref.get_global @dx : memref<4xf64>
  %seed = arith.constant 1.0 : f64
  enzyme.autodiff @f(%x, %dx, %seed) {
    activity = [#enzyme<activity enzyme_dup>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (memref<4xf64>, memref<4xf64>, f64) -> ()
  call @print_4(%dx) : (memref<4xf64>) -> ()
  return
}
