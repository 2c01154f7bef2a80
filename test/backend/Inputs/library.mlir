!view = memref<?xf32, strided<[?], offset: ?>>

func.func @rest(%v: !view) -> (!view, f32, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = memref.dim %v, %c0 : !view
  %shorter = arith.subi %size, %c1 : index
  %rest = memref.subview %v[1] [%shorter] [1] : !view to !view
  %first = memref.load %v[%c0] : !view
  %second = memref.load %v[%c1] : !view
  return %rest, %first, %second : !view, f32, f32
}

func.func @erase_rank(%v: !view) -> memref<*xf32> {
  %unranked = memref.cast %v : !view to memref<*xf32>
  return %unranked : memref<*xf32>
}

func.func @last(%v: !view, %negate: i1) -> f32 attributes {llvm.emit_c_interface} {
  %c0 = arith.constant 0 : index
  %size = memref.dim %v, %c0 : !view
  %x = affine.load %v[symbol(%size) - 1] : !view
  %negated = arith.negf %x : f32
  %result = arith.select %negate, %negated, %x : f32
  return %result : f32
}

func.func @twice(%v: vector<2x2xf32>) -> vector<2x2xf32> {
  %sum = arith.addf %v, %v : vector<2x2xf32>
  return %sum : vector<2x2xf32>
}

func.func @nothing() {
  return
}
