// RUN: pyopt %s --split-input-file --verify-diagnostics

// expected-error @below {{incorrect number of dynamic sizes, has 0, expected 1}}
%0 = tensor.empty() : tensor<?xf32>

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error @below {{are cast incompatible}}
  %0 = tensor.cast %t : tensor<4xf32> to tensor<5xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>, %u: tensor<2xf32>) {
  // expected-error @below {{runs out-of-bounds}}
  %0 = tensor.insert_slice %u into %t[3] [2] [1] : tensor<2xf32> into tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x2xf32>, %b: tensor<4x3xf32>) {
  // expected-error @below {{mismatch along non-concatenated dimension 1}}
  %0 = tensor.concat dim(0) %a, %b : (tensor<4x2xf32>, tensor<4x3xf32>) -> tensor<8x?xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>, %x: f32) {
  // expected-error @below {{does not match the inferred type 'tensor<6xf32>'}}
  %0 = tensor.pad %t low[1] high[1] { ^bb0(%i: index): tensor.yield %x : f32 } : tensor<4xf32> to tensor<7xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>, %m: memref<4xf32>) {
  // expected-error @below {{'writable' must be specified}}
  bufferization.materialize_in_destination %t in %m : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}
