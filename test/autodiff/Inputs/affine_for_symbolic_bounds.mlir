// Both loop bounds are run-time symbols, and the lower one is not zero.
// EXPECT: 0 0 -0.495 -0.726 -1.815 -1.795 1 0

func.func private @f(%x: memref<?xf64>, %lo: index, %hi: index) -> f64 {
  %one = arith.constant 1.0 : f64
  %r = affine.for %i = %lo to affine_map<()[s0] -> (s0 - 1)>()[%hi] iter_args(%p = %one) -> f64 {
    %a = affine.load %x[%i] : memref<?xf64>
    %b = affine.load %x[%i + 1] : memref<?xf64>
    %m = arith.mulf %p, %a : f64
    %s = arith.addf %m, %b : f64
    affine.yield %s : f64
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
  %x_static = memref.get_global @x : memref<8xf64>
  %x = memref.cast %x_static : memref<8xf64> to memref<?xf64>
  %dx_static = memref.get_global @dx : memref<8xf64>
  %dx = memref.cast %dx_static : memref<8xf64> to memref<?xf64>
  %lo = arith.constant 2 : index
  %hi = arith.constant 7 : index
  %seed = arith.constant 1.0 : f64
  enzyme.autodiff @f(%x, %dx, %lo, %hi, %seed) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_const>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (memref<?xf64>, memref<?xf64>, index, index, f64) -> ()
  call @print_8(%dx_static) : (memref<8xf64>) -> ()
  return
}
