// RUN: pyopt %s --split-input-file --verify-diagnostics

func.func @narrowing_extension(%x: i32) {
  // expected-error @+1 {{'i32' and result type 'i16' are cast incompatible}}
  %0 = arith.extsi %x : i32 to i16
  return
}

// -----

func.func @cast_changes_shape(%x: tensor<?xi32>) {
  // expected-error @+1 {{requires the same shape}}
  %0 = arith.sitofp %x : tensor<?xi32> to tensor<4xf32>
  return
}

// -----

func.func @index_to_index(%x: index) {
  // expected-error @+1 {{cast incompatible}}
  %0 = index.casts %x : index to index
  return
}

// -----

func.func @wrong_flags(%x: i32) {
  // expected-error @+1 {{'arith.andi' does not take 'overflow'}}
  %0 = arith.andi %x, %x overflow<nsw> : i32
  return
}

// -----

func.func @float_predicate(%x: i32) {
  // expected-error @+1 {{but found 'olt'}}
  %0 = arith.cmpi olt, %x, %x : i32
  return
}

// -----

func.func @mismatched_condition(%c: vector<2xi1>, %x: vector<3xf32>) {
  // expected-error @+1 {{same shape}}
  %0 = arith.select %c, %x, %x : vector<2xi1>, vector<3xf32>
  return
}

// -----

func.func @scalar_power(%x: vector<2xf32>, %n: i32) {
  // expected-error @+1 {{requires the same shape}}
  %0 = math.fpowi %x, %n : vector<2xf32>, i32
  return
}

// -----

func.func @missing_case_values(%x: i32) {
  // expected-error @+1 {{number of case values (0) should match number of case destinations (1)}}
  "cf.switch"(%x)[^exit, ^exit] <{case_operand_segments = array<i32: 0>, operandSegmentSizes = array<i32: 1, 0, 0>}> : (i32) -> ()
^exit:
  return
}

// -----

func.func @one_weight(%c: i1) {
  // expected-error @+1 {{number of branch weights}}
  cf.cond_br %c weights([1]), ^exit, ^exit
^exit:
  return
}
