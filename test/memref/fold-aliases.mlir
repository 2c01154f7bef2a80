// RUN: pyopt %s --fold-memref-alias-ops | filecheck %s --check-prefixes=CHECK,ALL
// RUN: pyopt %s --fold-memref-alias-ops=only-linear | filecheck %s --check-prefixes=CHECK,LINEAR
// RUN: pyopt %s --fold-memref-alias-ops --linearize-memrefs --canonicalize | filecheck %s --check-prefix=FLAT

!row = memref<4xf32, strided<[2], offset: ?>>

// CHECK-LABEL: @row_of_counter
// CHECK-NOT: memref.subview
// CHECK: affine.store %arg1, %arg0[%arg2, %arg3 * 2 + 1]
func.func @row_of_counter(%m: memref<8x8xf32>, %x: f32) {
  affine.for %i = 0 to 8 {
    %row = memref.subview %m[%i, 1] [1, 4] [1, 2] : memref<8x8xf32> to !row
    affine.for %j = 0 to 4 {
      affine.store %x, %row[%j] : !row
    }
  }
  return
}

// An offset that is no affine value stays in the view, or else the access becomes a plain one.
// CHECK-LABEL: @row_from_memory
// ALL: affine.store %arg2, %subview[%arg3]
// LINEAR: memref.store %arg2, %arg0[
func.func @row_from_memory(%m: memref<8x8xf32>, %rows: memref<4xindex>, %x: f32) {
  affine.for %j = 0 to 4 {
    %i = affine.load %rows[%j] : memref<4xindex>
    %row = memref.subview %m[%i, 1] [1, 4] [1, 2] : memref<8x8xf32> to !row
    affine.store %x, %row[%j] : !row
  }
  return
}

// Linearizing undoes the split.
// CHECK-LABEL: @collapsed
// ALL: affine.delinearize_index %arg1 into (3, 5)
// LINEAR: memref.load %collapse_shape[%arg1]
// FLAT-LABEL: @collapsed
// FLAT-NOT: affine.
// FLAT: memref.load %{{.*}}[%arg1] : memref<15xf32>
func.func @collapsed(%m: memref<3x5xf32>, %i: index) -> f32 {
  %flat = memref.collapse_shape %m [[0, 1]] : memref<3x5xf32> into memref<15xf32>
  %x = memref.load %flat[%i] : memref<15xf32>
  return %x : f32
}

// The end of the view is where the padding starts.
// CHECK-LABEL: @transfers
// CHECK: vector.transfer_read %arg0[
// CHECK: vector.transfer_read %subview[
func.func @transfers(%m: memref<8xf32>, %i: index, %pad: f32) -> (vector<2xf32>, vector<2xf32>) {
  %part = memref.subview %m[2] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 2>>
  %inside = vector.transfer_read %part[%i], %pad {in_bounds = [true]} : memref<4xf32, strided<[1], offset: 2>>, vector<2xf32>
  %padded = vector.transfer_read %part[%i], %pad : memref<4xf32, strided<[1], offset: 2>>, vector<2xf32>
  return %inside, %padded : vector<2xf32>, vector<2xf32>
}
