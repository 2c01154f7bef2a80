// RUN: pyopt %s --buffer-deallocation-pipeline --emit=obj -o %t.o
// RUN: cc %S/Inputs/checked_heap.c %t.o -Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=free -o %t
// RUN: %t | filecheck %s

func.func private @new(%x: i32) -> memref<i32> {
  %m = memref.alloc() : memref<i32>
  memref.store %x, %m[] : memref<i32>
  return %m : memref<i32>
}

func.func private @show(%m: memref<i32>) {
  %x = memref.load %m[] : memref<i32>
  vector.print %x : i32
  return
}

// The caller frees both results, so an argument and a repeated buffer come back as copies.
func.func private @either(%c: i1, %m: memref<i32>) -> (memref<i32>, memref<i32>) {
  %two = arith.constant 2 : i32
  %own = func.call @new(%two) : (i32) -> memref<i32>
  %chosen = arith.select %c, %m, %own : memref<i32>
  return %chosen, %chosen : memref<i32>, memref<i32>
}

func.func private @release(%m: memref<i32>) {
  memref.dealloc %m : memref<i32>
  return
}

func.func private @fibonacci(%n: index) -> memref<i32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %start = memref.alloca() : memref<i32>
  memref.store %one, %start[] : memref<i32>
  cf.br ^head(%c0, %start, %start : index, memref<i32>, memref<i32>)
^head(%i: index, %a: memref<i32>, %b: memref<i32>):
  %more = arith.cmpi ult, %i, %n : index
  cf.cond_br %more, ^body, ^exit
^body:
  %x = memref.load %a[] : memref<i32>
  %y = memref.load %b[] : memref<i32>
  %sum = arith.addi %x, %y : i32
  %c = func.call @new(%sum) : (i32) -> memref<i32>
  %next = arith.addi %i, %c1 : index
  cf.br ^head(%next, %b, %c : index, memref<i32>, memref<i32>)
^exit:
  return %b : memref<i32>
}

func.func @run() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %one = arith.constant 1 : i32
  %m = func.call @new(%one) : (i32) -> memref<i32>
  %last = scf.for %i = %c0 to %c5 step %c1 iter_args(%old = %m) -> memref<i32> {
    %is_early = arith.cmpi ule, %i, %c1 : index
    %a, %b = func.call @either(%is_early, %old) : (i1, memref<i32>) -> (memref<i32>, memref<i32>)
    // CHECK-COUNT-2: 1
    // CHECK-COUNT-3: 2
    func.call @show(%a) : (memref<i32>) -> ()
    scf.yield %b : memref<i32>
  }
  %mine = bufferization.clone %last : memref<i32> to memref<i32>
  // CHECK-NEXT: 2
  func.call @show(%mine) : (memref<i32>) -> ()
  func.call @release(%mine) : (memref<i32>) -> ()

  %none = func.call @fibonacci(%c0) : (index) -> memref<i32>
  %five = func.call @fibonacci(%c5) : (index) -> memref<i32>
  // CHECK-NEXT: 1
  func.call @show(%none) : (memref<i32>) -> ()
  // CHECK-NEXT: 13
  func.call @show(%five) : (memref<i32>) -> ()
  return
}
