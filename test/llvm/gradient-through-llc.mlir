// REQUIRES: mlir
// RUN: pyopt %s --enzyme -O3 --convert-to-llvm | mlir-translate --mlir-to-llvmir \
// RUN:   | llc-22 -filetype=obj -relocation-model=pic -o %t.o
// RUN: cc %S/Inputs/call-gradient.c %t.o -lm -o %t && %t | filecheck %s

// A line as it was written for mlir-opt, with the gradient asked for at its end.
// RUN: pyopt %s --lower-affine --convert-scf-to-cf --convert-math-to-libm --finalize-memref-to-llvm \
// RUN:   --convert-func-to-llvm --reconcile-unrealized-casts --enzyme | mlir-translate --mlir-to-llvmir \
// RUN:   | llc-22 -filetype=obj -relocation-model=pic -o %t.o
// RUN: cc %S/Inputs/call-gradient.c %t.o -lm -o %t && %t | filecheck %s

// CHECK: 37 of 37 slopes are right

func.func private @energy(%x: memref<?xf64>) -> f64 {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %n = memref.dim %x, %c0 : memref<?xf64>
  %total = affine.for %i = 1 to %n iter_args(%sum = %zero) -> f64 {
    %a = affine.load %x[%i - 1] : memref<?xf64>
    %b = affine.load %x[%i] : memref<?xf64>
    %sine = math.sin %b : f64
    %term = arith.mulf %a, %sine : f64
    %next = arith.addf %sum, %term : f64
    affine.yield %next : f64
  }
  return %total : f64
}

func.func @gradient(%x: memref<?xf64>, %dx: memref<?xf64>) attributes {llvm.emit_c_interface} {
  %one = arith.constant 1.0 : f64
  enzyme.autodiff @energy(%x, %dx, %one) {
    activity = [#enzyme<activity enzyme_dup>], ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (memref<?xf64>, memref<?xf64>, f64) -> ()
  return
}
