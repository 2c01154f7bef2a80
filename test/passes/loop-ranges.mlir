// Passes that count iterations in another way, or move a buffer, leave the output as it was.
// RUN: pyopt %s --affine-loop-normalize --scf-for-loop-peeling --promote-buffers-to-stack \
// RUN:   --scf-parallel-loop-tiling=parallel-loop-tile-sizes=2,3 --drop-equivalent-buffer-results -o %t
// RUN: filecheck %s --check-prefix=IR < %t
// RUN: pyopt %t --sanitize --run | filecheck %s

// IR: func.func private @count({{.*}}: index) {
// IR: affine.for %{{.*}} = 0 to #{{[^ ]*}} {
// IR-COUNT-2: scf.for
// IR-COUNT-2: scf.parallel
// IR: memref.alloca
// IR-NOT: dealloc
func.func private @count(%sums: memref<3xi64>, %n: index) -> memref<3xi64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  affine.for %i = 2 to %n step 3 {
    %k = arith.index_cast %i : index to i64
    %old = memref.atomic_rmw addi %k, %sums[%c0] : (i64, memref<3xi64>) -> i64
  }
  %total = scf.for %i = %c2 to %n step %c3 iter_args(%sum = %c0) -> index {
    %next = arith.addi %sum, %i : index
    scf.yield %next : index
  }
  %wide = arith.index_cast %total : index to i64
  memref.store %wide, %sums[%c1] : memref<3xi64>
  scf.parallel (%i, %j) = (%c2, %c0) to (%n, %c2) step (%c3, %c1) {
    %k = arith.index_cast %i : index to i64
    %old = memref.atomic_rmw addi %k, %sums[%c2] : (i64, memref<3xi64>) -> i64
  }
  return %sums : memref<3xi64>
}

func.func @show(%n: index) {
  %c0 = arith.constant 0 : index
  %zeros = arith.constant dense<0> : vector<3xi64>
  %sums = memref.alloc() : memref<3xi64>
  vector.store %zeros, %sums[%c0] : memref<3xi64>, vector<3xi64>
  %same = call @count(%sums, %n) : (memref<3xi64>, index) -> memref<3xi64>
  %all = vector.load %same[%c0] : memref<3xi64>, vector<3xi64>
  vector.print %all : vector<3xi64>
  %own = memref.alloc() : memref<3xi64>
  vector.store %all, %own[%c0] : memref<3xi64>, vector<3xi64>
  memref.dealloc %own : memref<3xi64>
  return
}

func.func @main() {
  %nine = arith.constant 9 : index
  %minus_four = arith.constant -4 : index
  call @show(%nine) : (index) -> ()
  // CHECK: ( 15, 15, 30 )
  call @show(%minus_four) : (index) -> ()
  // CHECK: ( 0, 0, 0 )
  return
}
