// An scf.parallel with a run-time lower bound and step 2 sits under an scf.if that is taken once
// and skipped once.
// EXPECT: 0.9 1.3 -0.347609713 0.4 3.30458263 -1.6
// EXPECT: 1 2 0.446926773 4 31.5437433 6
// EXPECT: 1 2 3 4 5 6

func.func private @f(%on: i1, %lo: index, %x: memref<6xf64>) {
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  scf.if %on {
    scf.parallel (%i) = (%lo) to (%c6) step (%c2) {
      %v = memref.load %x[%i] : memref<6xf64>
      %e = math.exp %v : f64
      %m = arith.mulf %e, %v : f64
      memref.store %m, %x[%i] : memref<6xf64>
      scf.reduce
    }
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

memref.global "private" @x1 : memref<6xf64> = dense<[0.9, 1.3, -0.7, 0.4, 1.1, -1.6]>
memref.global "private" @dx1 : memref<6xf64> = dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]>
memref.global "private" @x2 : memref<6xf64> = dense<[0.9, 1.3, -0.7, 0.4, 1.1, -1.6]>
memref.global "private" @dx2 : memref<6xf64> = dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]>

func.func @main() {
  %on1 = arith.constant true
  %lo1 = arith.constant 2 : index
  %x1 = memref.get_global @x1 : memref<6xf64>
  %dx1 = memref.get_global @dx1 : memref<6xf64>
  enzyme.autodiff @f(%on1, %lo1, %x1, %dx1) {
    activity = [#enzyme<activity enzyme_const>, #enzyme<activity enzyme_const>, #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (i1, index, memref<6xf64>, memref<6xf64>) -> ()
  call @print_6(%x1) : (memref<6xf64>) -> ()
  call @print_6(%dx1) : (memref<6xf64>) -> ()

  %on2 = arith.constant false
  %lo2 = arith.constant 2 : index
  %x2 = memref.get_global @x2 : memref<6xf64>
  %dx2 = memref.get_global @dx2 : memref<6xf64>
  enzyme.autodiff @f(%on2, %lo2, %x2, %dx2) {
    activity = [#enzyme<activity enzyme_const>, #enzyme<activity enzyme_const>, #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (i1, index, memref<6xf64>, memref<6xf64>) -> ()
  call @print_6(%dx2) : (memref<6xf64>) -> ()
  return
}
