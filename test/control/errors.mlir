// RUN: pyopt %s --split-input-file --verify-diagnostics --convert-scf-to-cf

func.func @loaded_dim(%m: memref<4xindex>) {
  affine.for %i = 0 to 4 {
    // expected-note @below {{operand defined here}}
    %j = affine.load %m[%i] : memref<4xindex>
    // expected-error @below {{operand cannot be used as a dimension id}}
    %k = affine.load %m[%j] : memref<4xindex>
  }
  return
}

// -----

func.func @counter_as_symbol() {
  // expected-note @below {{operand defined here}}
  affine.for %i = 0 to 4 {
    // expected-error @below {{operand cannot be used as a symbol}}
    affine.for %j = 0 to %i {
    }
  }
  return
}

// -----

func.func @bound_without_min(%n: index) {
  // expected-error @below {{a bound with several results needs 'max' if lower, or 'min' if upper}}
  affine.for %i = 0 to affine_map<()[n] -> (n, 4)>()[%n] {
  }
  return
}

// -----

func.func @reduction_of_another_type(%x: f32) {
  // expected-error @below {{result type 'f32' cannot match reduction 'addi'}}
  %sum = affine.parallel (%i) = (0) to (4) reduce ("addi") -> f32 {
    affine.yield %x : f32
  }
  return
}

// -----

func.func @too_many_digits(%x: index) {
  // expected-error @below {{should have an index for each basis element, and up to one extra}}
  %digits:3 = affine.delinearize_index %x into (4) : index, index, index
  return
}

// -----

func.func @missing_yield(%n: index) {
  // expected-error @below {{has 0 yielded values, but 1 results}}
  %sum = scf.for %i = %n to %n step %n iter_args(%x = %n) -> index {
  }
  return
}

// -----

func.func @missing_else(%p: i1) {
  // expected-error @below {{must have an else block if defining values}}
  %x = scf.if %p -> i1 {
    scf.yield %p : i1
  }
  return
}

// -----

func.func @repeated_case(%n: index) {
  // expected-error @below {{has duplicate case value: 1}}
  scf.index_switch %n case 1 { scf.yield } case 1 { scf.yield } default { }
  return
}

// -----

func.func @branches_in_affine_loop(%p: i1) {
  // expected-note @below {{lower this op first}}
  affine.for %i = 0 to 4 {
    // expected-error @below {{cannot become branches inside 'affine.for', which holds one block}}
    scf.if %p {
    }
  }
  return
}
