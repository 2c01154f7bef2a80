// An in-place running product: each iteration reads what the last one stored, so the adjoint loop
// must run backwards.
// EXPECT: 0.9 1.17 -0.819 -0.3276 -0.36036 0.576576
// EXPECT: 0.37128 0.25704 -0.47736 2.88288 1.04832 -0.72072

func.func private @f(%x: memref<6xf64>) {
  affine.for %i = 1 to 6 {
    %a = affine.load %x[%i - 1] : memref<6xf64>
    %b = affine.load %x[%i] : memref<6xf64>
    %m = arith.mulf %a, %b : f64
    affine.store %m, %x[%i] : memref<6xf64>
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
memref.global "private" @dx : memref<6xf64> = dense<[0.0, 0.0, 1.0, 0.0, 0.0, 2.0]>

func.func @main() {
  %x = memref.get_global @x : memref<6xf64>
  %dx = memref.get_global @dx : memref<6xf64>
  enzyme.autodiff @f(%x, %dx) {
    activity = [#enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (memref<6xf64>, memref<6xf64>) -> ()
  call @print_6(%x) : (memref<6xf64>) -> ()
  call @print_6(%dx) : (memref<6xf64>) -> ()
  return
}
