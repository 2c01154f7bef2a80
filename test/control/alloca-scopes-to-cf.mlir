// What bounds the life of an inlined callee's stack buffers must become branches too. Three million
// calls would overflow the stack if the buffers piled up.
// RUN: pyopt %s --run | filecheck %s
// RUN: pyopt %s --inline --convert-scf-to-cf -o %t && filecheck %s --check-prefix=IR < %t
// RUN: pyopt %t --run | filecheck %s
// RUN: pyopt %s --pass-pipeline='inline,func.func(convert-scf-to-cf)' --run | filecheck %s
// CHECK: 13499995500000
// CHECK: 13499995500000
// IR-NOT: scf.
// IR: func.func @main
// IR-NEXT: memref.alloca() : memref<i64>
// IR-NOT: scf.

func.func private @fixed(%x: i64, %n: index) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %sum = memref.alloca() : memref<i64>
  memref.store %zero, %sum[] : memref<i64>
  scf.for %i = %c0 to %n step %c1 {
    %old = memref.load %sum[] : memref<i64>
    %new = arith.addi %old, %x : i64
    memref.store %new, %sum[] : memref<i64>
  }
  %r = memref.load %sum[] : memref<i64>
  return %r : i64
}

func.func private @sized(%x: i64, %n: index) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %sums = memref.alloca(%n) : memref<?xi64>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %zero) -> i64 {
    %new = arith.addi %old, %x : i64
    memref.store %new, %sums[%i] : memref<?xi64>
    %back = memref.load %sums[%i] : memref<?xi64>
    scf.yield %back : i64
  }
  return %r : i64
}

memref.global @three : memref<index> = dense<3>

func.func @main() {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %calls = arith.constant 3000000 : i64
  %three = memref.get_global @three : memref<index>
  %n = memref.load %three[] : memref<index>
  %totals:2 = scf.for %k = %zero to %calls step %one iter_args(%a = %zero, %b = %zero) -> (i64, i64) : i64 {
    %x = func.call @fixed(%k, %n) : (i64, index) -> i64
    %y = func.call @sized(%k, %n) : (i64, index) -> i64
    %next_a = arith.addi %a, %x : i64
    %next_b = arith.addi %b, %y : i64
    scf.yield %next_a, %next_b : i64, i64
  }
  vector.print %totals#0 : i64
  vector.print %totals#1 : i64
  return
}
