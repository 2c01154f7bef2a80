// How loops map to the grid. unit/gpu/test_offload.py runs each of these functions.
// RUN: pyopt %s --fast-math --offload-to-gpu | filecheck %s
!matrix = memref<?x?xf64>
!vector = memref<?xf64>

// Neighboring threads take neighboring columns of the input, which is not copied back.
// CHECK-LABEL: func.func @transpose(
// CHECK-COUNT-2: gpu.memcpy
// CHECK: gpu.launch
// CHECK: %[[FAST:.*]] = arith.remui
// CHECK: memref.load %{{.*}}[%{{.*}}, %[[FAST]]]
// CHECK: gpu.memcpy async [%{{.*}}] %arg1,
// CHECK-NOT: gpu.memcpy
func.func @transpose(%a: !matrix {llvm.noalias}, %b: !matrix {llvm.noalias}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = memref.dim %a, %c0 : !matrix
  %n = memref.dim %a, %c1 : !matrix
  affine.for %i = 0 to %m {
    affine.for %j = 0 to %n {
      %x = affine.load %a[%i, %j] : !matrix
      affine.store %x, %b[%j, %i] : !matrix
    }
  }
  return
}

// A block takes a row.
// CHECK-LABEL: func.func @row_sums(
// CHECK: gpu.launch
// CHECK: scf.for
// CHECK: scf.for {{.*}} step %c1024 iter_args
// CHECK: gpu.all_reduce
func.func @row_sums(%a: !matrix {llvm.noalias}, %sums: !vector {llvm.noalias}) {
  linalg.reduce { arith.addf } ins(%a : !matrix) outs(%sums : !vector) dimensions = [1]
  return
}

// A thread takes a column.
// CHECK-LABEL: func.func @column_sums(
// CHECK: gpu.launch
// CHECK-NOT: {{all_reduce|atomic}}
func.func @column_sums(%a: !matrix {llvm.noalias}, %sums: !vector {llvm.noalias}) {
  linalg.reduce { arith.addf } ins(%a : !matrix) outs(%sums : !vector) dimensions = [0]
  return
}

// CHECK-LABEL: func.func @histogram(
// CHECK: gpu.launch
// CHECK: memref.atomic_rmw addi
// CHECK: gpu.terminator
func.func @histogram(%bins: memref<?xi64> {llvm.noalias}, %counts: memref<5xi64> {llvm.noalias}) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i64
  %n = memref.dim %bins, %c0 : memref<?xi64>
  affine.parallel (%i) = (0) to (symbol(%n)) {
    %bin = affine.load %bins[%i] : memref<?xi64>
    %at = arith.index_cast %bin : i64 to index
    %old = memref.atomic_rmw addi %one, %counts[%at] : (i64, memref<5xi64>) -> i64
  }
  return
}

// No copy and no wait stands in the loop over time.
// CHECK-LABEL: func.func @diffuse(
// CHECK: scf.for {{.*}} -> (!gpu.async.token)
// CHECK-NOT: {{gpu.memcpy|gpu.wait}}
// CHECK: gpu.launch async
// CHECK-NOT: {{gpu.memcpy|gpu.wait}}
// CHECK: gpu.launch async
// CHECK-NOT: {{gpu.memcpy|gpu.wait}}
// CHECK: scf.yield {{.*}} : !gpu.async.token
func.func @diffuse(%u: !matrix {llvm.noalias}, %next: !matrix {llvm.noalias}, %steps: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = memref.dim %u, %c0 : !matrix
  %n = memref.dim %u, %c1 : !matrix
  affine.for %t = 0 to %steps {
    affine.for %i = 1 to %m {
      affine.for %j = 1 to %n {
        %up = affine.load %u[%i - 1, %j] : !matrix
        %left = affine.load %u[%i, %j - 1] : !matrix
        %sum = arith.addf %up, %left : f64
        affine.store %sum, %next[%i, %j] : !matrix
      }
    }
    linalg.copy ins(%next : !matrix) outs(%u : !matrix)
  }
  return
}

