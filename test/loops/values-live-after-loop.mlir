// Loop results that are not reductions: a window of the last two loads rotated through iter_args,
// the last index that met a condition, and a running sum that is also stored on every trip.
// RUN: pyopt %s -O3 --run | xargs | filecheck %s --match-full-lines
// CHECK: 11 22 99 33 22 -89 99 -56 -34 3 28 134 -38 -1 45 149 13573 4304

func.func @live_out(%a: memref<?xi32>, %diff: memref<?xi32>, %prefix: memref<?xi32>, %n: index) -> (i32, i32, index, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c99 = arith.constant 99 : index
  %i11 = arith.constant 11 : i32
  %i22 = arith.constant 22 : i32
  %i33 = arith.constant 33 : i32
  %i90 = arith.constant 90 : i32
  %r:4 = scf.for %i = %c0 to %n step %c1 iter_args(%older = %i11, %newer = %i22, %found = %c99, %sum = %i33) -> (i32, i32, index, i32) {
    %x = memref.load %a[%i] : memref<?xi32>
    %twice = arith.addi %newer, %newer : i32
    %ends = arith.addi %older, %x : i32
    %curve = arith.subi %ends, %twice : i32
    memref.store %curve, %diff[%i] : memref<?xi32>
    %hit = arith.cmpi sgt, %x, %i90 : i32
    %where = arith.select %hit, %i, %found : index
    memref.store %sum, %prefix[%i] : memref<?xi32>
    %s = arith.addi %sum, %x : i32
    scf.yield %newer, %x, %where, %s : i32, i32, index, i32
  }
  return %r#0, %r#1, %r#2, %r#3 : i32, i32, index, i32
}

memref.global "private" constant @lengths : memref<4xindex> = dense<[0, 1, 32, 49]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %a = memref.alloc() : memref<50xi32>
  %a_dyn = memref.cast %a : memref<50xi32> to memref<?xi32>
  func.call @fill_1d_i32(%a_dyn, %c1) : (memref<?xi32>, index) -> ()
  %diff = memref.alloc() : memref<50xi32>
  %diff_dyn = memref.cast %diff : memref<50xi32> to memref<?xi32>
  func.call @fill_1d_i32(%diff_dyn, %c2) : (memref<?xi32>, index) -> ()
  %prefix = memref.alloc() : memref<50xi32>
  %prefix_dyn = memref.cast %prefix : memref<50xi32> to memref<?xi32>
  func.call @fill_1d_i32(%prefix_dyn, %c3) : (memref<?xi32>, index) -> ()
  %lengths = memref.get_global @lengths : memref<4xindex>
  scf.for %t = %c0 to %c4 step %c1 {
    %n = memref.load %lengths[%t] : memref<4xindex>
    %r:4 = func.call @live_out(%a_dyn, %diff_dyn, %prefix_dyn, %n) : (memref<?xi32>, memref<?xi32>, memref<?xi32>, index) -> (i32, i32, index, i32)
    vector.print %r#0 : i32
    vector.print %r#1 : i32
    vector.print %r#2 : index
    vector.print %r#3 : i32
  }
  func.call @print_checksum_1d_i32(%diff_dyn) : (memref<?xi32>) -> ()
  func.call @print_checksum_1d_i32(%prefix_dyn) : (memref<?xi32>) -> ()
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
