// RUN: pyopt %s --run | filecheck %s
// RUN: pyopt %s --run -O2 --sanitize | filecheck %s
// RUN: pyopt %s --run --memref-abi=bare | filecheck %s

memref.global "private" constant @table : memref<2x3xi32> = dense<[[1, 2, 3], [4, 5, 6]]>
memref.global "private" @nibbles : memref<4xi4> = dense<[-8, 7, -1, 2]> {alignment = 64}
memref.global "private" @halves : memref<3xbf16> = dense<1.5>
memref.global "private" @scattered : memref<2x2xf32> = sparse<[[1, 0]], [7.0]>
memref.global "private" @counter : memref<i64> = uninitialized

func.func private @printMemrefI32(memref<*xi32>)
func.func private @printMemrefF32(memref<*xf32>) attributes {llvm.emit_c_interface}

func.func private @second_column(%m: memref<2x3xi32>) -> memref<*xi32> attributes {no_inline} {
  %column = memref.subview %m[0, 1] [2, 1] [1, 1] : memref<2x3xi32> to memref<2xi32, strided<[3], offset: 1>>
  %unranked = memref.cast %column : memref<2xi32, strided<[3], offset: 1>> to memref<*xi32>
  return %unranked : memref<*xi32>
}

func.func private @globals() {
  %c0 = arith.constant 0 : index
  // CHECK: ( -8, 7, -1, 2 )
  %nibbles = memref.get_global @nibbles : memref<4xi4>
  %all = vector.load %nibbles[%c0] : memref<4xi4>, vector<4xi4>
  vector.print %all : vector<4xi4>
  // CHECK-NEXT: 1.5
  %halves = memref.get_global @halves : memref<3xbf16>
  %last = affine.load %halves[2] : memref<3xbf16>
  vector.print %last : bf16
  // CHECK-NEXT: Unranked Memref base@ = 0x{{.*}} rank = 2 offset = 0 sizes = [2, 2] strides = [2, 1] data =
  // CHECK-NEXT{LITERAL}: [[0, 0],
  // CHECK-NEXT: [7, 0]]
  %scattered = memref.get_global @scattered : memref<2x2xf32>
  %unranked = memref.cast %scattered : memref<2x2xf32> to memref<*xf32>
  func.call @printMemrefF32(%unranked) : (memref<*xf32>) -> ()
  return
}

func.func private @unranked() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %table = memref.get_global @table : memref<2x3xi32>
  // CHECK-NEXT: rank = 1 offset = 1 sizes = [2] strides = [3]
  // CHECK-NEXT: [2, 5]
  %column = func.call @second_column(%table) : (memref<2x3xi32>) -> memref<*xi32>
  func.call @printMemrefI32(%column) : (memref<*xi32>) -> ()
  // CHECK-NEXT: ( 1, 2 )
  %rank = memref.rank %column : memref<*xi32>
  %size = memref.dim %column, %c0 : memref<*xi32>
  %both = vector.from_elements %rank, %size : vector<2xindex>
  vector.print %both : vector<2xindex>

  // CHECK-NEXT: sizes = [3, 2] strides = [2, 1]
  // CHECK-NEXT{LITERAL}: [[1, 4],
  // CHECK-NEXT: [2, 5],
  // CHECK-NEXT: [3, 6]]
  %shape = memref.alloca(%c2) : memref<?xi32>
  %extents = arith.constant dense<[3, 2]> : vector<2xi32>
  vector.store %extents, %shape[%c0] : memref<?xi32>, vector<2xi32>
  %flat = memref.alloc() : memref<6xi32>
  %target = memref.reshape %flat(%shape) : (memref<6xi32>, memref<?xi32>) -> memref<*xi32>
  %transposed = memref.transpose %table (i, j) -> (j, i) : memref<2x3xi32> to memref<3x2xi32, strided<[1, 3]>>
  memref.copy %transposed, %target : memref<3x2xi32, strided<[1, 3]>> to memref<*xi32>
  func.call @printMemrefI32(%target) : (memref<*xi32>) -> ()
  memref.dealloc %target : memref<*xi32>
  return
}

func.func private @nested_and_resized() {
  %c0 = arith.constant 0 : index
  %c9 = arith.constant 9 : index
  %table = memref.get_global @table : memref<2x3xi32>
  %row = memref.subview %table[1, 0] [1, 3] [1, 1] : memref<2x3xi32> to memref<3xi32, strided<[1], offset: 3>>
  %any = memref.cast %row : memref<3xi32, strided<[1], offset: 3>> to memref<?xi32, strided<[?], offset: ?>>
  %rows = memref.alloca() : memref<2xmemref<?xi32, strided<[?], offset: ?>>>
  affine.store %any, %rows[1] : memref<2xmemref<?xi32, strided<[?], offset: ?>>>
  %copies = memref.alloca() : memref<2xmemref<?xi32, strided<[?], offset: ?>>>
  memref.copy %rows, %copies : memref<2xmemref<?xi32, strided<[?], offset: ?>>> to memref<2xmemref<?xi32, strided<[?], offset: ?>>>
  %loaded = affine.load %copies[1] : memref<2xmemref<?xi32, strided<[?], offset: ?>>>
  %small = memref.alloc() : memref<3xi32>
  memref.copy %loaded, %small : memref<?xi32, strided<[?], offset: ?>> to memref<3xi32>
  %large = memref.realloc %small(%c9) {alignment = 256} : memref<3xi32> to memref<?xi32>
  %aligned = memref.assume_alignment %large, 256 : memref<?xi32>
  memref.prefetch %aligned[%c0], read, locality<3>, data : memref<?xi32>
  // CHECK-NEXT: ( 4, 5, 6 )
  // CHECK-NEXT: 0
  %kept = vector.load %aligned[%c0] : memref<?xi32>, vector<3xi32>
  vector.print %kept : vector<3xi32>
  %address = memref.extract_aligned_pointer_as_index %large : memref<?xi32> -> index
  %misalignment = affine.apply affine_map<(a) -> (a mod 256)>(%address)
  vector.print %misalignment : index
  memref.dealloc %large : memref<?xi32>
  return
}

