// The first fault of each function is reported, but none that may follow from another.
// RUN: pyopt %s --verify-diagnostics
// RUN: not pyopt %s 2>&1 | filecheck %s
// CHECK: error: 'func.call'
// CHECK: error: 'func.return'
// CHECK: error: 'arith.addi'

func.func @misspelt() {
  // expected-error @below {{does not reference a valid function}}
  call @nowhere() : () -> ()
  return
}

func.func @short() -> i32 {
  // expected-error @below {{has 0 operands}}
  return
}

func.func @depends_on_a_faulty_one() {
  call @short() : () -> ()
  return
}

module @inner {
  func.func @mistyped(%x: f32) {
    // expected-error @below {{operand #0 must be}}
    %y = arith.addi %x, %x : f32
    return
  }
}
