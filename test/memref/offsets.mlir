// RUN: pyopt %s --normalize-memref-offsets | filecheck %s
// RUN: pyopt %s --normalize-memref-offsets | filecheck %s --check-prefix=NONE
// RUN: pyopt %s --run | filecheck %s --check-prefix=OUT
// RUN: pyopt %s --normalize-memref-offsets --run | filecheck %s --check-prefix=OUT
// RUN: pyopt %s --linearize-memrefs --run | filecheck %s --check-prefix=OUT

// NONE-NOT: , offset:

!row = memref<?xi32, strided<[1], offset: ?>>

// What the type leaves open follows the base, which keeps the attributes.
// CHECK-LABEL: func.func @rest(
// CHECK-SAME: %arg0: memref<i32> {llvm.noalias}, %arg1: index, %arg2: index) -> (memref<i32>, index, index)
func.func @rest(%row: !row {llvm.noalias}) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = memref.dim %row, %c0 : !row
  %fewer = arith.subi %size, %c1 : index
  %rest = memref.subview %row[1] [%fewer] [1] : !row to !row
  return %rest : !row
}

// CHECK-LABEL: func.func @last(
// CHECK: scf.while {{.*}} : (memref<i32>, index, index) -> (memref<i32>, index, index)
func.func @last(%row: !row, %advance: (!row) -> !row) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = scf.while (%left = %row) : (!row) -> !row {
    %size = memref.dim %left, %c0 : !row
    %more = arith.cmpi ugt, %size, %c1 : index
    scf.condition(%more) %left : !row
  } do {
  ^bb0(%left: !row):
    %rest = func.call_indirect %advance(%left) : (!row) -> !row
    scf.yield %rest : !row
  }
  %element = memref.load %end[%c0] : !row
  return %element : i32
}

// A signature without an offset stays, and a view at offset zero keeps its linalg op.
// CHECK-LABEL: func.func @head(%arg0: memref<8xi32>, %arg1: i32)
// CHECK: linalg.fill
func.func @head(%m: memref<8xi32>, %value: i32) {
  %c0 = arith.constant 0 : index
  %head = memref.subview %m[%c0] [4] [2] : memref<8xi32> to memref<4xi32, strided<[2], offset: ?>>
  linalg.fill ins(%value : i32) outs(%head : memref<4xi32, strided<[2], offset: ?>>)
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %five = arith.constant 5 : i32
  %pad = arith.constant -1 : i32
  %digits = arith.constant dense<[10, 11, 12, 13, 14, 15, 16, 17]> : vector<8xi32>
  %m = memref.alloca() : memref<8xi32>
  vector.store %digits, %m[%c0] : memref<8xi32>, vector<8xi32>
  call @head(%m, %five) : (memref<8xi32>, i32) -> ()
  %row = memref.subview %m[%c3] [%c3] [1] : memref<8xi32> to !row
  %advance = func.constant @rest : (!row) -> !row
  %last = call @last(%row, %advance) : (!row, (!row) -> !row) -> i32
  // OUT: 15
  vector.print %last : i32

  // The view ends before the buffer does.
  %padded = vector.transfer_read %row[%c0], %pad : !row, vector<4xi32>
  // OUT-NEXT: ( 13, 5, 15, -1 )
  vector.print %padded : vector<4xi32>

  %odd = memref.subview %m[1] [4] [2] : memref<8xi32> to memref<4xi32, strided<[2], offset: 1>>
  %picks = arith.constant dense<[3, 0, 1, 2]> : vector<4xi8>
  %mask = arith.constant dense<[true, true, true, false]> : vector<4xi1>
  %gathered = vector.gather %odd[%c0] [%picks], %mask, %padded
      : memref<4xi32, strided<[2], offset: 1>>, vector<4xi8>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  %single = vector.load %odd[%c3] : memref<4xi32, strided<[2], offset: 1>>, vector<1xi32>
  // OUT-NEXT: ( 17, 11, 13, -1 )
  // OUT-NEXT: ( 17 )
  vector.print %gathered : vector<4xi32>
  vector.print %single : vector<1xi32>

  %shifted = memref.alloc(%c3)[%c4] : !row
  memref.copy %row, %shifted : !row to !row
  %copied = vector.load %shifted[%c0] : !row, vector<3xi32>
  // OUT-NEXT: ( 13, 5, 15 )
  vector.print %copied : vector<3xi32>
  memref.dealloc %shifted : !row
  return
}
