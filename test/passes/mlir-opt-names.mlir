// Passes that Makefiles for mlir-opt name. Each does its work, and leaves the output as it was.
// RUN: pyopt %s --run | filecheck %s

// RUN: pyopt %s --arith-expand --memref-expand --expand-realloc --affine-expand-index-ops \
// RUN:   --convert-tensor-to-linalg --empty-tensor-to-alloc-tensor --mem2reg -o %t.expanded
// RUN: not grep -E 'ceildiv|floordivsi|maxsi|memref.reshape|realloc\b|linearize|tensor.(pad|empty)|memref<i32>' %t.expanded
// RUN: pyopt %t.expanded --run | filecheck %s

// RUN: pyopt %s --one-shot-bufferize=function-boundary-type-conversion=identity-layout-map \
// RUN:   --buffer-results-to-out-params='hoist-static-allocs add-result-attr' \
// RUN:   --ownership-based-buffer-deallocation --buffer-deallocation-simplification \
// RUN:   --bufferization-lower-deallocations --convert-linalg-to-parallel-loops \
// RUN:   --scf-forall-to-parallel --convert-scf-to-cf --mem2reg --lift-cf-to-scf -o %t.buffers
// RUN: grep -q 'memref<4xf32> {bufferize.result}) {' %t.buffers
// RUN: not grep -E 'linalg|forall|memref<i32>' %t.buffers
// RUN: pyopt %t.buffers --sanitize --run | filecheck %s

// RUN: pyopt %s --one-shot-bufferize --convert-linalg-to-affine-loops \
// RUN:   --affine-super-vectorize='virtual-vector-size=2,4 test-fastest-varying=1,0' -o %t.vectors
// RUN: grep -q 'vector<4xf32>' %t.vectors
// RUN: pyopt %t.vectors --run | filecheck %s

func.func @quotients(%a: i32, %b: i32) {
  %up = arith.ceildivsi %a, %b : i32
  %down = arith.floordivsi %a, %b : i32
  %unsigned = arith.ceildivui %a, %b : i32
  %most = arith.maxsi %a, %b : i32
  %all = vector.from_elements %up, %down, %unsigned, %most : vector<4xi32>
  vector.print %all : vector<4xi32>
  return
}

// The sum of the odd numbers below %n, in a slot.
func.func @odd_sum(%n: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %slot = memref.alloca() : memref<i32>
  memref.store %zero, %slot[] : memref<i32>
  scf.for %i = %zero to %n step %one : i32 {
    %is_odd = arith.trunci %i : i32 to i1
    scf.if %is_odd {
      %old = memref.load %slot[] : memref<i32>
      %new = arith.addi %old, %i : i32
      memref.store %new, %slot[] : memref<i32>
    }
  }
  %sum = memref.load %slot[] : memref<i32>
  return %sum : i32
}

func.func private @row_sums(%m: tensor<4x5xf32>) -> tensor<4xf32> {
  %ten = arith.constant 10.0 : f32
  %padded = tensor.pad %m low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %ten : f32
  } : tensor<4x5xf32> to tensor<4x7xf32>
  %empty = tensor.empty() : tensor<4xf32>
  %start = linalg.fill ins(%ten : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %sums = linalg.reduce { arith.addf } ins(%padded : tensor<4x7xf32>) outs(%start : tensor<4xf32>) dimensions = [1]
  return %sums : tensor<4xf32>
}

func.func @regrown(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %small = memref.alloc() : memref<4xindex>
  scf.forall (%i) in (4) {
    memref.store %i, %small[%i] : memref<4xindex>
  }
  %large = memref.realloc %small(%n) : memref<4xindex> to memref<?xindex>
  %shape = memref.alloca() : memref<2xindex>
  %rows, %columns = affine.delinearize_index %n into (2) : index, index
  memref.store %rows, %shape[%c0] : memref<2xindex>
  memref.store %c2, %shape[%c1] : memref<2xindex>
  %matrix = memref.reshape %large(%shape) : (memref<?xindex>, memref<2xindex>) -> memref<?x?xindex>
  %element = memref.load %matrix[%c1, %c1] : memref<?x?xindex>
  vector.print %element : index
  memref.dealloc %large : memref<?xindex>
  return
}

func.func @main() {
  %seven = arith.constant 7 : i32
  %two = arith.constant 2 : i32
  %minus_two = arith.constant -2 : i32
  %minus_six = arith.constant -6 : i32
  call @quotients(%seven, %two) : (i32, i32) -> ()
  // CHECK: ( 4, 3, 4, 7 )
  call @quotients(%seven, %minus_two) : (i32, i32) -> ()
  // CHECK-NEXT: ( -3, -4, 1, 7 )
  call @quotients(%minus_six, %minus_two) : (i32, i32) -> ()
  // CHECK-NEXT: ( 3, 3, 1, -2 )
  %sum = call @odd_sum(%seven) : (i32) -> i32
  vector.print %sum : i32
  // CHECK-NEXT: 9
  %m = arith.constant dense<2.0> : tensor<4x5xf32>
  %sums = call @row_sums(%m) : (tensor<4x5xf32>) -> tensor<4xf32>
  %c3 = arith.constant 3 : index
  %last = tensor.extract %sums[%c3] : tensor<4xf32>
  vector.print %last : f32
  // CHECK-NEXT: 40
  %c6 = arith.constant 6 : index
  call @regrown(%c6) : (index) -> ()
  // CHECK-NEXT: 3
  return
}
