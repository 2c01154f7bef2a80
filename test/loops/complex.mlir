// REQUIRES: mlir
// A loop over complex numbers moves whole vectors, and MLIR's own tools run the result.
// RUN: pyopt %s --schedule-loops -o %t
// RUN: grep -q vector.load %t
// RUN: pyopt %t -O2 --run | filecheck %s
// RUN: mlir-opt %t --expand-strided-metadata --lower-affine --convert-scf-to-cf --convert-to-llvm \
// RUN:   --reconcile-unrealized-casts | mlir-runner --entry-point-result=void \
// RUN:   --shared-libs=%mlir_lib/libmlir_c_runner_utils.so.22.1 | filecheck %s
// CHECK: {{^24$}}

!c = complex<f64>
func.func @square(%x: memref<?x!c>, %n: index) {
  affine.for %i = 0 to %n {
    %z = affine.load %x[%i] : memref<?x!c>
    %three = arith.constant 3 : i32
    %s = complex.powi %z, %three : !c, i32
    %r = complex.div %s, %z : !c
    affine.store %r, %x[%i] : memref<?x!c>
  }
  return
}
memref.global @numbers : memref<9x!c> = dense<(3.0, 4.0)>
func.func @main() {
  %all = memref.get_global @numbers : memref<9x!c>
  %x = memref.cast %all : memref<9x!c> to memref<?x!c>
  %n = arith.constant 9 : index
  call @square(%x, %n) : (memref<?x!c>, index) -> ()
  %z = affine.load %x[5] : memref<?x!c>
  %im = complex.im %z : !c
  vector.print %im : f64
  return
}
