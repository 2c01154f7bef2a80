// Max and min reductions with one NaN first, in the middle, last or absent. maximumf keeps it,
// minnumf skips it, and compare-and-select forgets everything before it. NaN prints as 9999.
// RUN: pyopt %s -O3 --run | xargs | filecheck %s --match-full-lines
// CHECK: 9999 -97 300 9999 -97 88 9999 -97 9999 300 -97 300

func.func @extrema(%a: memref<?xf32>) -> (f32, f32, f32) {
  %c0 = arith.constant 0 : index
  %f500 = arith.constant 500.0 : f32
  %fm500 = arith.constant -500.0 : f32
  %n = memref.dim %a, %c0 : memref<?xf32>
  %r:3 = affine.for %i = 0 to %n iter_args(%hi = %fm500, %lo = %f500, %sel = %fm500) -> (f32, f32, f32) {
    %x = affine.load %a[%i] : memref<?xf32>
    %p = arith.maximumf %hi, %x : f32
    %q = arith.minnumf %lo, %x : f32
    %keep = arith.cmpf ogt, %sel, %x : f32
    %s = arith.select %keep, %sel, %x : f32
    affine.yield %p, %q, %s : f32, f32, f32
  }
  return %r#0, %r#1, %r#2 : f32, f32, f32
}

func.func @show(%x: f32) {
  %f9999 = arith.constant 9999.0 : f32
  %is_nan = arith.cmpf uno, %x, %x : f32
  %y = arith.select %is_nan, %f9999, %x : f32
  vector.print %y : f32
  return
}

memref.global "private" constant @places : memref<4xindex> = dense<[0, 29, 40, 41]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c10 = arith.constant 10 : index
  %f300 = arith.constant 300.0 : f32
  %nan = arith.constant 0x7FC00000 : f32
  %places = memref.get_global @places : memref<4xindex>
  %a = memref.alloc() : memref<42xf32>
  %a_dyn = memref.cast %a : memref<42xf32> to memref<?xf32>
  func.call @fill_1d_f32(%a_dyn, %c1) : (memref<?xf32>, index) -> ()
  %head = memref.subview %a[0] [41] [1] : memref<42xf32> to memref<41xf32>
  %data = memref.cast %head : memref<41xf32> to memref<?xf32>
  scf.for %t = %c0 to %c4 step %c1 {
    func.call @fill_1d_f32(%a_dyn, %c1) : (memref<?xf32>, index) -> ()
    memref.store %f300, %a[%c10] : memref<42xf32>
    %at = memref.load %places[%t] : memref<4xindex>
    memref.store %nan, %a[%at] : memref<42xf32>
    %r:3 = func.call @extrema(%data) : (memref<?xf32>) -> (f32, f32, f32)
    func.call @show(%r#0) : (f32) -> ()
    func.call @show(%r#1) : (f32) -> ()
    func.call @show(%r#2) : (f32) -> ()
  }
  return
}

func.func @fill_1d_f32(%m: memref<?xf32>, %salt: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n0 = memref.dim %m, %c0 : memref<?xf32>
  scf.for %x0 = %c0 to %n0 step %c1 {
    %raw = affine.apply affine_map<(p, s) -> ((p * 37 + s * 11) mod 211 - 100)>(%x0, %salt)
    %int = arith.index_cast %raw : index to i32
    %v = arith.sitofp %int : i32 to f32
    memref.store %v, %m[%x0] : memref<?xf32>
  }
  return
}
