// Arithmetic without overflow flags wraps: an i8 counter used as a subscript, an i8 sum, an average
// in i8, and x + 40 > x near the top of i32. Widening any of them changes the result.
// RUN: pyopt %s -O3 --run | xargs | filecheck %s --match-full-lines
// CHECK: -120 30 31247 14165

func.func @wrap(%a: memref<?xi8>, %table: memref<256xi32>, %out: memref<?xi32>, %start: i8, %big: i32) -> (i32, i32) {
  %c0 = arith.constant 0 : index
  %i0 = arith.constant 0 : i32
  %i40 = arith.constant 40 : i32
  %n = memref.dim %a, %c0 : memref<?xi8>
  %one = arith.constant 1 : i8
  %r:3 = affine.for %i = 0 to %n iter_args(%counter = %start, %sum = %start, %grew = %i0) -> (i8, i8, i32) {
    %k = arith.index_castui %counter : i8 to index
    %t = memref.load %table[%k] : memref<256xi32>
    affine.store %t, %out[%i] : memref<?xi32>
    %next = arith.addi %counter, %one : i8
    %x = affine.load %a[%i] : memref<?xi8>
    %twice = arith.addi %x, %x : i8
    %mean = arith.shrsi %twice, %one : i8
    affine.store %mean, %a[%i] : memref<?xi8>
    %s = arith.addi %sum, %x : i8
    %step = arith.index_cast %i : index to i32
    %near = arith.addi %big, %step : i32
    %past = arith.addi %near, %i40 : i32
    %greater = arith.cmpi sgt, %past, %near : i32
    %inc = arith.extui %greater : i1 to i32
    %g = arith.addi %grew, %inc : i32
    affine.yield %next, %s, %g : i8, i8, i32
  }
  %wide = arith.extsi %r#1 : i8 to i32
  return %wide, %r#2 : i32, i32
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %i2147483590 = arith.constant 2147483590 : i32
  %a = memref.alloc() : memref<70xi8>
  %a_dyn = memref.cast %a : memref<70xi8> to memref<?xi8>
  func.call @fill_1d_i8(%a_dyn, %c1) : (memref<?xi8>, index) -> ()
  %table = memref.alloc() : memref<256xi32>
  %table_dyn = memref.cast %table : memref<256xi32> to memref<?xi32>
  func.call @fill_1d_i32(%table_dyn, %c2) : (memref<?xi32>, index) -> ()
  %out = memref.alloc() : memref<70xi32>
  %out_dyn = memref.cast %out : memref<70xi32> to memref<?xi32>
  func.call @fill_1d_i32(%out_dyn, %c3) : (memref<?xi32>, index) -> ()
  %start = arith.constant -21 : i8
  %r:2 = func.call @wrap(%a_dyn, %table, %out_dyn, %start, %i2147483590) : (memref<?xi8>, memref<256xi32>, memref<?xi32>, i8, i32) -> (i32, i32)
  vector.print %r#0 : i32
  vector.print %r#1 : i32
  func.call @print_checksum_1d_i32(%out_dyn) : (memref<?xi32>) -> ()
  func.call @print_checksum_1d_i8(%a_dyn) : (memref<?xi8>) -> ()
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

func.func @fill_1d_i8(%m: memref<?xi8>, %salt: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n0 = memref.dim %m, %c0 : memref<?xi8>
  scf.for %x0 = %c0 to %n0 step %c1 {
    %raw = affine.apply affine_map<(p, s) -> ((p * 37 + s * 11) mod 211 - 100)>(%x0, %salt)
    %v = arith.index_cast %raw : index to i8
    memref.store %v, %m[%x0] : memref<?xi8>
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

func.func @print_checksum_1d_i8(%m: memref<?xi8>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %l1 = arith.constant 1 : i64
  %l131 = arith.constant 131 : i64
  %l32749 = arith.constant 32749 : i64
  %n0 = memref.dim %m, %c0 : memref<?xi8>
  %r0 = scf.for %x0 = %c0 to %n0 step %c1 iter_args(%acc0 = %l1) -> (i64) {
    %v = memref.load %m[%x0] : memref<?xi8>
    %w = arith.extsi %v : i8 to i64
    %scaled = arith.muli %acc0, %l131 : i64
    %added = arith.addi %scaled, %w : i64
    %h = arith.remsi %added, %l32749 : i64
    scf.yield %h : i64
  }
  vector.print %r0 : i64
  return
}
