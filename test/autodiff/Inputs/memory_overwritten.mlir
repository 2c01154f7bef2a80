// Loaded values are overwritten before the reverse sweep needs them. A store clears its shadow
// slot, a load adds to it, and the alignment attribute survives.
// EXPECT: 3 3 3 3
// EXPECT: 1 -5 12 6
// EXPECT: 0.25 1.5625 4 0.5625
// EXPECT: 0 0 0 0

func.func private @f(%x: memref<4xf64>, %y: memref<4xf64>) {
  %three = arith.constant 3.0 : f64
  affine.for %i = 0 to 4 {
    %v = affine.load %x[%i] {alignment = 8 : i64} : memref<4xf64>
    %q = arith.mulf %v, %v : f64
    affine.store %q, %y[%i] {alignment = 8 : i64} : memref<4xf64>
    affine.store %three, %x[%i] {alignment = 8 : i64} : memref<4xf64>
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

memref.global "private" @x : memref<4xf64> = dense<[0.5, -1.25, 2.0, 0.75]>
memref.global "private" @dx : memref<4xf64> = dense<[7.0, 7.0, 7.0, 7.0]>
memref.global "private" @y : memref<4xf64> = dense<[9.0, 9.0, 9.0, 9.0]>
memref.global "private" @dy : memref<4xf64> = dense<[1.0, 2.0, 3.0, 4.0]>

func.func @main() {
  %x = memref.get_global @x : memref<4xf64>
  %dx = memref.get_global @dx : memref<4xf64>
  %y = memref.get_global @y : memref<4xf64>
  %dy = memref.get_global @dy : memref<4xf64>
  enzyme.autodiff @f(%x, %dx, %y, %dy) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (memref<4xf64>, memref<4xf64>, memref<4xf64>, memref<4xf64>) -> ()
  call @print_4(%x) : (memref<4xf64>) -> ()
  call @print_4(%dx) : (memref<4xf64>) -> ()
  call @print_4(%y) : (memref<4xf64>) -> ()
  call @print_4(%dy) : (memref<4xf64>) -> ()
  return
}
