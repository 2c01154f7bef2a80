// A sliding window clipped at both ends by max and min bounds.
// EXPECT: -0.52 -1.2 5.66 -14.61 -13.92 8.8
// EXPECT: 1.17 -0.819 -0.364 -0.308 -0.704 -1.76
// EXPECT: 0 0 0 0 0 0

func.func private @f(%x: memref<6xf64>, %y: memref<6xf64>) {
  %one = arith.constant 1.0 : f64
  affine.for %i = 0 to 6 {
    %w = affine.for %j = max affine_map<(d0) -> (0, d0 - 1)>(%i)
        to min affine_map<(d0) -> (6, d0 + 2)>(%i) iter_args(%p = %one) -> f64 {
      %v = affine.load %x[%j] : memref<6xf64>
      %m = arith.mulf %p, %v : f64
      affine.yield %m : f64
    }
    affine.store %w, %y[%i] : memref<6xf64>
  }
  return
}

func.func private @print_6(%m: memref<6xf64>) {
  affine.for %i = 0 to 6 {
    %v = affine.load %m[%i] : memref<6xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @x : memref<6xf64> = dense<[0.9, 1.3, -0.7, 0.4, 1.1, -1.6]>
memref.global "private" @dx : memref<6xf64> = dense<[0.0, 0.0, 0.0, 0.0, 0.0, 0.0]>
memref.global "private" @y : memref<6xf64> = dense<[0.0, 0.0, 0.0, 0.0, 0.0, 0.0]>
memref.global "private" @dy : memref<6xf64> = dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]>

func.func @main() {
  %x = memref.get_global @x : memref<6xf64>
  %dx = memref.get_global @dx : memref<6xf64>
  %y = memref.get_global @y : memref<6xf64>
  %dy = memref.get_global @dy : memref<6xf64>
  enzyme.autodiff @f(%x, %dx, %y, %dy) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (memref<6xf64>, memref<6xf64>, memref<6xf64>, memref<6xf64>) -> ()
  call @print_6(%dx) : (memref<6xf64>) -> ()
  call @print_6(%y) : (memref<6xf64>) -> ()
  call @print_6(%dy) : (memref<6xf64>) -> ()
  return
}
