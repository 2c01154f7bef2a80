// Conditions guard a store, a division whose divisor is often zero, a load far out of bounds, and a
// store to constant memory that never happens. None of them may run on inactive trips.
// RUN: pyopt %s -O3 --run | xargs | filecheck %s --match-full-lines
// CHECK: -11949 16973

func.func @guarded(%a: memref<?xi32>, %table: memref<?xi32>, %out: memref<?xi32>, %frozen: memref<45xi32>, %zero: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c45 = arith.constant 45 : index
  %i0 = arith.constant 0 : i32
  %i3 = arith.constant 3 : i32
  %i60 = arith.constant 60 : i32
  %i1001 = arith.constant 1001 : i32
  %i5000 = arith.constant 5000 : i32
  scf.for %i = %c0 to %c45 step %c1 {
    %x = memref.load %a[%i] : memref<?xi32>
    %d = arith.remsi %x, %i3 : i32
    %nonzero = arith.cmpi ne, %d, %i0 : i32
    scf.if %nonzero {
      %q = arith.divsi %i1001, %d : i32
      memref.store %q, %out[%i] : memref<?xi32>
    }
  }
  scf.for %i = %c0 to %c45 step %c1 {
    %x = memref.load %a[%i] : memref<?xi32>
    %valid = arith.cmpi ult, %x, %i60 : i32
    %v = scf.if %valid -> (i32) {
      %k = arith.index_castui %x : i32 to index
      %t = memref.load %table[%k] : memref<?xi32>
      scf.yield %t : i32
    } else {
      scf.yield %x : i32
    }
    memref.store %v, %a[%i] : memref<?xi32>
  }
  scf.for %i = %c0 to %c45 step %c1 {
    %x = memref.load %a[%i] : memref<?xi32>
    %huge = arith.cmpi sgt, %x, %i5000 : i32
    scf.if %huge {
      %q = arith.divsi %i1001, %zero : i32
      memref.store %q, %frozen[%i] : memref<45xi32>
    }
  }
  return
}

memref.global "private" constant @frozen : memref<45xi32> = dense<7>

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %i0 = arith.constant 0 : i32
  %a = memref.alloc() : memref<45xi32>
  %a_dyn = memref.cast %a : memref<45xi32> to memref<?xi32>
  func.call @fill_1d_i32(%a_dyn, %c1) : (memref<?xi32>, index) -> ()
  %table = memref.alloc() : memref<60xi32>
  %table_dyn = memref.cast %table : memref<60xi32> to memref<?xi32>
  func.call @fill_1d_i32(%table_dyn, %c2) : (memref<?xi32>, index) -> ()
  %out = memref.alloc() : memref<45xi32>
  %out_dyn = memref.cast %out : memref<45xi32> to memref<?xi32>
  func.call @fill_1d_i32(%out_dyn, %c3) : (memref<?xi32>, index) -> ()
  %frozen = memref.get_global @frozen : memref<45xi32>
  func.call @guarded(%a_dyn, %table_dyn, %out_dyn, %frozen, %i0) : (memref<?xi32>, memref<?xi32>, memref<?xi32>, memref<45xi32>, i32) -> ()
  func.call @print_checksum_1d_i32(%out_dyn) : (memref<?xi32>) -> ()
  func.call @print_checksum_1d_i32(%a_dyn) : (memref<?xi32>) -> ()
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
