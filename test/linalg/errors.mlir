// RUN: pyopt %s --split-input-file --verify-diagnostics --linalg-decompose

func.func @sizes(%a: memref<2x3xf32>, %b: memref<4x2xf32>, %c: memref<2x2xf32>) {
  // expected-error @+1 {{operand #1 has shape's dimension #0 to be 3, but found 4}}
  linalg.matmul ins(%a, %b : memref<2x3xf32>, memref<4x2xf32>) outs(%c : memref<2x2xf32>)
  return
}

// -----

func.func @window(%x: memref<5xf32>, %w: memref<3xf32>, %y: memref<4xf32>) {
  // expected-error @+1 {{to be greater than or equal to 6, but found 5}}
  linalg.conv_1d ins(%x, %w : memref<5xf32>, memref<3xf32>) outs(%y : memref<4xf32>)
  return
}

// -----

func.func @mixed(%a: tensor<2xf32>, %b: memref<2xf32>) {
  // expected-error @+1 {{expected to have pure tensor or buffer semantics}}
  linalg.copy ins(%a : tensor<2xf32>) outs(%b : memref<2xf32>)
  return
}

// -----

func.func @integer_exponential(%a: memref<2xi32>) {
  // expected-error @+1 {{unsupported operation: 'exp' on 'i32'}}
  linalg.exp ins(%a : memref<2xi32>) outs(%a : memref<2xi32>)
  return
}

// -----

func.func @arity(%a: memref<2xf32>) {
  // expected-error @+1 {{expected 2 input(s) and 1 output, but got 1 and 1}}
  linalg.add ins(%a : memref<2xf32>) outs(%a : memref<2xf32>)
  return
}

// -----

func.func @loop_without_size(%a: memref<2xf32>) {
  // expected-error @+1 {{no operand gives the size of loop #1}}
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
      outs(%a : memref<2xf32>) {
  ^bb0(%x: f32):
    linalg.yield %x : f32
  }
  return
}

// -----

func.func @index_of_no_loop(%a: memref<2xindex>) {
  linalg.map outs(%a : memref<2xindex>) (%old: index) {
    // expected-error @+1 {{expected dim (1) to be lower than the number of loops (1)}}
    %i = linalg.index 1 : index
    linalg.yield %i : index
  }
  return
}

// -----

func.func @permutation(%a: memref<2x2xf32>) {
  // expected-error @+1 {{permutation is not valid}}
  linalg.transpose ins(%a : memref<2x2xf32>) outs(%a : memref<2x2xf32>) permutation = [1, 1]
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @nothing_contracted(%a: memref<2xf32>) {
  // expected-error @+1 {{do not specify a contracting dimension}}
  linalg.contract indexing_maps = [#i, #i, #i] ins(%a, %a : memref<2xf32>, memref<2xf32>) outs(%a : memref<2xf32>)
  return
}

// -----

func.func @partial_tile(%a: tensor<5xf32>, %b: tensor<3x2xf32>) {
  // expected-error @+1 {{Only full tiles are supported when padding_value is not set}}
  %p = linalg.pack %a inner_dims_pos = [0] inner_tiles = [2] into %b : tensor<5xf32> -> tensor<3x2xf32>
  return
}

// -----

func.func @integer_softmax(%a: memref<2xi32>) {
  // expected-error @+1 {{needs floating-point elements to be compiled}}
  linalg.softmax dimension(0) ins(%a : memref<2xi32>) outs(%a : memref<2xi32>)
  return
}

// -----

func.func @fault_in_implied_body(%a: memref<2xf32>, %b: memref<2xf64>) {
  // expected-error @+1 {{'arith.addf' op requires the same type for all operands and results}}
  linalg.add ins(%a, %b : memref<2xf32>, memref<2xf64>) outs(%a : memref<2xf32>)
  return
}
