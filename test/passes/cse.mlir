// RUN: pyopt %s --cse -o %t
// RUN: filecheck %s < %t
// RUN: pyopt %s --run | filecheck %s --check-prefix=OUT
// RUN: pyopt %t --run | filecheck %s --check-prefix=OUT

// A load merges with an earlier one only if nothing is written between them.
// CHECK-LABEL: @loads
// CHECK-COUNT-1: memref.load
// CHECK-NEXT: arith.addi
// CHECK-NEXT: memref.store
// CHECK-NEXT: memref.load
func.func @loads(%a: memref<i32>, %b: memref<i32>) -> i32 {
  %x = memref.load %a[] : memref<i32>
  %y = memref.load %a[] : memref<i32>
  %sum = arith.addi %x, %y : i32
  memref.store %sum, %b[] : memref<i32>
  %z = memref.load %a[] : memref<i32>
  return %z : i32
}

// What dominates a branch serves it; one branch does not serve the other.
// CHECK-LABEL: @branches
// CHECK: arith.muli
// CHECK-NOT: arith.muli
// CHECK-COUNT-2: arith.subi
func.func @branches(%c: i1, %x: i32, %y: i32) -> i32 {
  %p = arith.muli %x, %y : i32
  cf.cond_br %c, ^left, ^right
^left:
  %q = arith.muli %y, %x : i32
  %l = arith.subi %q, %x : i32
  return %l : i32
^right:
  %r = arith.subi %p, %x : i32
  return %r : i32
}

func.func @main() {
  %c3 = arith.constant 3 : i32
  %false = arith.constant false
  %m = memref.alloca() : memref<i32>
  memref.store %c3, %m[] : memref<i32>
  %a = call @loads(%m, %m) : (memref<i32>, memref<i32>) -> i32
  %b = call @branches(%false, %a, %c3) : (i1, i32, i32) -> i32
  vector.print %b : i32
  return
}
// OUT: 12
