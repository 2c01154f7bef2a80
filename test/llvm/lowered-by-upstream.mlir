// REQUIRES: mlir
// RUN: mlir-opt %s --convert-complex-to-standard --convert-to-llvm --reconcile-unrealized-casts \
// RUN:   | pyopt --run | filecheck %s

// CHECK: -4
memref.global "private" constant @roots : memref<2xcomplex<f32>> = dense<[(1.0, 2.0), (3.0, -4.0)]>

func.func @main() {
  %c1 = arith.constant 1 : index
  %roots = memref.get_global @roots : memref<2xcomplex<f32>>
  %aligned = memref.assume_alignment %roots, 4 : memref<2xcomplex<f32>>
  %root = memref.load %aligned[%c1] : memref<2xcomplex<f32>>
  %imaginary = complex.im %root : complex<f32>
  vector.print %imaginary : f32
  return
}
