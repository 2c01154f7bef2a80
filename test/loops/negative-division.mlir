// floordiv, ceildiv and mod of negative values in subscripts, values and loop bounds, next to divsi
// and remsi, which round toward zero. Shifts and masks are right for only some of them.
// RUN: pyopt %s -O3 --run | xargs | filecheck %s --match-full-lines
// CHECK: 27319 31246 12688 -209

func.func @subscripts(%a: memref<17xi32>, %out: memref<3x41xi32>) {
  affine.for %i = -20 to 21 {
    %p = affine.load %a[%i floordiv 4 + 8] : memref<17xi32>
    %q = affine.load %a[%i ceildiv 3 + 8] : memref<17xi32>
    %r = affine.load %a[%i mod 7] : memref<17xi32>
    affine.store %p, %out[0, %i + 20] : memref<3x41xi32>
    affine.store %q, %out[1, %i + 20] : memref<3x41xi32>
    affine.store %r, %out[2, %i + 20] : memref<3x41xi32>
  }
  return
}

func.func @values(%out: memref<3x41xi32>, %d: i32) {
  %i4 = arith.constant 4 : i32
  %i8 = arith.constant 8 : i32
  %i16 = arith.constant 16 : i32
  affine.for %i = -20 to 21 {
    %x = arith.index_cast %i : index to i32
    %p = arith.floordivsi %x, %d : i32
    %q = arith.ceildivsi %x, %d : i32
    %quot = arith.divsi %x, %i4 : i32
    %rem = arith.remsi %x, %i8 : i32
    %high = arith.muli %quot, %i16 : i32
    %r = arith.addi %high, %rem : i32
    affine.store %p, %out[0, %i + 20] : memref<3x41xi32>
    affine.store %q, %out[1, %i + 20] : memref<3x41xi32>
    affine.store %r, %out[2, %i + 20] : memref<3x41xi32>
  }
  return
}

func.func @bounds(%lo: index, %hi: index) -> i32 {
  %i0 = arith.constant 0 : i32
  %r = affine.for %i = affine_map<()[s] -> (s floordiv 4)>()[%lo] to affine_map<()[s] -> (s ceildiv 4)>()[%hi] iter_args(%acc = %i0) -> (i32) {
    %x = arith.index_cast %i : index to i32
    %s = arith.addi %acc, %x : i32
    affine.yield %s : i32
  }
  return %r : i32
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %cm7 = arith.constant -7 : index
  %cm77 = arith.constant -77 : index
  %i3 = arith.constant 3 : i32
  %im4 = arith.constant -4 : i32
  %a = memref.alloc() : memref<17xi32>
  %a_dyn = memref.cast %a : memref<17xi32> to memref<?xi32>
  func.call @fill_1d_i32(%a_dyn, %c1) : (memref<?xi32>, index) -> ()
  %out = memref.alloc() : memref<3x41xi32>
  %out_dyn = memref.cast %out : memref<3x41xi32> to memref<?x?xi32>
  func.call @fill_2d_i32(%out_dyn, %c2) : (memref<?x?xi32>, index) -> ()
  func.call @subscripts(%a, %out) : (memref<17xi32>, memref<3x41xi32>) -> ()
  func.call @print_checksum_2d_i32(%out_dyn) : (memref<?x?xi32>) -> ()
  func.call @values(%out, %i3) : (memref<3x41xi32>, i32) -> ()
  func.call @print_checksum_2d_i32(%out_dyn) : (memref<?x?xi32>) -> ()
  func.call @values(%out, %im4) : (memref<3x41xi32>, i32) -> ()
  func.call @print_checksum_2d_i32(%out_dyn) : (memref<?x?xi32>) -> ()
  %r = func.call @bounds(%cm77, %cm7) : (index, index) -> i32
  vector.print %r : i32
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

func.func @fill_2d_i32(%m: memref<?x?xi32>, %salt: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n0 = memref.dim %m, %c0 : memref<?x?xi32>
  %n1 = memref.dim %m, %c1 : memref<?x?xi32>
  scf.for %x0 = %c0 to %n0 step %c1 {
    scf.for %x1 = %c0 to %n1 step %c1 {
      %row1 = arith.muli %x0, %n1 : index
      %pos1 = arith.addi %row1, %x1 : index
      %raw = affine.apply affine_map<(p, s) -> ((p * 37 + s * 11) mod 211 - 100)>(%pos1, %salt)
      %v = arith.index_cast %raw : index to i32
      memref.store %v, %m[%x0, %x1] : memref<?x?xi32>
    }
  }
  return
}

func.func @print_checksum_2d_i32(%m: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %l1 = arith.constant 1 : i64
  %l131 = arith.constant 131 : i64
  %l32749 = arith.constant 32749 : i64
  %n0 = memref.dim %m, %c0 : memref<?x?xi32>
  %n1 = memref.dim %m, %c1 : memref<?x?xi32>
  %r0 = scf.for %x0 = %c0 to %n0 step %c1 iter_args(%acc0 = %l1) -> (i64) {
    %r1 = scf.for %x1 = %c0 to %n1 step %c1 iter_args(%acc1 = %acc0) -> (i64) {
      %v = memref.load %m[%x0, %x1] : memref<?x?xi32>
      %w = arith.extsi %v : i32 to i64
      %scaled = arith.muli %acc1, %l131 : i64
      %added = arith.addi %scaled, %w : i64
      %h = arith.remsi %added, %l32749 : i64
      scf.yield %h : i64
    }
    scf.yield %r1 : i64
  }
  vector.print %r0 : i64
  return
}
