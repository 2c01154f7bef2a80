// The forms that canonicalization reaches. Random programs in test/unit check what they compute.
// RUN: pyopt %s --canonicalize | filecheck %s

// CHECK-LABEL: func.func @known_elements
// CHECK-NEXT: %[[FOUR:.*]] = arith.constant 4 : i32
// CHECK-NEXT: return %[[FOUR]], %arg0, %arg0, %arg1
func.func @known_elements(%x: i32, %i: index, %t: tensor<?xi32>) -> (i32, i32, i32, index) {
  %c1 = arith.constant 1 : index
  %table = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %square = tensor.expand_shape %table [[0, 1]] output_shape [2, 2] : tensor<4xi32> into tensor<2x2xi32>
  %a = tensor.extract %square[%c1, %c1] : tensor<2x2xi32>
  %listed = tensor.from_elements %a, %x : tensor<2xi32>
  %b = tensor.extract %listed[%c1] : tensor<2xi32>
  %changed = tensor.insert %x into %t[%i] : tensor<?xi32>
  %c = tensor.extract %changed[%i] : tensor<?xi32>
  %counting = tensor.generate %i {
  ^bb0(%j: index):
    tensor.yield %j : index
  } : tensor<?xindex>
  %d = tensor.extract %counting[%i] : tensor<?xindex>
  return %a, %b, %c, %d : i32, i32, i32, index
}

// CHECK-LABEL: func.func @static_slice
// CHECK-NEXT: %[[TILE:.*]] = tensor.extract_slice %arg0[2] [2] [1] : tensor<8xf32> to tensor<2xf32>
// CHECK-NEXT: %[[NEW:.*]] = tensor.insert_slice %[[TILE]] into %arg0[0] [2] [1]
// CHECK-NEXT: return %[[NEW]]
func.func @static_slice(%t: tensor<8xf32>) -> tensor<8xf32> {
  %c2 = arith.constant 2 : index
  %any = tensor.cast %t : tensor<8xf32> to tensor<?xf32>
  %tile = tensor.extract_slice %any[%c2] [%c2] [1] : tensor<?xf32> to tensor<?xf32>
  %new = tensor.insert_slice %tile into %any[0] [%c2] [1] : tensor<?xf32> into tensor<?xf32>
  %r = tensor.cast %new : tensor<?xf32> to tensor<8xf32>
  return %r : tensor<8xf32>
}

// Numbers would make it invalid, though it may never run.
// CHECK-LABEL: func.func @slice_out_of_bounds
// CHECK: tensor.extract_slice %arg0[%c9]
func.func @slice_out_of_bounds(%t: tensor<8xf32>) -> tensor<2xf32> {
  %c9 = arith.constant 9 : index
  %tile = tensor.extract_slice %t[%c9] [2] [1] : tensor<8xf32> to tensor<2xf32>
  return %tile : tensor<2xf32>
}

// Two dynamic sizes may share their product out differently.
// CHECK-LABEL: func.func @reshapes
// CHECK-NEXT: tensor.collapse_shape %arg1
// CHECK-NEXT: %[[KEPT:.*]] = tensor.expand_shape
// CHECK-NEXT: return %arg0, %[[KEPT]]
func.func @reshapes(%a: tensor<?x4xf32>, %b: tensor<?x?xf32>, %n: index) -> (tensor<?x4xf32>, tensor<?x?xf32>) {
  %flat = tensor.collapse_shape %a [[0, 1]] : tensor<?x4xf32> into tensor<?xf32>
  %same = tensor.expand_shape %flat [[0, 1]] output_shape [%n, 4] : tensor<?xf32> into tensor<?x4xf32>
  %line = tensor.collapse_shape %b [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  %other = tensor.expand_shape %line [[0, 1]] output_shape [%n, %n] : tensor<?xf32> into tensor<?x?xf32>
  return %same, %other : tensor<?x4xf32>, tensor<?x?xf32>
}

// CHECK-LABEL: func.func @paddings
// CHECK-NEXT: tensor.pad %arg0 low[3] high[1]
// CHECK-NOT: tensor.pad
func.func @paddings(%t: tensor<4xf32>, %x: f32) -> tensor<8xf32> {
  %a = tensor.pad %t low[1] high[1] { ^bb0(%i: index): tensor.yield %x : f32 } : tensor<4xf32> to tensor<6xf32>
  %b = tensor.pad %a low[2] high[0] { ^bb0(%i: index): tensor.yield %x : f32 } : tensor<6xf32> to tensor<8xf32>
  return %b : tensor<8xf32>
}

// CHECK-LABEL: func.func @buffers
// CHECK-NEXT: %[[NEW:.*]] = bufferization.alloc_tensor(%arg1) : tensor<2x?xf32>
// CHECK-NEXT: %[[CAST:.*]] = tensor.cast %[[NEW]]
// CHECK-NEXT: return %arg0, %[[CAST]], %arg1, %arg2
func.func @buffers(%t: tensor<4xf32>, %n: index, %own: memref<4xf32>) -> (tensor<4xf32>, tensor<?x?xf32>, index, memref<4xf32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %m = bufferization.to_buffer %t read_only : tensor<4xf32> to memref<4xf32>
  %same = bufferization.to_tensor %m : memref<4xf32> to tensor<4xf32>
  %new = bufferization.alloc_tensor(%c2, %n) : tensor<?x?xf32>
  %size = tensor.dim %new, %c1 : tensor<?x?xf32>
  %clone = bufferization.clone %own : memref<4xf32> to memref<4xf32>
  memref.dealloc %own : memref<4xf32>
  return %same, %new, %size, %clone : tensor<4xf32>, tensor<?x?xf32>, index, memref<4xf32>
}
