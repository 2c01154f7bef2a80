// RUN: pyopt %s --split-input-file --verify-diagnostics --emit=llvm -o %t

llvm.func @printf(!llvm.ptr, ...) -> i32
llvm.func @f(%p: !llvm.ptr) {
  // expected-error @+1 {{needs 'vararg(!llvm.func<i32 (ptr, ...)>)'}}
  llvm.call @printf(%p) : (!llvm.ptr) -> i32
  llvm.return
}

// -----

func.func @g() { return }
llvm.func @f() {
  // expected-error @+1 {{'g' does not reference a valid LLVM function}}
  llvm.call @g() : () -> ()
  llvm.return
}

// -----

llvm.func @f(%x: i32) -> i64 {
  // expected-error @+1 {{must return 'i64' from @f}}
  llvm.return %x : i32
}

// -----

// expected-error @+1 {{invalid function argument type for LLVM: 'index'}}
llvm.func @f(index)

// -----

llvm.func @f(%p: !llvm.ptr, %i: i32) {
  // expected-error @+1 {{expected index 1 indexing a struct to be constant}}
  %q = llvm.getelementptr %p[0, %i] : (!llvm.ptr, i32) -> !llvm.ptr, !llvm.struct<(i32, f64)>
  llvm.return
}

// -----

llvm.func @f(%s: !llvm.struct<(i32)>) {
  // expected-error @+1 {{position 1 is out of bounds}}
  %x = llvm.extractvalue %s[1] : !llvm.struct<(i32)>
  llvm.return
}

// -----

llvm.func @f(%x: i64) {
  // expected-error @+1 {{cannot cast 'i64' to 'i32'}}
  %y = llvm.zext %x : i64 to i32
  llvm.return
}

// -----

// expected-error @+1 {{has a value that does not fit type '!llvm.array<2 x i8>'}}
llvm.mlir.global constant @text("abc") : !llvm.array<2 x i8>

// -----

// expected-error @+1 {{uses type 'f80', which has no native form}}
llvm.mlir.global @long(1.0 : f80) : f80

// -----

// expected-error @+1 {{was made for 'riscv64-linux-gnu'}}
module attributes {llvm.target_triple = "riscv64-linux-gnu"} {
  llvm.func @f() { llvm.return }
}

// -----

// expected-error @+1 {{LLVM refuses the module: unknown intrinsic 'llvm.no.such'}}
module {
  llvm.func @f() {
    llvm.call_intrinsic "llvm.no.such"() : () -> ()
    llvm.return
  }
}
