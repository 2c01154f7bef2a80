// Every op of the dialect runs, as written and after each pass.
// RUN: pyopt %s --run | filecheck %s
// RUN: pyopt %s --mlir-print-op-generic | pyopt -O3 --run | filecheck %s
// RUN: pyopt %s --normalize-memref-offsets --run | filecheck %s
// RUN: pyopt %s --linearize-memrefs --run | filecheck %s
// RUN: pyopt %s --expand-strided-metadata --canonicalize --run | filecheck %s

memref.global "private" constant @table : memref<2x3xi32> = dense<[[1, 2, 3], [4, 5, 6]]>
memref.global "private" @counter : memref<i32> = uninitialized {alignment = 64}

func.func @buffers(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %seven = arith.constant 7 : i32
  %small = memref.alloc() : memref<2xi32>
  memref.store %seven, %small[%c1] : memref<2xi32>
  %grown = memref.realloc %small(%n) : memref<2xi32> to memref<?xi32>
  %kept = memref.load %grown[%c1] : memref<?xi32>
  %size = memref.dim %grown, %c0 : memref<?xi32>
  // CHECK: 7
  // CHECK-NEXT: 1000
  vector.print %kept : i32
  vector.print %size : index
  memref.dealloc %grown : memref<?xi32>

  %table = memref.get_global @table : memref<2x3xi32>
  %copied = memref.alloca_scope -> (i32) {
    %stack = memref.alloca() : memref<2x3xi32>
    memref.prefetch %table[%c1, %c1], read, locality<3>, data : memref<2x3xi32>
    memref.copy %table, %stack : memref<2x3xi32> to memref<2x3xi32>
    %element = memref.load %stack[%c1, %c1] : memref<2x3xi32>
    memref.alloca_scope.return %element : i32
  }
  // CHECK-NEXT: 5
  vector.print %copied : i32
  return
}

func.func @atomics() {
  %c1 = arith.constant 1 : index
  %three = arith.constant 3 : i32
  %counter = memref.get_global @counter : memref<i32>
  memref.store %three, %counter[] : memref<i32>
  %old = memref.atomic_rmw muli %three, %counter[] : (i32, memref<i32>) -> i32
  %nine = memref.load %counter[] : memref<i32>
  %grid = memref.alloca() : memref<2x2xi32>
  %row = memref.subview %grid[1, 0] [1, 2] [1, 1] : memref<2x2xi32> to memref<2xi32, strided<[1], offset: 2>>
  memref.store %nine, %grid[%c1, %c1] : memref<2x2xi32>
  %ignored = memref.generic_atomic_rmw %row[%c1] : memref<2xi32, strided<[1], offset: 2>> {
  ^bb0(%current: i32):
    %square = arith.muli %current, %current : i32
    memref.atomic_yield %square : i32
  }
  %new = memref.load %grid[%c1, %c1] : memref<2x2xi32>
  // CHECK-NEXT: 3
  // CHECK-NEXT: 81
  vector.print %old : i32
  vector.print %new : i32
  return
}

func.func @reshapes() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %table = memref.get_global @table : memref<2x3xi32>
  %flat = memref.collapse_shape %table [[0, 1]] : memref<2x3xi32> into memref<6xi32>
  %tall = memref.expand_shape %flat [[0, 1]] output_shape [3, 2] : memref<6xi32> into memref<3x2xi32>
  %wide = memref.transpose %tall (i, j) -> (j, i) : memref<3x2xi32> to memref<2x3xi32, strided<[1, 2]>>
  %a = memref.load %wide[%c0, %c2] : memref<2x3xi32, strided<[1, 2]>>
  // CHECK-NEXT: 5
  vector.print %a : i32

  %shape = memref.alloca() : memref<2xindex>
  memref.store %c3, %shape[%c0] : memref<2xindex>
  memref.store %c2, %shape[%c1] : memref<2xindex>
  %shaped = memref.reshape %table(%shape) : (memref<2x3xi32>, memref<2xindex>) -> memref<?x?xi32>
  memref.store %c0, %shape[%c0] : memref<2xindex>
  %b = memref.load %shaped[%c1, %c1] : memref<?x?xi32>
  %rows = memref.dim %shaped, %c0 : memref<?x?xi32>
  %unranked = memref.cast %shaped : memref<?x?xi32> to memref<*xi32>
  %rank = memref.rank %unranked : memref<*xi32>
  // CHECK-NEXT: 4
  // CHECK-NEXT: 3
  // CHECK-NEXT: 2
  vector.print %b : i32
  vector.print %rows : index
  vector.print %rank : index
  return
}

func.func @addresses() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %word = arith.constant 0x0102 : i16
  %raw = memref.alloc() {alignment = 32} : memref<32xi8>
  %other = memref.alloca() : memref<32xi8>
  %aligned = memref.assume_alignment %raw, 32 : memref<32xi8>
  %bytes, %unused = memref.distinct_objects %aligned, %other : memref<32xi8>, memref<32xi8>
  %words = memref.view %bytes[%c8][] : memref<32xi8> to memref<2x2xi16>
  memref.store %word, %words[%c0, %c1] : memref<2x2xi16>
  %tail = memref.subview %bytes[10] [2] [1] : memref<32xi8> to memref<2xi8, strided<[1], offset: 10>>
  %far = memref.memory_space_cast %tail : memref<2xi8, strided<[1], offset: 10>> to memref<2xi8, strided<[1], offset: 10>, 1>
  %low = memref.load %far[%c0] : memref<2xi8, strided<[1], offset: 10>, 1>
  // CHECK-NEXT: 2
  vector.print %low : i8

  %base, %offset, %size, %stride = memref.extract_strided_metadata %tail
      : memref<2xi8, strided<[1], offset: 10>> -> memref<i8>, index, index, index
  %next = memref.reinterpret_cast %base to offset: [11], sizes: [], strides: [] : memref<i8> to memref<i8, strided<[], offset: 11>>
  %high = memref.load %next[] : memref<i8, strided<[], offset: 11>>
  %pointer = memref.extract_aligned_pointer_as_index %tail : memref<2xi8, strided<[1], offset: 10>> -> index
  %misalignment = affine.apply affine_map<(p) -> (p mod 32)>(%pointer)
  // CHECK-NEXT: 10
  // CHECK-NEXT: 1
  // CHECK-NEXT: 0
  vector.print %offset : index
  vector.print %high : i8
  vector.print %misalignment : index
  memref.dealloc %raw : memref<32xi8>
  return
}

func.func @main() {
  %n = arith.constant 1000 : index
  call @buffers(%n) : (index) -> ()
  call @atomics() : () -> ()
  call @reshapes() : () -> ()
  call @addresses() : () -> ()
  return
}
