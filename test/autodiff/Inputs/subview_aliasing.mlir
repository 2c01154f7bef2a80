// Two overlapping views of one buffer, one strided: writes through one change what the other reads.
// EXPECT: 0.9 1.3 -0.63 -0.252 1.21 -1.6
// EXPECT: -2.22 2 4.14 -2.52 11 6

func.func private @f(%x: memref<6xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %even = memref.subview %x[0] [3] [2] : memref<6xf64> to memref<3xf64, strided<[2]>>
  %mid = memref.subview %x[2] [3] [1] : memref<6xf64> to memref<3xf64, strided<[1], offset: 2>>
  scf.for %i = %c0 to %c3 step %c1 {
    %a = memref.load %even[%i] : memref<3xf64, strided<[2]>>
    %b = memref.load %mid[%i] : memref<3xf64, strided<[1], offset: 2>>
    %m = arith.mulf %a, %b : f64
    memref.store %m, %mid[%i] : memref<3xf64, strided<[1], offset: 2>>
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
memref.global "private" @dx : memref<6xf64> = dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]>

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
