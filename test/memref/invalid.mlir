// RUN: pyopt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @+1 {{incorrect number of dynamic sizes}}
  %0 = memref.alloc() : memref<?xf32>
  return
}
// -----
func.func @f(%m: memref<4x4xf32>, %i: index) {
  // expected-error @+1 {{incorrect number of indices for load, expected 2 but got 1}}
  %0 = memref.load %m[%i] : memref<4x4xf32>
  return
}
// -----
func.func @f(%m: memref<4x4xf32>) {
  // expected-error @+1 {{expected result type to be 'memref<2x2xf32, strided<[4, 1], offset: 5>>'}}
  %0 = memref.subview %m[1, 1] [2, 2] [1, 1] : memref<4x4xf32> to memref<2x2xf32>
  return
}
// -----
func.func @f(%m: memref<4xf32>) {
  // expected-error @+1 {{runs out-of-bounds: 5 >= 4}}
  %0 = memref.subview %m[1] [3] [2] : memref<4xf32> to memref<3xf32, strided<[2], offset: 1>>
  return
}
// -----
func.func @f(%m: memref<2x2xf32, strided<[4, 1]>>) {
  // expected-error @+1 {{collapsing non-contiguous dims}}
  %0 = memref.collapse_shape %m [[0, 1]] : memref<2x2xf32, strided<[4, 1]>> into memref<4xf32, strided<[1]>>
  return
}
// -----
func.func @f(%m: memref<6xf32>) {
  // expected-error @+1 {{collapsed dim size (6) must equal reassociation group size (4)}}
  %0 = memref.expand_shape %m [[0, 1]] output_shape [2, 2] : memref<6xf32> into memref<2x2xf32>
  return
}
// -----
func.func @f(%m: memref<4xf32, strided<[2]>>) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = memref.cast %m : memref<4xf32, strided<[2]>> to memref<4xf32>
  return
}
// -----
func.func @f(%m: memref<f32>, %x: f32) {
  // expected-error @+1 {{with kind 'addi' expects an integer type}}
  %0 = memref.atomic_rmw addi %x, %m[] : (f32, memref<f32>) -> f32
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{'missing' does not reference a valid global memref}}
  %0 = memref.get_global @missing : memref<f32>
  return
}
