// RUN: pyopt %s --run | filecheck %s
// RUN: pyopt %s --inline -O3 --run | filecheck %s

// Functions of both dialects call each other, and paths that never return are inlined and differentiated.
// The seed is 3 too.
// CHECK-COUNT-2: 18
// CHECK-COUNT-2: 9

llvm.func @abort()
llvm.func @sq(%arg0: f64) -> f64 {
  %0 = llvm.fmul %arg0, %arg0 : f64
  llvm.return %0 : f64
}
func.func private @die() -> f64 {
  llvm.call @abort() : () -> ()
  llvm.unreachable
}
func.func private @pos(%arg0: f64) -> f64 {
  %cst = arith.constant 0.000000e+00 : f64
  %0 = arith.cmpf olt, %arg0, %cst : f64
  %1 = arith.cmpf uno, %arg0, %cst : f64
  llvm.cond_br %0, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  llvm.call @abort() : () -> ()
  llvm.unreachable
^bb2:  // pred: ^bb0
  scf.if %1 {
    %3 = func.call @die() : () -> f64
  }
  %2 = llvm.call @sq(%arg0) : (f64) -> f64
  return %2 : f64
}
llvm.func @main() {
  %0 = llvm.mlir.constant(3.000000e+00 : f64) : f64
  %1 = enzyme.autodiff @sq(%0, %0) {activity = [#enzyme.activity<enzyme_active>], ret_activity = [#enzyme.activity<enzyme_activenoneed>]} : (f64, f64) -> f64
  %2 = enzyme.autodiff @pos(%0, %0) {activity = [#enzyme.activity<enzyme_active>], ret_activity = [#enzyme.activity<enzyme_activenoneed>]} : (f64, f64) -> f64
  vector.print %1 : f64
  vector.print %2 : f64
  func.call @loop(%0) : (f64) -> ()
  llvm.return
}
func.func @loop(%arg0: f64) {
  affine.for %arg1 = 0 to 2 {
    %0 = func.call @pos(%arg0) : (f64) -> f64
    vector.print %0 : f64
  }
  return
}
