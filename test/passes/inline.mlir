// RUN: pyopt %s --inline -o %t
// RUN: filecheck %s < %t
// RUN: pyopt %s --run | filecheck %s --check-prefix=OUT
// RUN: pyopt %t --run | filecheck %s --check-prefix=OUT
// RUN: %if mlir %{ mlir-opt %t %}

// CHECK-NOT: @square
// CHECK-NOT: @magnitude
// CHECK-NOT: @through_stack
func.func private @square(%x: index) -> index {
  %y = arith.muli %x, %x : index
  return %y : index
}

func.func private @magnitude(%x: index) -> index {
  %c0 = arith.constant 0 : index
  %negative = arith.cmpi slt, %x, %c0 : index
  cf.cond_br %negative, ^flip, ^keep
^flip:
  %y = arith.subi %c0, %x : index
  return %y : index
^keep:
  return %x : index
}

func.func private @through_stack(%x: index) -> index {
  %cell = memref.alloca() : memref<index>
  memref.store %x, %cell[] : memref<index>
  %y = memref.load %cell[] : memref<index>
  return %y : index
}

// Inside an scf.for its bound would be no valid symbol.
// CHECK: func.func private @triangle
func.func private @triangle(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %sum = affine.for %i = 0 to %n iter_args(%s = %c0) -> index {
    %t = arith.addi %s, %i : index
    affine.yield %t : index
  }
  return %sum : index
}

// CHECK: func.func private @factorial
func.func private @factorial(%n: index) -> index {
  %c1 = arith.constant 1 : index
  %done = arith.cmpi sle, %n, %c1 : index
  %r = scf.if %done -> index {
    scf.yield %c1 : index
  } else {
    %m = arith.subi %n, %c1 : index
    %f = func.call @factorial(%m) : (index) -> index
    %p = arith.muli %n, %f : index
    scf.yield %p : index
  }
  return %r : index
}

// CHECK-LABEL: func.func @main
// CHECK: scf.for
// CHECK: call @triangle
// CHECK: call @factorial
// CHECK-NOT: call
func.func @main() {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c5 = arith.constant 5 : index
  scf.for %i = %c3 to %c5 step %c1 {
    %d = arith.subi %c1, %i : index
    %m = func.call @magnitude(%d) : (index) -> index
    %k = func.call @through_stack(%m) : (index) -> index
    %t = func.call @triangle(%k) : (index) -> index
    vector.print %t : index
  }
  %f = call @factorial(%c5) : (index) -> index
  %n = arith.subi %c1, %f : index
  %m = call @magnitude(%n) : (index) -> index
  %callee = constant @square : (index) -> index
  %s = call_indirect %callee(%m) : (index) -> index
  vector.print %s : index
  return
}
// OUT: 1
// OUT-NEXT: 3
// OUT-NEXT: 14161
