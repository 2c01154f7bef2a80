// Source and destination are windows of one buffer, shifted by every amount from -9 to 9. In the
// last call they only touch, but the addend is loaded from a cell that the loop overwrites on the
// way.
// RUN: pyopt %s -O3 --run | xargs | filecheck %s --match-full-lines
// CHECK: 23841 6129 16482 4193 8747 26269 10504 21547 1803 17676 6570 862 3872 13551 6862 15723 8029 30451 11784 7329

func.func @shift(%dst: memref<40xi32, strided<[1], offset: ?>>, %src: memref<40xi32, strided<[1], offset: ?>>, %addend: memref<i32, strided<[], offset: ?>>) {
  affine.for %i = 0 to 40 {
    %g = affine.load %addend[] : memref<i32, strided<[], offset: ?>>
    %x = affine.load %src[%i] : memref<40xi32, strided<[1], offset: ?>>
    %y = arith.addi %x, %g : i32
    affine.store %y, %dst[%i] : memref<40xi32, strided<[1], offset: ?>>
  }
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c10 = arith.constant 10 : index
  %c20 = arith.constant 20 : index
  %c50 = arith.constant 50 : index
  %c71 = arith.constant 71 : index
  %c95 = arith.constant 95 : index
  %m = memref.alloc() : memref<96xi32>
  %m_dyn = memref.cast %m : memref<96xi32> to memref<?xi32>
  func.call @fill_1d_i32(%m_dyn, %c1) : (memref<?xi32>, index) -> ()
  %src = memref.subview %m[%c10] [40] [1] : memref<96xi32> to memref<40xi32, strided<[1], offset: ?>>
  %outside = memref.subview %m[%c95] [1] [1] : memref<96xi32> to memref<i32, strided<[], offset: ?>>
  scf.for %at = %c1 to %c20 step %c1 {
    func.call @fill_1d_i32(%m_dyn, %c1) : (memref<?xi32>, index) -> ()
    %dst = memref.subview %m[%at] [40] [1] : memref<96xi32> to memref<40xi32, strided<[1], offset: ?>>
    func.call @shift(%dst, %src, %outside) : (memref<40xi32, strided<[1], offset: ?>>, memref<40xi32, strided<[1], offset: ?>>, memref<i32, strided<[], offset: ?>>) -> ()
    func.call @print_checksum_1d_i32(%m_dyn) : (memref<?xi32>) -> ()
  }
  %apart = memref.subview %m[%c50] [40] [1] : memref<96xi32> to memref<40xi32, strided<[1], offset: ?>>
  %inside = memref.subview %m[%c71] [1] [1] : memref<96xi32> to memref<i32, strided<[], offset: ?>>
  func.call @shift(%apart, %src, %inside) : (memref<40xi32, strided<[1], offset: ?>>, memref<40xi32, strided<[1], offset: ?>>, memref<i32, strided<[], offset: ?>>) -> ()
  func.call @print_checksum_1d_i32(%m_dyn) : (memref<?xi32>) -> ()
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
