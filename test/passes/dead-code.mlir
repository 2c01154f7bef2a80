// RUN: pyopt %s --symbol-dce --canonicalize -o %t
// RUN: filecheck %s < %t
// RUN: pyopt %s --run | filecheck %s --check-prefix=OUT
// RUN: pyopt %t --run | filecheck %s --check-prefix=OUT

// CHECK-NOT: @unused
memref.global "private" @unused_table : memref<1xi32> = dense<1>
func.func private @unused_cycle() {
  %table = memref.get_global @unused_table : memref<1xi32>
  call @unused_cycle() : () -> ()
  return
}

// The product only feeds itself, and nothing reaches the last block.
// CHECK: func.func private @count
// CHECK: ^bb1(%{{[0-9]+}}: i32):
// CHECK-NOT: arith.muli
// CHECK-NOT: ^bb3
func.func private @count(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  cf.br ^loop(%one, %one : i32, i32)
^loop(%i: i32, %product: i32):
  %next = arith.addi %i, %one : i32
  %larger = arith.muli %product, %i : i32
  %more = arith.cmpi slt, %next, %n : i32
  cf.cond_br %more, ^loop(%next, %larger : i32, i32), ^done
^done:
  return %next : i32
^unreachable:
  return %one : i32
}

// CHECK: func.func @main
func.func @main() {
  %n = arith.constant 9 : i32
  %r = call @count(%n) : (i32) -> i32
  vector.print %r : i32
  return
}
// OUT: 9
