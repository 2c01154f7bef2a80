// RUN: pyopt %s --canonicalize | filecheck %s

// CHECK-LABEL: @constants_reach_types
// CHECK: %alloc = memref.alloc() : memref<4x6xf32>
// CHECK: memref.subview %alloc[1, 0] [1, 6] [1, 1] : memref<4x6xf32> to memref<6xf32, strided<[1], offset: 6>>
func.func @constants_reach_types() -> memref<?xf32, strided<[1], offset: ?>> {
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %m = memref.alloc(%c6) : memref<4x?xf32>
  %n = memref.dim %m, %c1 : memref<4x?xf32>
  %row = memref.subview %m[%c1, 0] [1, %n] [1, 1] : memref<4x?xf32> to memref<?xf32, strided<[1], offset: ?>>
  return %row : memref<?xf32, strided<[1], offset: ?>>
}

// CHECK-LABEL: @promise_of_contiguity_stays
// CHECK: memref.load %cast
func.func @promise_of_contiguity_stays(%m: memref<?xf32, strided<[?]>>, %i: index) -> f32 {
  %contiguous = memref.cast %m : memref<?xf32, strided<[?]>> to memref<?xf32>
  %x = memref.load %contiguous[%i] : memref<?xf32>
  return %x : f32
}

// CHECK-LABEL: @reshapes_cancel
// CHECK-NEXT: return %arg0
func.func @reshapes_cancel(%m: memref<?xf32>, %n: index) -> memref<?xf32> {
  %rows = memref.expand_shape %m [[0, 1]] output_shape [%n, 4] : memref<?xf32> into memref<?x4xf32>
  %flat = memref.collapse_shape %rows [[0, 1]] : memref<?x4xf32> into memref<?xf32>
  return %flat : memref<?xf32>
}

// CHECK-LABEL: @other_sizes_do_not_cancel
// CHECK: memref.expand_shape
func.func @other_sizes_do_not_cancel(%m: memref<?x?xf32>, %a: index, %b: index) -> memref<?x?xf32> {
  %flat = memref.collapse_shape %m [[0, 1]] : memref<?x?xf32> into memref<?xf32>
  %other = memref.expand_shape %flat [[0, 1]] output_shape [%a, %b] : memref<?xf32> into memref<?x?xf32>
  return %other : memref<?x?xf32>
}

// The scope is what keeps the stack from growing with each trip.
// CHECK-LABEL: @scope_in_while
// CHECK: scf.while
// CHECK-NEXT: memref.alloca_scope
// CHECK-NEXT: memref.alloca()
func.func private @consume(memref<4xf32>) -> i1
func.func @scope_in_while() {
  scf.while : () -> () {
    %again = memref.alloca_scope -> (i1) {
      %m = memref.alloca() : memref<4xf32>
      %more = func.call @consume(%m) : (memref<4xf32>) -> i1
      memref.alloca_scope.return %more : i1
    }
    scf.condition(%again)
  } do {
    scf.yield
  }
  return
}