#tiled = affine_map<(i, j) -> (i floordiv 2, j floordiv 4, i mod 2, j mod 4)>
#padded = affine_map<(i, j)[pitch] -> (i * pitch + j + 5)>

func.func private @layouts() {
  %c7 = arith.constant 7 : index
  %c11 = arith.constant 11 : index
  %tiled = memref.alloc(%c7) : memref<3x?xindex, #tiled>
  %padded = memref.alloc(%c7)[%c11] : memref<3x?xindex, #padded>
  affine.parallel (%i, %j) = (0, 0) to (3, 7) {
    %value = affine.apply affine_map<(i, j) -> (10 * i + j)>(%i, %j)
    affine.store %value, %tiled[%i, %j] : memref<3x?xindex, #tiled>
  }
  memref.copy %tiled, %padded : memref<3x?xindex, #tiled> to memref<3x?xindex, #padded>
  // CHECK-NEXT: 273
  %sum = affine.parallel (%i, %j) = (0, 0) to (3, 7) reduce ("addi") -> i64 {
    %value = affine.load %padded[%i, %j] : memref<3x?xindex, #padded>
    %number = arith.index_cast %value : index to i64
    affine.yield %number : i64
  }
  vector.print %sum : i64
  memref.dealloc %tiled : memref<3x?xindex, #tiled>
  memref.dealloc %padded : memref<3x?xindex, #padded>
  return
}

func.func private @atomics() {
  %c3 = arith.constant 3.0 : f16
  %cell = memref.alloca() : memref<f16>
  memref.store %c3, %cell[] : memref<f16>
  // CHECK-NEXT: ( 3, 6, 18, -18 )
  %first = memref.atomic_rmw addf %c3, %cell[] : (f16, memref<f16>) -> f16
  %second = memref.atomic_rmw mulf %c3, %cell[] : (f16, memref<f16>) -> f16
  %third = memref.generic_atomic_rmw %cell[] : memref<f16> {
  ^bb0(%old: f16):
    %negated = arith.negf %old : f16
    memref.atomic_yield %negated : f16
  }
  %last = memref.load %cell[] : memref<f16>
  %seen = vector.from_elements %first, %second, %third, %last : vector<4xf16>
  vector.print %seen : vector<4xf16>
  return
}

// Together these allocations are far larger than any stack.
func.func private @allocas_in_loops(%size: index) attributes {no_inline} {
  %one = arith.constant 1 : i64
  %counter = memref.get_global @counter : memref<i64>
  affine.for %i = 0 to 100000 {
    %fixed = memref.alloca() : memref<4096xi64>
    %sized = memref.alloca(%size) : memref<?xi64>
    affine.store %one, %fixed[%i mod 4096] : memref<4096xi64>
    %x = affine.load %fixed[%i mod 4096] : memref<4096xi64>
    affine.store %x, %sized[0] : memref<?xi64>
    memref.alloca_scope {
      %inner = memref.alloca(%size) : memref<?xi64>
      memref.copy %sized, %inner : memref<?xi64> to memref<?xi64>
    }
    %y = affine.load %sized[0] : memref<?xi64>
    %old = memref.atomic_rmw addi %y, %counter[] : (i64, memref<i64>) -> i64
  }
  // CHECK-NEXT: 100000
  %total = memref.load %counter[] : memref<i64>
  vector.print %total : i64
  return
}

// Each trip's buffer is still in use during the next.
func.func private @carried_alloca() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %start = memref.alloca() : memref<index>
  memref.store %c0, %start[] : memref<index>
  cf.br ^loop(%start : memref<index>)
^loop(%previous: memref<index>):
  %fresh = memref.alloca() : memref<index>
  memref.store %c3, %fresh[] : memref<index>
  %count = memref.load %previous[] : memref<index>
  %next = affine.apply affine_map<(n) -> (n + 1)>(%count)
  memref.store %next, %fresh[] : memref<index>
  %more = arith.cmpi ult, %next, %c3 : index
  cf.cond_br %more, ^loop(%fresh : memref<index>), ^done
^done:
  // CHECK-NEXT: 3
  vector.print %next : index
  return
}

func.func @main() {
  %size = arith.constant 64 : index
  func.call @globals() : () -> ()
  func.call @unranked() : () -> ()
  func.call @nested_and_resized() : () -> ()
  func.call @layouts() : () -> ()
  func.call @atomics() : () -> ()
  func.call @allocas_in_loops(%size) : (index) -> ()
  func.call @carried_alloca() : () -> ()
  return
}
