// Many parallel iterations read the same element and the same scalar, so their adjoint updates
// collide.
// EXPECT: 6.75
// EXPECT: 21 4.5 6 4.5
// EXPECT: 0.375 -0.9375 1.5 -0.9375 1.5 0.5625
// EXPECT: 0 0 0 0 0 0

func.func private @f(%a: f64, %x: memref<4xf64>, %y: memref<2x3xf64>) {
  affine.parallel (%i, %j) = (0, 0) to (2, 3) {
    %u = affine.load %x[%i + %j] : memref<4xf64>
    %v = affine.load %x[0] : memref<4xf64>
    %m = arith.mulf %u, %v : f64
    %s = arith.mulf %a, %m : f64
    affine.store %s, %y[%i, %j] : memref<2x3xf64>
  }
  return
}

func.func private @print_4(%m: memref<4xf64>) {
  affine.for %i = 0 to 4 {
    %v = affine.load %m[%i] : memref<4xf64>
    vector.print %v : f64
  }
  return
}

func.func private @print_2x3(%m: memref<2x3xf64>) {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 3 {
      %v = affine.load %m[%i, %j] : memref<2x3xf64>
      vector.print %v : f64
    }
  }
  return
}

memref.global "private" @x : memref<4xf64> = dense<[0.5, -1.25, 2.0, 0.75]>
memref.global "private" @dx : memref<4xf64> = dense<[0.0, 0.0, 0.0, 0.0]>
memref.global "private" @y : memref<2x3xf64> = dense<[[0.0, 0.0, 0.0], [0.0, 0.0, 0.0]]>
memref.global "private" @dy : memref<2x3xf64> = dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]>

func.func @main() {
  %a = arith.constant 1.5 : f64
  %x = memref.get_global @x : memref<4xf64>
  %dx = memref.get_global @dx : memref<4xf64>
  %y = memref.get_global @y : memref<2x3xf64>
  %dy = memref.get_global @dy : memref<2x3xf64>
  %r = enzyme.autodiff @f(%a, %x, %dx, %y, %dy) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (f64, memref<4xf64>, memref<4xf64>, memref<2x3xf64>, memref<2x3xf64>) -> f64
  vector.print %r : f64
  call @print_4(%dx) : (memref<4xf64>) -> ()
  call @print_2x3(%y) : (memref<2x3xf64>) -> ()
  call @print_2x3(%dy) : (memref<2x3xf64>) -> ()
  return
}
