// Each element's adjoint must meet the weight of the same index in a dynamically sized loop. Runs
// under the clean-up passes that Enzyme pipelines carry.
// EXPECT: 0.5 0.75 1.4 1.125
// EXPECT: 0.25 -0.3125 0.4 0.09375
// EXPECT: 0 0 0 0

func.func private @f(%w: memref<?xf64>, %x: memref<?xf64>, %y: memref<?xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %y, %c0 : memref<?xf64>
  scf.for %k = %c0 to %n step %c1 {
    %top = memref.load %x[%k] : memref<?xf64>
    %bottom = memref.load %w[%k] : memref<?xf64>
    %q = arith.divf %top, %bottom : f64
    memref.store %q, %y[%k] : memref<?xf64>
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

memref.global "private" @w : memref<4xf64> = dense<[2.0, 4.0, 5.0, 8.0]>
memref.global "private" @x : memref<4xf64> = dense<[0.5, -1.25, 2.0, 0.75]>
memref.global "private" @dx : memref<4xf64> = dense<[0.0, 0.0, 0.0, 0.0]>
memref.global "private" @y : memref<4xf64> = dense<[0.0, 0.0, 0.0, 0.0]>
memref.global "private" @dy : memref<4xf64> = dense<[1.0, 3.0, 7.0, 9.0]>

func.func @main() {
  %w_static = memref.get_global @w : memref<4xf64>
  %w = memref.cast %w_static : memref<4xf64> to memref<?xf64>
  %x_static = memref.get_global @x : memref<4xf64>
  %x = memref.cast %x_static : memref<4xf64> to memref<?xf64>
  %dx_static = memref.get_global @dx : memref<4xf64>
  %dx = memref.cast %dx_static : memref<4xf64> to memref<?xf64>
  %y_static = memref.get_global @y : memref<4xf64>
  %y = memref.cast %y_static : memref<4xf64> to memref<?xf64>
  %dy_static = memref.get_global @dy : memref<4xf64>
  %dy = memref.cast %dy_static : memref<4xf64> to memref<?xf64>
  enzyme.autodiff @f(%w, %x, %dx, %y, %dy) {
    activity = [#enzyme<activity enzyme_const>, #enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (memref<?xf64>, memref<?xf64>, memref<?xf64>, memref<?xf64>, memref<?xf64>) -> ()
  call @print_4(%dx_static) : (memref<4xf64>) -> ()
  call @print_4(%y_static) : (memref<4xf64>) -> ()
  call @print_4(%dy_static) : (memref<4xf64>) -> ()
  return
}
