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

func.func @swap_rows(%v: vector<2x4xf32>) -> vector<2x4xf32> attributes {llvm.emit_c_interface} {
  %swapped = vector.shuffle %v, %v [1, 0] : vector<2x4xf32>, vector<2x4xf32>
  return %swapped : vector<2x4xf32>
}

func.func @negated(%a: i24, %b: i7, %c: i1) -> (i24, i7, i1) {
  %minus_a = arith.constant -1 : i24
  %minus_b = arith.constant -1 : i7
  %true = arith.constant true
  %x = arith.muli %a, %minus_a : i24
  %y = arith.muli %b, %minus_b : i7
  %z = arith.xori %c, %true : i1
  return %x, %y, %z : i24, i7, i1
}

func.func @pair(%x: f32, %n: i40) -> (i40, f32) attributes {llvm.emit_c_interface} {
  return %n, %x : i40, f32
}
