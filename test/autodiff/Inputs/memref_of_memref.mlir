// Buffers are stored in a table and loaded back: the table's shadow must hold their shadows.
// EXPECT: 715 0 286
// EXPECT: 0 130 110

func.func private @f(%x: memref<3xf64>, %y: memref<3xf64>) -> f64 {
  %one = arith.constant 1.0 : f64
  %table = memref.alloca() : memref<2xmemref<3xf64>>
  affine.store %x, %table[0] : memref<2xmemref<3xf64>>
  affine.store %y, %table[1] : memref<2xmemref<3xf64>>
  %r = affine.for %k = 0 to 2 iter_args(%p = %one) -> f64 {
    %row = affine.load %table[%k] : memref<2xmemref<3xf64>>
    %a = affine.load %row[%k] : memref<3xf64>
    %b = affine.load %row[2] : memref<3xf64>
    %m = arith.mulf %a, %b : f64
    %n = arith.mulf %p, %m : f64
    affine.yield %n : f64
  }
  return %r : f64
}

func.func private @print_3(%m: memref<3xf64>) {
  affine.for %i = 0 to 3 {
    %v = affine.load %m[%i] : memref<3xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @x : memref<3xf64> = dense<[2.0, 3.0, 5.0]>
memref.global "private" @dx : memref<3xf64> = dense<[0.0, 0.0, 0.0]>
memref.global "private" @y : memref<3xf64> = dense<[7.0, 11.0, 13.0]>
memref.global "private" @dy : memref<3xf64> = dense<[0.0, 0.0, 0.0]>

func.func @main() {
  %x = memref.get_global @x : memref<3xf64>
  %dx = memref.get_global @dx : memref<3xf64>
  %y = memref.get_global @y : memref<3xf64>
  %dy = memref.get_global @dy : memref<3xf64>
  %seed = arith.constant 1.0 : f64
  enzyme.autodiff @f(%x, %dx, %y, %dy, %seed) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (memref<3xf64>, memref<3xf64>, memref<3xf64>, memref<3xf64>, f64) -> ()
  call @print_3(%dx) : (memref<3xf64>) -> ()
  call @print_3(%dy) : (memref<3xf64>) -> ()
  return
}
