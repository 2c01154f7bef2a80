// RUN: pyopt %s --split-input-file --verify-diagnostics

func.func @undeclared() -> f32 {
  // expected-error @+1 {{use of undeclared SSA value name '%x'}}
  return %x : f32
}

// -----

// expected-note @below {{prior use here}}
func.func @wrong_type(%x: f32) -> f64 {
  // expected-error @below {{expects different type than prior uses: 'f64' vs 'f32'}}
  return %x : f64
}

// -----

func.func @twice(%x: f32) { // expected-note {{previously defined here}}
  %x = arith.negf %x : f32
  // expected-error @above {{redefinition of SSA value '%x'}}
  return
}

// -----

func.func @too_early() {
  // expected-error-re @+1 {{operand #{{[0-9]}} does not dominate this use}}
  %a = arith.negf %b : f32
  %b = arith.constant 1.0 : f32
  return
}

// -----

func.func @mistyped(%x: f32) {
  // expected-error @+1 {{custom op 'arith.adf' is unknown; did you mean 'arith.addf'?}}
  %a = arith.adf %x, %x : f32
}

// -----

// expected-error @+1 {{'func' is an old spelling; write 'func.func'}}
func @f() {}

// -----

func.func @old(%x: f32) {
  // expected-error @+1 {{'std.addf' is an old spelling; write 'arith.addf'}}
  %a = std.addf %x, %x : f32
}

// -----

// expected-error @+1 {{a pointer to 'i8' is an old spelling; write '!llvm.ptr'}}
llvm.func @f(!llvm.ptr<i8>)

// -----

// expected-error @+1 {{--allow-unregistered-dialect}}
"mine.op"() : () -> ()

// -----

func.func @no_type(%x: f32) {
  %a = arith.negf %x f32 // expected-error {{expected}}
}

// -----

// expected-error @+1 {{expected the number of strides to match the rank}}
func.func private @inside_a_type(memref<4xf32, strided<[1, 1]>>)

// -----

// expected-error @+1 {{add a trailing dot}}
%c = arith.constant 1 : f32

// -----

// expected-error @+1 {{integer constant out of range}}
%c = arith.constant 256 : i8

// -----

// expected-error @+1 {{does not match type}}
%c = arith.constant dense<[1, 2]> : tensor<3xi8>

// -----

func.func @nowhere() {
  cf.br ^missing // expected-error {{reference to an undefined block}}
}

// -----

func.func private @callee()
func.func @caller() {
  call @calee() : () -> () // expected-error {{did you mean '@callee'?}}
  return
}

// -----

%outside = arith.constant 1 : i32
func.func @isolated() -> i32 {
  return %outside : i32 // expected-error {{using value defined outside the region}}
}

// -----

func.func @unterminated() {
  %c = arith.constant 1 : i32 // expected-error {{block with no terminator}}
}

// -----

%pair:2 = unrealized_conversion_cast to i1, i1
// expected-error @+1 {{reference to invalid result number}}
%third = unrealized_conversion_cast %pair#2 : i1 to i8

// -----

// expected-error @+1 {{referenced attribute does not match previous definition: 1 : i64}}
module attributes {t.a = [distinct[0]<1>, distinct[0]<2>]} {}

// -----

// expected-error @+1 {{visibility expected to be one of ["public", "private", "nested"]}}
module @m attributes {sym_visibility = "secret"} {}

// -----

// expected-error @+1 {{undefined symbol alias id 'later'}}
module attributes {t.a = loc(#later)} {}
#later = loc("here")

// -----

// expected-error @+1 {{'alloc' is an old spelling; write 'memref.alloc'}}
%0 = alloc() : memref<f32>

// -----

// expected-error @+1 {{'constant' is an old spelling; write 'arith.constant'}}
%0 = constant 1 : i32

// -----

// expected-error @+1 {{'linalg.init_tensor' is an old spelling; write 'tensor.empty'}}
%0 = linalg.init_tensor [2] : tensor<2xf32>

// -----

// expected-error @+1 {{write 'strided<[S], offset: O>'}}
func.func private @f(memref<2xf32, offset: 1, strides: [1]>)

// -----

func.func @type_left_out(%a: i32) {
  // expected-error @+1 {{expected ':'}}
  %0 = arith.addi %a, %a  // the fault is here, not where the next op starts

  %1 = arith.addi %a, %a : i32
  return
}

// -----

func.func @comma_left_out(%a: i32) {
  // expected-error @+1 {{but found '%a'}}
  %0 = arith.addi %a %a : i32
  return
}
