// RUN: pyopt %s --eliminate-dead-stores | filecheck %s

!m = memref<4xf32>
!half = memref<2xf32, strided<[1], offset: 2>>

// CHECK-LABEL: @overwritten(
// CHECK-NEXT: memref.subview
// CHECK-NEXT: memref.copy
func.func @overwritten(%a: !m, %b: !m {llvm.noalias}, %x: f32, %i: index) {
  %half = memref.subview %a[2] [2] [1] : !m to !half
  memref.store %x, %half[%i] : !half
  linalg.fill ins(%x : f32) outs(%a : !m)
  memref.copy %b, %a : !m to !m
  return
}

// CHECK-LABEL: @read_through_another_argument
// CHECK: linalg.fill
// CHECK: memref.copy
func.func @read_through_another_argument(%a: !m, %b: !m, %x: f32) {
  linalg.fill ins(%x : f32) outs(%a : !m)
  memref.copy %b, %a : !m to !m
  return
}

// CHECK-LABEL: @overwritten_on_both_paths
// CHECK-NEXT: scf.if
// CHECK-COUNT-2: memref.store
func.func @overwritten_on_both_paths(%a: !m, %x: f32, %i: index, %flag: i1) {
  memref.store %x, %a[%i] : !m
  scf.if %flag {
    memref.store %x, %a[%i] : !m
  } else {
    memref.store %x, %a[%i] : !m
  }
  return
}

// CHECK-LABEL: @next_trip
// CHECK: linalg.fill
// CHECK: scf.for
// CHECK: memref.copy
// CHECK: memref.store
// CHECK-NOT: {{memref.store|linalg.fill|memref.copy}}
func.func @next_trip(%out: !m, %x: f32, %n: index, %step: index) {
  %state = memref.alloc() : !m
  linalg.fill ins(%x : f32) outs(%state : !m)
  scf.for %i = %step to %n step %step {
    memref.copy %state, %out : !m to !m
    memref.store %x, %state[%i] : !m
  }
  memref.copy %out, %state : !m to !m
  memref.dealloc %state : !m
  return
}

// CHECK-LABEL: @fresh_each_trip
// CHECK: linalg.fill
// CHECK: memref.copy
// CHECK-NOT: {{memref.store|linalg.fill|memref.copy}}
func.func @fresh_each_trip(%out: !m, %x: f32) {
  affine.for %i = 0 to 4 {
    %scratch = memref.alloca() : !m
    linalg.fill ins(%x : f32) outs(%scratch : !m)
    memref.copy %scratch, %out : !m to !m
    memref.store %x, %scratch[%i] : !m
  }
  return
}

// A reallocation reads what it frees.
// CHECK-LABEL: @freed
// CHECK-NEXT: memref.store %arg2, %arg1
func.func @freed(%a: !m, %b: !m {llvm.noalias}, %x: f32, %i: index) -> memref<8xf32> {
  memref.store %x, %a[%i] : !m
  memref.store %x, %b[%i] : !m
  memref.dealloc %a : !m
  %grown = memref.realloc %b : !m to memref<8xf32>
  return %grown : memref<8xf32>
}
