// A textbook matmul and a transposing add are called with distinct buffers, then with the output
// also passed as an input. Register accumulation, packing and interchange all change the aliased
// results.
// RUN: pyopt %s -O3 --run | xargs | filecheck %s --match-full-lines
// CHECK: 19524 21881 -162 31930

func.func @matmul(%a: memref<17x17xi32>, %b: memref<17x17xi32>, %c: memref<17x17xi32>) {
  affine.for %i = 0 to 17 {
    affine.for %j = 0 to 17 {
      affine.for %k = 0 to 17 {
        %x = affine.load %a[%i, %k] : memref<17x17xi32>
        %y = affine.load %b[%k, %j] : memref<17x17xi32>
        %z = affine.load %c[%i, %j] : memref<17x17xi32>
        %p = arith.muli %x, %y : i32
        %s = arith.addi %z, %p : i32
        affine.store %s, %c[%i, %j] : memref<17x17xi32>
      }
    }
  }
  return
}

func.func @add_transposed(%dst: memref<17x17xi32>, %src: memref<17x17xi32>) {
  %i5 = arith.constant 5 : i32
  affine.for %j = 0 to 17 {
    affine.for %i = 0 to 17 {
      %x = affine.load %src[%j, %i] : memref<17x17xi32>
      %y = arith.addi %x, %i5 : i32
      affine.store %y, %dst[%i, %j] : memref<17x17xi32>
    }
  }
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %a = memref.alloc() : memref<17x17xi32>
  %a_dyn = memref.cast %a : memref<17x17xi32> to memref<?x?xi32>
  func.call @fill_2d_i32(%a_dyn, %c1) : (memref<?x?xi32>, index) -> ()
  %b = memref.alloc() : memref<17x17xi32>
  %b_dyn = memref.cast %b : memref<17x17xi32> to memref<?x?xi32>
  func.call @fill_2d_i32(%b_dyn, %c2) : (memref<?x?xi32>, index) -> ()
  %c = memref.alloc() : memref<17x17xi32>
  %c_dyn = memref.cast %c : memref<17x17xi32> to memref<?x?xi32>
  func.call @fill_2d_i32(%c_dyn, %c3) : (memref<?x?xi32>, index) -> ()
  func.call @matmul(%a, %b, %c) : (memref<17x17xi32>, memref<17x17xi32>, memref<17x17xi32>) -> ()
  func.call @print_checksum_2d_i32(%c_dyn) : (memref<?x?xi32>) -> ()
  func.call @matmul(%a, %b, %a) : (memref<17x17xi32>, memref<17x17xi32>, memref<17x17xi32>) -> ()
  func.call @print_checksum_2d_i32(%a_dyn) : (memref<?x?xi32>) -> ()
  func.call @matmul(%c, %b, %b) : (memref<17x17xi32>, memref<17x17xi32>, memref<17x17xi32>) -> ()
  func.call @print_checksum_2d_i32(%b_dyn) : (memref<?x?xi32>) -> ()
  func.call @fill_2d_i32(%a_dyn, %c4) : (memref<?x?xi32>, index) -> ()
  func.call @add_transposed(%a, %a) : (memref<17x17xi32>, memref<17x17xi32>) -> ()
  func.call @print_checksum_2d_i32(%a_dyn) : (memref<?x?xi32>) -> ()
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
