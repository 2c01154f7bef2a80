// RUN: pyopt %s --warn-memref-offsets --verify-diagnostics > %t.warned
// RUN: pyopt %s | diff - %t.warned

!view = memref<2xf32, strided<[1], offset: ?>>

// expected-warning @+1 {{declares a type with an offset}}
func.func @takes(%view: !view, %i: index) -> (index, f32) {
  // expected-warning @+1 {{splits a view into its base and its offset}}
  %base, %offset, %size, %stride = memref.extract_strided_metadata %view : !view -> memref<f32>, index, index, index
  // expected-warning @+1 {{gives the address of the base}}
  %pointer = memref.extract_aligned_pointer_as_index %view : !view -> index
  // expected-warning @+1 {{counts from the base}}
  %start = memref.reinterpret_cast %view to offset: [0], sizes: [1], strides: [1] : !view to memref<1xf32>
  // expected-warning @+1 {{hides an offset}}
  %hidden = memref.cast %view : !view to memref<*xf32>
  %element = memref.load %view[%i] : !view
  return %offset, %element : index, f32
}

func.func @makes(%m: memref<8xf32>, %i: index) {
  // expected-warning @+1 {{defines a value with an offset}}
  %view = memref.subview %m[%i] [2] [1] : memref<8xf32> to !view
  %head = memref.subview %m[0] [2] [2] : memref<8xf32> to memref<2xf32, strided<[2]>>
  return
}
