// REQUIRES: mlir

// RUN: pyopt %s --pass-pipeline='builtin.module(func.func(convert-scf-to-cf,convert-arith-to-llvm), \
// RUN:   convert-vector-to-llvm{reassociate-fp-reductions},convert-func-to-llvm,reconcile-unrealized-casts,cse)' -o %t.mlir
// RUN: mlir-runner --entry-point-result=i32 %t.mlir | filecheck %s
// RUN: mlir-runner --entry-point-result=void -e scale_twice %t.mlir
// RUN: filecheck %s --check-prefix=IR < %t.mlir

// What mlir-opt has converted in part is finished, and links without -relocation-model=pic.
// RUN: mlir-opt %s --convert-scf-to-cf --convert-func-to-llvm | pyopt -O3 --convert-to-llvm -g --mlir-print-debuginfo \
// RUN:   | mlir-translate --mlir-to-llvmir | llc-22 -filetype=obj -o %t.o
// RUN: cc -pie %t.o -o %t && %t | filecheck %s
// RUN: llvm-dwarfdump-22 --debug-line %t.o | grep -q is_stmt

// RUN: pyopt %s --llvm-request-c-wrappers --convert-func-to-llvm=use-bare-ptr-memref-call-conv \
// RUN:   | filecheck %s --check-prefix=BARE
// RUN: pyopt %s --convert-arith-to-llvm | not pyopt --convert-func-to-llvm=use-bare-ptr-memref-call-conv 2>&1 \
// RUN:   | filecheck %s --check-prefix=LATE

// CHECK: ( 2, 4, 6, 8 )
// CHECK-NEXT: 20
// CHECK-NEXT: ( 1, 6, 1, 2, 0 )
// IR-NOT: target-cpu
// IR: llvm.func @scale(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: i64, %{{.*}}: i64, %{{.*}}: i64)
// IR: reassoc
// IR: llvm.func internal @helper
// BARE: llvm.func @scale(%{{[^,]*}}: !llvm.ptr)
// BARE: llvm.func @_mlir_ciface_scale
// LATE: 'use-bare-ptr-memref-call-conv' comes too late

func.func @scale(%x: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %c4 step %c1 {
    %old = memref.load %x[%i] : memref<4xf32>
    %new = arith.addf %old, %old : f32
    memref.store %new, %x[%i] : memref<4xf32>
  }
  return
}

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %start = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : vector<4xf32>
  %x = memref.alloc() : memref<4xf32>
  vector.store %start, %x[%c0] : memref<4xf32>, vector<4xf32>
  call @scale(%x) : (memref<4xf32>) -> ()
  %row = vector.load %x[%c0] : memref<4xf32>, vector<4xf32>
  %sum = vector.reduction <add>, %row : vector<4xf32> into f32
  vector.print %row : vector<4xf32>
  vector.print %sum : f32
  memref.dealloc %x : memref<4xf32>
  call @helper() : () -> ()
  %status = arith.constant 0 : i32
  return %status : i32
}

func.func private @helper() attributes {llvm.linkage = #llvm.linkage<internal>} {
  %fives = arith.constant dense<[17, 3, 1]> : vector<3xi5>
  %threes = vector.bitcast %fives : vector<3xi5> to vector<5xi3>
  %wide = arith.extui %threes : vector<5xi3> to vector<5xi32>
  vector.print %wide : vector<5xi32>
  return
}

func.func private @scale_twice() {
  %x = memref.alloca() : memref<4xf32>
  call @scale(%x) : (memref<4xf32>) -> ()
  call @scale(%x) : (memref<4xf32>) -> ()
  return
}
