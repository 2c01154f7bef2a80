// Offsets in places that have room for only one value: memory, unranked memrefs and globals.
// RUN: pyopt %s --run | filecheck %s
// RUN: pyopt %s --normalize-memref-offsets -o %t.mlir
// RUN: filecheck %s --check-prefix=NONE < %t.mlir
// RUN: pyopt %t.mlir --run | filecheck %s
// RUN: pyopt %t.mlir -O2 --run | filecheck %s

// NONE-NOT: , offset:

!row = memref<?xindex, strided<[?], offset: ?>>
!pair = memref<2xindex, strided<[2], offset: 3>>
!reversed = memref<3xindex, strided<[-2], offset: 5>>

memref.global "private" @numbers : memref<8xindex> = dense<[10, 11, 12, 13, 14, 15, 16, 17]>
memref.global "private" @sevens : !reversed = dense<7>
memref.global "private" @saved : memref<!pair> = uninitialized

func.func private @show(%row: !row) {
  %c1 = arith.constant 1 : index
  %base, %offset, %size, %stride = memref.extract_strided_metadata %row : !row -> memref<index>, index, index, index
  %second = memref.load %row[%c1] : !row
  %facts = vector.from_elements %offset, %size, %stride, %second : vector<4xindex>
  vector.print %facts : vector<4xindex>
  return
}

func.func private @show_all(%rows: memref<2x!row>) {
  affine.for %i = 0 to 2 {
    %row = affine.load %rows[%i] : memref<2x!row>
    func.call @show(%row) : (!row) -> ()
  }
  return
}

func.func private @show_unranked(%any: memref<*xindex>) -> memref<*xindex> {
  %c0 = arith.constant 0 : index
  %rank = memref.rank %any : memref<*xindex>
  %size = memref.dim %any, %c0 : memref<*xindex>
  %shape = vector.from_elements %rank, %size : vector<2xindex>
  vector.print %shape : vector<2xindex>
  %row = memref.cast %any : memref<*xindex> to !row
  call @show(%row) : (!row) -> ()
  return %any : memref<*xindex>
}

func.func private @choose(%first: i1, %a: memref<*xindex>, %b: memref<*xindex>) -> memref<*xindex> {
  cf.cond_br %first, ^chosen(%a : memref<*xindex>), ^chosen(%b : memref<*xindex>)
^chosen(%any: memref<*xindex>):
  %same = call @show_unranked(%any) : (memref<*xindex>) -> memref<*xindex>
  return %same : memref<*xindex>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %false = arith.constant false
  %numbers = memref.get_global @numbers : memref<8xindex>
  %pair = memref.subview %numbers[3] [2] [2] : memref<8xindex> to !pair
  %shifted = memref.cast %pair : !pair to !row
  %whole = memref.cast %numbers : memref<8xindex> to !row

  // CHECK:      ( 3, 2, 2, 15 )
  // CHECK-NEXT: ( 0, 8, 1, 11 )
  %rows = memref.alloca() : memref<2x!row>
  memref.store %shifted, %rows[%c0] : memref<2x!row>
  memref.store %whole, %rows[%c1] : memref<2x!row>
  %copies = memref.alloc() : memref<2x!row>
  memref.copy %rows, %copies : memref<2x!row> to memref<2x!row>
  call @show_all(%copies) : (memref<2x!row>) -> ()
  memref.dealloc %copies : memref<2x!row>

  // CHECK-NEXT: 13
  %saved = memref.get_global @saved : memref<!pair>
  memref.store %pair, %saved[] : memref<!pair>
  %restored = memref.load %saved[] : memref<!pair>
  %first = memref.load %restored[%c0] : !pair
  vector.print %first : index

  // CHECK-NEXT: ( 1, 2 )
  // CHECK-NEXT: ( 3, 2, 2, 15 )
  // CHECK-NEXT: ( 1, 8 )
  // CHECK-NEXT: ( 0, 8, 1, 11 )
  // CHECK-NEXT: 11
  // CHECK-NEXT: 10
  %a = memref.cast %pair : !pair to memref<*xindex>
  %b = memref.cast %numbers : memref<8xindex> to memref<*xindex>
  %x = call @choose(%true, %a, %b) : (i1, memref<*xindex>, memref<*xindex>) -> memref<*xindex>
  %y = call @choose(%false, %a, %b) : (i1, memref<*xindex>, memref<*xindex>) -> memref<*xindex>
  %plain = memref.cast %y : memref<*xindex> to memref<?xindex>
  %second = memref.load %plain[%c1] : memref<?xindex>
  vector.print %second : index
  %base = memref.reinterpret_cast %x to offset: [0], sizes: [1], strides: [1] : memref<*xindex> to memref<1xindex>
  %start = memref.load %base[%c0] : memref<1xindex>
  vector.print %start : index

  // An index prints as unsigned; the stride is -2.
  // CHECK-NEXT: ( 5, 3, 18446744073709551614, 13 )
  // CHECK-NEXT: 7
  %sevens = memref.get_global @sevens : !reversed
  memref.store %first, %sevens[%c1] : !reversed
  %backwards = memref.cast %sevens : !reversed to !row
  call @show(%backwards) : (!row) -> ()
  %untouched = memref.load %sevens[%c0] : !reversed
  vector.print %untouched : index

  // CHECK-NEXT: 15
  %poison = ub.poison : !row
  %picked = arith.select %true, %shifted, %poison : !row
  %clone = bufferization.clone %picked : !row to !row
  %cloned = memref.load %clone[%c1] : !row
  vector.print %cloned : index
  memref.dealloc %clone : !row
  return
}
