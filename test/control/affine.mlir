// Every affine op computes the same, however it is simplified or lowered.
// RUN: pyopt %s --run | filecheck %s --match-full-lines
// RUN: pyopt %s --lower-affine | pyopt --run | filecheck %s --match-full-lines
// RUN: pyopt %s --inline --canonicalize | pyopt --run | filecheck %s --match-full-lines

memref.global "private" constant @primes : memref<2x2xi32> = dense<[[2, 3], [5, 7]]>

func.func @show(%a: index, %b: index, %c: index) {
  %all = vector.from_elements %a, %b, %c : vector<3xindex>
  %signed = arith.index_cast %all : vector<3xindex> to vector<3xi64>
  vector.print %signed : vector<3xi64>
  return
}

func.func @indices(%x: index, %by: index) {
  %floor = affine.apply affine_map<(x)[by] -> (x floordiv by)>(%x)[%by]
  %ceil = affine.apply affine_map<(x)[by] -> (x ceildiv by)>(%x)[%by]
  %rest = affine.apply affine_map<(x)[by] -> (x mod by)>(%x)[%by]
  func.call @show(%floor, %ceil, %rest) : (index, index, index) -> ()
  %digits:3 = affine.delinearize_index %x into (%by, 2) : index, index, index
  func.call @show(%digits#0, %digits#1, %digits#2) : (index, index, index) -> ()
  %least = affine.min affine_map<(x) -> (x floordiv 4, 0)>(%x)
  %most = affine.max affine_map<(x) -> (x mod 4, x ceildiv 4)>(%x)
  %swapped = affine.linearize_index [%digits#2, %digits#1] by (2, %by) : index
  func.call @show(%least, %most, %swapped) : (index, index, index) -> ()
  return
}

func.func @reduce(%n: index) {
  %sum, %product, %most = affine.parallel (%i, %j) = (1, max(0, symbol(%n) - 3))
      to (symbol(%n), min(symbol(%n), 9)) step (2, 2)
      reduce ("addf", "muli", "maximumf") -> (f32, i32, f32) {
    %total = affine.apply affine_map<(i, j) -> (i + j)>(%i, %j)
    %integer = arith.index_cast %total : index to i32
    %float = arith.sitofp %integer : i32 to f32
    affine.yield %float, %integer, %float : f32, i32, f32
  }
  vector.print %sum : f32
  vector.print %product : i32
  vector.print %most : f32
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c22 = arith.constant 22 : index
  %negative = arith.constant -7 : index

  // CHECK: ( 7, 8, 1 )
  // CHECK-NEXT: ( 3, 2, 0 )
  // CHECK-NEXT: ( 0, 6, 2 )
  func.call @indices(%c22, %c3) : (index, index) -> ()
  // CHECK-NEXT: ( -3, -2, 2 )
  // CHECK-NEXT: ( -2, 2, 1 )
  // CHECK-NEXT: ( -2, 1, 5 )
  func.call @indices(%negative, %c3) : (index, index) -> ()

  // CHECK-NEXT: 16
  // CHECK-NEXT: 192
  // CHECK-NEXT: 6
  func.call @reduce(%c4) : (index) -> ()
  // CHECK-NEXT: 0
  // CHECK-NEXT: 1
  // CHECK-NEXT: -inf
  func.call @reduce(%c0) : (index) -> ()

  %primes = memref.get_global @primes : memref<2x2xi32>
  %buffer = memref.alloca() : memref<8xi32>
  %row = memref.cast %buffer : memref<8xi32> to memref<?xi32>
  %five = affine.load %primes[1, 0] : memref<2x2xi32>
  affine.for %i = 0 to 8 {
    affine.prefetch %row[%i], write, locality<3>, data : memref<?xi32>
    %value = affine.if affine_set<(i) : (i mod 2 == 0, 4 - i >= 0)>(%i) -> i32 {
      %prime = affine.load %primes[%i floordiv 4, (%i floordiv 2) mod 2] : memref<2x2xi32>
      affine.yield %prime : i32
    } else {
      %own = arith.index_cast %i : index to i32
      %scaled = arith.muli %own, %five : i32
      affine.yield %scaled : i32
    }
    affine.store %value, %row[%i] : memref<?xi32>
  }
  %part = affine.vector_load %row[symbol(%c3) - 2] : memref<?xi32>, vector<2xi32>
  affine.vector_store %part, %row[symbol(%c3) * 2] : memref<?xi32>, vector<2xi32>
  %whole = affine.vector_load %row[0] : memref<?xi32>, vector<8xi32>
  // CHECK-NEXT: ( 2, 5, 3, 15, 5, 25, 5, 3 )
  vector.print %whole : vector<8xi32>
  return
}
