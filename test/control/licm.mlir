// RUN: pyopt %s --loop-invariant-code-motion | filecheck %s --check-prefix=IR
// RUN: pyopt %s --run | filecheck %s --match-full-lines
// RUN: pyopt %s --loop-invariant-code-motion --run | filecheck %s --match-full-lines

// Each op goes as far out as its operands allow. A division may trap, and a load may see a store.
// IR-LABEL: func @nest
// IR: arith.muli %arg1, %arg1
// IR-NEXT: scf.if
// IR: affine.for
// IR-NEXT: arith.addi
// IR-NEXT: scf.for
// IR-NEXT: arith.divui
// IR-NEXT: memref.load
func.func @nest(%cell: memref<index>, %n: index, %p: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  affine.for %i = 0 to 2 {
    scf.for %j = %c0 to %n step %c1 {
      %square = arith.muli %n, %n : index
      %chosen = scf.if %p -> index {
        %more = arith.addi %square, %c1 : index
        scf.yield %more : index
      } else {
        scf.yield %square : index
      }
      %row = arith.addi %chosen, %i : index
      %quotient = arith.divui %square, %n : index
      %old = memref.load %cell[] : memref<index>
      %step = arith.addi %row, %quotient : index
      %new = arith.addi %old, %step : index
      memref.store %new, %cell[] : memref<index>
    }
  }
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %true = arith.constant true
  %cell = memref.alloca() : memref<index>
  memref.store %c0, %cell[] : memref<index>
  func.call @nest(%cell, %c0, %true) : (memref<index>, index, i1) -> ()
  func.call @nest(%cell, %c3, %true) : (memref<index>, index, i1) -> ()
  %total = memref.load %cell[] : memref<index>
  // CHECK: 81
  vector.print %total : index
  return
}
