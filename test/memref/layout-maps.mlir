// RUN: pyopt %s --normalize-memrefs | filecheck %s
// RUN: pyopt %s --normalize-memrefs --run | filecheck %s --check-prefix=OUT
// RUN: pyopt %s --linearize-memrefs --run | filecheck %s --check-prefix=OUT

#tiled = affine_map<(i, j) -> (i floordiv 2, j floordiv 4, i mod 2, j mod 4)>
#reversed = affine_map<(i) -> (7 - i)>

// CHECK-LABEL: func.func @number(%arg0: memref<2x2x2x4xindex>) -> memref<2x2x2x4xindex>
// CHECK: affine.store {{.*}}[%arg1 floordiv 2, %arg2 floordiv 4, %arg1 mod 2, %arg2 mod 4]
func.func @number(%m: memref<3x8xindex, #tiled>) -> memref<3x8xindex, #tiled> {
  affine.for %i = 0 to 3 {
    affine.for %j = 0 to 8 {
      %number = affine.apply affine_map<(i, j) -> (10 * i + j)>(%i, %j)
      affine.store %number, %m[%i, %j] : memref<3x8xindex, #tiled>
    }
  }
  return %m : memref<3x8xindex, #tiled>
}

// CHECK-LABEL: func.func @dynamic(
// CHECK: memref.alloc({{.*}}) : memref<?x2x2x4xindex>
func.func @dynamic(%rows: index, %i: index) -> index {
  %m = memref.alloc(%rows) : memref<?x8xindex, #tiled>
  %c0 = arith.constant 0 : index
  %size = memref.dim %m, %c0 : memref<?x8xindex, #tiled>
  memref.store %size, %m[%i, %i] : memref<?x8xindex, #tiled>
  %element = memref.load %m[%i, %i] : memref<?x8xindex, #tiled>
  memref.dealloc %m : memref<?x8xindex, #tiled>
  return %element : index
}

// A cast sees the layout, so that stays.
// CHECK-LABEL: func.func @observed(%arg0: memref<8xf32, #map
func.func @observed(%m: memref<8xf32, #reversed>) -> memref<*xf32> {
  %any = memref.cast %m : memref<8xf32, #reversed> to memref<*xf32>
  return %any : memref<*xf32>
}

// The padded shape would not tell how many rows there are.
// CHECK-LABEL: func.func @last_row(%arg0: memref<?x8xindex, #map
func.func @last_row(%m: memref<?x8xindex, #tiled>) -> index {
  %c0 = arith.constant 0 : index
  %rows = memref.dim %m, %c0 : memref<?x8xindex, #tiled>
  %element = affine.load %m[symbol(%rows) - 1, 6] : memref<?x8xindex, #tiled>
  return %element : index
}

func.func @measured() -> index {
  %m = memref.alloca() : memref<3x8xindex, #tiled>
  affine.for %i = 0 to 3 {
    %number = affine.apply affine_map<(i) -> (40 + i)>(%i)
    affine.store %number, %m[%i, 6] : memref<3x8xindex, #tiled>
  }
  %copy = memref.alloca() : memref<3x8xindex, #tiled>
  linalg.copy ins(%m : memref<3x8xindex, #tiled>) outs(%copy : memref<3x8xindex, #tiled>)
  %any = memref.cast %copy : memref<3x8xindex, #tiled> to memref<?x8xindex, #tiled>
  %element = call @last_row(%any) : (memref<?x8xindex, #tiled>) -> index
  return %element : index
}

// CHECK-LABEL: func.func @main(
// CHECK-NOT: #map{{[0-9]*}}>
func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %c7 = arith.constant 7 : index
  %m = memref.alloc() : memref<3x8xindex, #tiled>
  %numbered = call @number(%m) : (memref<3x8xindex, #tiled>) -> memref<3x8xindex, #tiled>
  %element = memref.load %numbered[%c2, %c5] : memref<3x8xindex, #tiled>
  %rows = memref.dim %m, %c0 : memref<3x8xindex, #tiled>
  %stored = call @dynamic(%c7, %c5) : (index, index) -> index
  // OUT: 25
  // OUT-NEXT: 3
  // OUT-NEXT: 7
  vector.print %element : index
  vector.print %rows : index
  vector.print %stored : index

  %flat = memref.alloca() : memref<8xindex>
  %mirror = memref.reinterpret_cast %flat to offset: [7], sizes: [8], strides: [-1] : memref<8xindex> to memref<8xindex, #reversed>
  memref.store %c7, %mirror[%c2] : memref<8xindex, #reversed>
  %mirrored = memref.load %flat[%c5] : memref<8xindex>
  // OUT-NEXT: 7
  vector.print %mirrored : index
  // OUT-NEXT: 42
  %measured = call @measured() : () -> index
  vector.print %measured : index
  memref.dealloc %m : memref<3x8xindex, #tiled>
  return
}