// The host fetches the one bit that decides whether to launch.
// CHECK-LABEL: func.func @rescale_while_large(
// CHECK: gpu.all_reduce
// CHECK: gpu.memcpy {{.*}} : memref<i1>
// CHECK: scf.if
// CHECK: gpu.launch
func.func @rescale_while_large(%x: !vector, %steps: index) {
  %c0 = arith.constant 0 : index
  %half = arith.constant 0.5 : f64
  %n = memref.dim %x, %c0 : !vector
  affine.for %t = 0 to %steps {
    %top = affine.for %i = 0 to %n iter_args(%most = %half) -> f64 {
      %v = affine.load %x[%i] : !vector
      %more = arith.maximumf %most, %v : f64
      affine.yield %more : f64
    }
    %is_large = arith.cmpf ogt, %top, %half : f64
    scf.if %is_large {
      affine.for %i = 0 to %n {
        %v = affine.load %x[%i] : !vector
        %less = arith.mulf %v, %half : f64
        affine.store %less, %x[%i] : !vector
      }
    }
  }
  return
}

// A scratch buffer that each row reuses does not keep the rows in order.
// CHECK-LABEL: func.func @reverse_rows(
// CHECK-NOT: scf.for
// CHECK: gpu.launch
func.func @reverse_rows(%a: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = memref.dim %a, %c0 : !matrix
  %n = memref.dim %a, %c1 : !matrix
  %row = memref.alloc(%n) : !vector
  affine.for %i = 0 to %m {
    affine.for %j = 0 to %n {
      %v = affine.load %a[%i, %j] : !matrix
      affine.store %v, %row[symbol(%n) - 1 - %j] : !vector
    }
    affine.for %j = 0 to %n {
      %v = affine.load %row[%j] : !vector
      affine.store %v, %a[%i, %j] : !matrix
    }
  }
  memref.dealloc %row : !vector
  return
}

// Where the loops that use it cannot part, each thread gets its own, interleaved with the others.
// CHECK-LABEL: func.func @fold_rows(
// CHECK: gpu.alloc {{.*}} : memref<?x?xf64>
// CHECK: %[[SCRATCH:.*]], %{{.*}} = gpu.alloc {{.*}} : memref<?x?xf64>
// CHECK-NEXT: gpu.launch
// CHECK: memref.store %{{.*}}, %[[SCRATCH]]
// CHECK-NOT: gpu.launch
func.func @fold_rows(%a: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = memref.dim %a, %c0 : !matrix
  %n = memref.dim %a, %c1 : !matrix
  affine.for %i = 0 to %m {
    %row = memref.alloc(%n) : !vector
    affine.for %t = 0 to 3 {
      affine.for %j = 0 to %n {
        %v = affine.load %a[%i, %j] : !matrix
        affine.store %v, %row[symbol(%n) - 1 - %j] : !vector
      }
      affine.for %j = 0 to %n {
        %v = affine.load %row[%j] : !vector
        %w = affine.load %a[%i, %j] : !matrix
        %mixed = math.fma %v, %w, %v : f64
        affine.store %mixed, %a[%i, %j] : !matrix
      }
    }
    memref.dealloc %row : !vector
  }
  return
}

// Arguments that overlap take the loop as written.
// CHECK-LABEL: func.func @shift(
// CHECK: scf.if
// CHECK: gpu.launch
// CHECK: } else {
// CHECK: affine.for
func.func @shift(%from: !vector, %to: !vector) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %from, %c0 : !vector
  affine.for %i = 0 to %n {
    %v = affine.load %from[%i] : !vector
    affine.store %v, %to[%i] : !vector
  }
  return
}

// CHECK-LABEL: func.func @first_largest(
// CHECK: memref.atomic_rmw maximumf
// CHECK: memref.atomic_rmw mins
func.func @first_largest(%x: !vector) -> (f64, index) {
  %c0 = arith.constant 0 : index
  %lowest = arith.constant -1.0e30 : f64
  %n = memref.dim %x, %c0 : !vector
  %top = affine.for %i = 0 to %n iter_args(%most = %lowest) -> f64 {
    %v = affine.load %x[%i] : !vector
    %more = arith.maximumf %most, %v : f64
    affine.yield %more : f64
  }
  %where = affine.for %i = 0 to %n iter_args(%first = %n) -> index {
    %v = affine.load %x[%i] : !vector
    %is_top = arith.cmpf oeq, %v, %top : f64
    %candidate = arith.select %is_top, %i, %n : index
    %earlier = arith.minsi %first, %candidate : index
    affine.yield %earlier : index
  }
  return %top, %where : f64, index
}
