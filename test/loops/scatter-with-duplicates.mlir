// A histogram and a last-writer-wins scatter through indices that repeat within any 8 consecutive
// trips, then a gather from the array being written.
// RUN: pyopt %s -O3 --run | xargs | filecheck %s --match-full-lines
// CHECK: -22024 29067 17114

func.func @scatter(%keys: memref<?xi32>, %values: memref<?xi32>, %counts: memref<?xi32>, %last: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %i5 = arith.constant 5 : i32
  %n = memref.dim %keys, %c0 : memref<?xi32>
  scf.for %i = %c0 to %n step %c1 {
    %key = memref.load %keys[%i] : memref<?xi32>
    %slot = arith.remui %key, %i5 : i32
    %k = arith.index_cast %slot : i32 to index
    %v = memref.load %values[%i] : memref<?xi32>
    %old = memref.load %counts[%k] : memref<?xi32>
    %new = arith.addi %old, %v : i32
    memref.store %new, %counts[%k] : memref<?xi32>
    memref.store %v, %last[%k] : memref<?xi32>
  }
  return
}

func.func @gather_in_place(%keys: memref<?xi32>, %a: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %i1 = arith.constant 1 : i32
  %i3 = arith.constant 3 : i32
  %n = memref.dim %keys, %c0 : memref<?xi32>
  scf.for %i = %c3 to %n step %c1 {
    %key = memref.load %keys[%i] : memref<?xi32>
    %low = arith.andi %key, %i3 : i32
    %back = arith.index_cast %low : i32 to index
    %k = arith.subi %i, %back : index
    %x = memref.load %a[%k] : memref<?xi32>
    %y = arith.addi %x, %i1 : i32
    memref.store %y, %a[%i] : memref<?xi32>
  }
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c9 = arith.constant 9 : index
  %keys = memref.alloc() : memref<53xi32>
  %keys_dyn = memref.cast %keys : memref<53xi32> to memref<?xi32>
  func.call @fill_1d_i32(%keys_dyn, %c1) : (memref<?xi32>, index) -> ()
  %values = memref.alloc() : memref<53xi32>
  %values_dyn = memref.cast %values : memref<53xi32> to memref<?xi32>
  func.call @fill_1d_i32(%values_dyn, %c9) : (memref<?xi32>, index) -> ()
  %counts = memref.alloc() : memref<6xi32>
  %counts_dyn = memref.cast %counts : memref<6xi32> to memref<?xi32>
  func.call @fill_1d_i32(%counts_dyn, %c3) : (memref<?xi32>, index) -> ()
  %last = memref.alloc() : memref<6xi32>
  %last_dyn = memref.cast %last : memref<6xi32> to memref<?xi32>
  func.call @fill_1d_i32(%last_dyn, %c4) : (memref<?xi32>, index) -> ()
  func.call @scatter(%keys_dyn, %values_dyn, %counts_dyn, %last_dyn) : (memref<?xi32>, memref<?xi32>, memref<?xi32>, memref<?xi32>) -> ()
  func.call @print_checksum_1d_i32(%counts_dyn) : (memref<?xi32>) -> ()
  func.call @print_checksum_1d_i32(%last_dyn) : (memref<?xi32>) -> ()
  func.call @gather_in_place(%keys_dyn, %values_dyn) : (memref<?xi32>, memref<?xi32>) -> ()
  func.call @print_checksum_1d_i32(%values_dyn) : (memref<?xi32>) -> ()
  return
}

func.func @fill_1d_i32(%m: memref<?xi32>, %salt: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n0 = memref.dim %m, %c0 : memref<?xi32>
  scf.for %x0 = %c0 to %n0 step %c1 {
    %raw = affine.apply affine_map<(p, s) -> ((p * 37 + s * 11) mod 211 - 100)>(%x0, %salt)
    %v = arith.index_cast %raw : index to i32
    memref.store %v, %m[%x0] : memref<?xi32>
  }
  return
}

func.func @print_checksum_1d_i32(%m: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %l1 = arith.constant 1 : i64
  %l131 = arith.constant 131 : i64
  %l32749 = arith.constant 32749 : i64
  %n0 = memref.dim %m, %c0 : memref<?xi32>
  %r0 = scf.for %x0 = %c0 to %n0 step %c1 iter_args(%acc0 = %l1) -> (i64) {
    %v = memref.load %m[%x0] : memref<?xi32>
    %w = arith.extsi %v : i32 to i64
    %scaled = arith.muli %acc0, %l131 : i64
    %added = arith.addi %scaled, %w : i64
    %h = arith.remsi %added, %l32749 : i64
    scf.yield %h : i64
  }
  vector.print %r0 : i64
  return
}
