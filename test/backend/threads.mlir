// RUN: pyopt %s --run | filecheck %s --match-full-lines
// RUN: pyopt %s --run --threads=3 --sanitize -g | filecheck %s --match-full-lines
// RUN: pyopt %s --run --threads=0 -O2 | filecheck %s --match-full-lines
// RUN: env OMP_THREAD_LIMIT=2 pyopt %s --run --threads=5 | filecheck %s --match-full-lines
// RUN: pyopt %s --emit=llvm --threads=2 | filecheck %s --check-prefix=LLVM

// LLVM: define internal void @local.copy.chunk({{.*}}ptr noalias {{.*}}ptr noalias
// LLVM: define void @copy(
// LLVM: call void @GOMP_parallel(
func.func @copy(%from: memref<?xi64> {llvm.noalias}, %to: memref<?xi64> {llvm.noalias}, %n: index) {
  scf.forall (%i) in (%n) {
    %x = memref.load %from[%i] : memref<?xi64>
    memref.store %x, %to[%i] : memref<?xi64>
  }
  return
}

// LLVM: define internal void @local.add.chunk(
// LLVM-NOT: noalias
// LLVM: define void @add(
func.func @add(%from: memref<?xi64>, %to: memref<?xi64>, %n: index) {
  affine.parallel (%once, %i) = (0, 0) to (1, symbol(%n)) {
    %x = affine.load %from[%i] : memref<?xi64>
    %y = affine.load %to[%i] : memref<?xi64>
    %sum = arith.addi %x, %y : i64
    affine.store %sum, %to[%i] : memref<?xi64>
  }
  return
}

// LLVM-LABEL: define i64 @small(
// LLVM-NOT: GOMP_parallel
// LLVM: ret i64
func.func @small(%m: memref<?xi64>) -> i64 {
  %sum = affine.parallel (%i) = (0) to (100) reduce ("addi") -> i64 {
    %x = affine.load %m[%i] : memref<?xi64>
    affine.yield %x : i64
  }
  return %sum : i64
}

// Two reductions: one with an identity, and one that keeps its last term.
func.func @reduce(%m: memref<?xi64>, %lower: index, %upper: index) {
  %c7 = arith.constant 7 : index
  %init = arith.constant 1000 : i64
  %sum, %last = scf.parallel (%i) = (%lower) to (%upper) step (%c7) init (%init, %init) -> (i64, i64) {
    %x = memref.load %m[%i] : memref<?xi64>
    scf.reduce(%x, %x : i64, i64) {
    ^bb0(%a: i64, %b: i64):
      %s = arith.addi %a, %b : i64
      scf.reduce.return %s : i64
    }, {
    ^bb0(%a: i64, %b: i64):
      scf.reduce.return %b : i64
    }
  }
  vector.print %sum : i64 punctuation <comma>
  vector.print %last : i64
  return
}

// Few trips, each a long loop of its own length.
func.func @triangle(%n: index) -> f64 {
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
  %total = affine.parallel (%i) = (0) to (4) reduce ("addf") -> f64 {
    %count = affine.for %j = 0 to affine_map<(i)[n] -> (i * 1000 + n)>(%i)[%n] iter_args(%c = %zero) -> f64 {
      %next = arith.addf %c, %one : f64
      affine.yield %next : f64
    }
    affine.yield %count : f64
  }
  return %total : f64
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %n = arith.constant 100001 : index
  %zero = arith.constant 0 : i64
  %a = memref.alloc(%n) : memref<?xi64>
  %b = memref.alloc(%n) : memref<?xi64>
  %counter = memref.alloca() : memref<i64>
  memref.store %zero, %counter[] : memref<i64>
  scf.forall (%i) in (%n) {
    %x = arith.index_cast %i : index to i64
    memref.store %x, %a[%i] : memref<?xi64>
    %old = memref.atomic_rmw addi %x, %counter[] : (i64, memref<i64>) -> i64
  }
  // CHECK: 5000050000
  %counted = memref.load %counter[] : memref<i64>
  vector.print %counted : i64
  func.call @copy(%a, %b, %n) : (memref<?xi64>, memref<?xi64>, index) -> ()
  func.call @add(%b, %b, %n) : (memref<?xi64>, memref<?xi64>, index) -> ()
  // CHECK-NEXT: 9900
  %small = func.call @small(%b) : (memref<?xi64>) -> i64
  vector.print %small : i64
  // CHECK-NEXT: 1428615286, 199996
  // CHECK-NEXT: 1000, 1000
  func.call @reduce(%b, %c3, %n) : (memref<?xi64>, index, index) -> ()
  func.call @reduce(%b, %n, %c0) : (memref<?xi64>, index, index) -> ()
  // CHECK-NEXT: 406004
  %triangle = func.call @triangle(%n) : (index) -> f64
  vector.print %triangle : f64
  memref.dealloc %a : memref<?xi64>
  memref.dealloc %b : memref<?xi64>
  return
}
