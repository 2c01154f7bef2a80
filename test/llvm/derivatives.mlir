// RUN: pyopt %s --split-input-file --verify-diagnostics --run | filecheck %s

// sum(weights[i] * x^(i+1)) * sin(x), with the power in a local variable and the weights behind a pointer.
// CHECK: 15.0224
// CHECK-NEXT: 15.0224

llvm.func @sin(f64) -> f64
llvm.mlir.global internal @weights(dense<[1.0, 2.0, 3.0]> : tensor<3xf64>) : !llvm.array<3 x f64>

llvm.func internal @times(%a: f64, %b: f64) -> f64 {
  %product = llvm.fmul %a, %b : f64
  llvm.return %product : f64
}

llvm.func @series(%x: f64, %weights: !llvm.ptr) -> f64 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %zero = llvm.mlir.zero : f64
  %locals = llvm.alloca %c1 x !llvm.struct<(f64, f64)> : (i32) -> !llvm.ptr
  %power = llvm.getelementptr %locals[0, 1] : (!llvm.ptr) -> !llvm.ptr, !llvm.struct<(f64, f64)>
  llvm.store %zero, %locals : f64, !llvm.ptr
  llvm.store %x, %power : f64, !llvm.ptr
  llvm.br ^loop(%c0 : i32)
^loop(%i: i32):
  %address = llvm.getelementptr %weights[%i] : (!llvm.ptr, i32) -> !llvm.ptr, f64
  %weight = llvm.load %address : !llvm.ptr -> f64
  %p = llvm.load %power : !llvm.ptr -> f64
  %sum = llvm.load %locals : !llvm.ptr -> f64
  %more = llvm.intr.fmuladd(%weight, %p, %sum) : (f64, f64, f64) -> f64
  %higher = llvm.call @times(%p, %x) : (f64, f64) -> f64
  llvm.store %more, %locals : f64, !llvm.ptr
  llvm.store %higher, %power : f64, !llvm.ptr
  %next = llvm.add %i, %c1 : i32
  %goes_on = llvm.icmp "slt" %next, %c3 : i32
  llvm.cond_br %goes_on, ^loop(%next : i32), ^done
^done:
  %sine = llvm.call @sin(%x) : (f64) -> f64
  %result = llvm.fmul %more, %sine : f64
  llvm.return %result : f64
}

func.func @main() {
  %x = arith.constant 1.0 : f64
  %weights = llvm.mlir.addressof @weights : !llvm.ptr
  %reverse = enzyme.autodiff @series(%x, %weights, %x) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (f64, !llvm.ptr, f64) -> f64
  %forward = enzyme.fwddiff @series(%x, %x, %weights) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_dupnoneed>]
  } : (f64, f64, !llvm.ptr) -> f64
  vector.print %reverse : f64
  vector.print %forward : f64
  return
}

// -----

llvm.func @through_memory(%x: f64, %p: !llvm.ptr, %q: !llvm.ptr) -> f64 {
  // expected-note @+1 {{an active value may be stored here}}
  llvm.store %x, %p : f64, !llvm.ptr
  // expected-error @+1 {{may read an active value through a raw pointer}}
  %y = llvm.load %q : !llvm.ptr -> f64
  llvm.return %y : f64
}

func.func @slope(%x: f64, %p: !llvm.ptr) -> f64 {
  %0 = enzyme.fwddiff @through_memory(%x, %x, %p, %p) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_const>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_dupnoneed>]
  } : (f64, f64, !llvm.ptr, !llvm.ptr) -> f64
  return %0 : f64
}

// -----

func.func @overwrites(%buffer: memref<f64>, %x: f64) -> f64 {
  // expected-note @+1 {{address taken here}}
  %address = memref.extract_aligned_pointer_as_index %buffer : memref<f64> -> index
  %bits = arith.index_cast %address : index to i64
  %pointer = llvm.inttoptr %bits : i64 to !llvm.ptr
  // expected-error @+1 {{it gets the address of active memory}}
  llvm.store %x, %pointer : f64, !llvm.ptr
  %y = memref.load %buffer[] : memref<f64>
  return %y : f64
}

func.func @slope(%buffer: memref<f64>, %x: f64) -> f64 {
  %0 = enzyme.fwddiff @overwrites(%buffer, %x, %x) {
    activity = [#enzyme<activity enzyme_const>, #enzyme<activity enzyme_dup>],
    ret_activity = [#enzyme<activity enzyme_dupnoneed>]
  } : (memref<f64>, f64, f64) -> f64
  return %0 : f64
}

// -----

// expected-note @+1 {{function defined here}}
llvm.func @first(%p: !llvm.ptr) -> f64 {
  %y = llvm.load %p : !llvm.ptr -> f64
  llvm.return %y : f64
}

func.func @slope(%p: !llvm.ptr) -> f64 {
  // expected-error @+1 {{raw pointer}}
  %0 = enzyme.fwddiff @first(%p, %p) {
    activity = [#enzyme<activity enzyme_dup>], ret_activity = [#enzyme<activity enzyme_dupnoneed>]
  } : (!llvm.ptr, !llvm.ptr) -> f64
  return %0 : f64
}
