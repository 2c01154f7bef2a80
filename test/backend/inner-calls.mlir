// A call inside the module keeps its offsets under every ABI, inlined or not.
// RUN: pyopt %s --memref-abi=bare --run | filecheck %s
// RUN: pyopt %s --memref-abi=compact --run | filecheck %s
// RUN: pyopt %s --memref-abi=bare -O2 --run | filecheck %s

!view = memref<2xindex, strided<[1], offset: ?>>
memref.global "private" constant @numbers : memref<4xindex> = dense<[10, 11, 12, 13]>

func.func @describe(%view: !view) -> !view {
  %c0 = arith.constant 0 : index
  %base, %offset, %size, %stride = memref.extract_strided_metadata %view : !view -> memref<index>, index, index, index
  vector.print %offset : index
  %front = memref.reinterpret_cast %view to offset: [0], sizes: [1], strides: [1] : !view to memref<1xindex>
  %first = memref.load %front[%c0] : memref<1xindex>
  vector.print %first : index
  return %view : !view
}

// CHECK:      2
// CHECK-NEXT: 10
// CHECK-NEXT: 2
// CHECK-NEXT: 10
func.func @main() {
  %c2 = arith.constant 2 : index
  %numbers = memref.get_global @numbers : memref<4xindex>
  %view = memref.subview %numbers[%c2] [2] [1] : memref<4xindex> to !view
  %returned = call @describe(%view) : (!view) -> !view
  %again = call @describe(%returned) : (!view) -> !view
  return
}
