// RUN: pyopt %s --run | filecheck %s
// RUN: %if mlir %{ pyopt %s --convert-to-llvm | mlir-runner --entry-point-result=void -O0 --enable-matrix | filecheck %s %}

// CHECK: ( 1, 3, 5, 2, 4, 6 )
// CHECK-NEXT: ( 35, 44, 44, 56 )
func.func @main() {
  %a = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]> : vector<6xf32>
  %t = llvm.intr.matrix.transpose %a {rows = 2 : i32, columns = 3 : i32} : vector<6xf32> into vector<6xf32>
  %p = llvm.intr.matrix.multiply %a, %t {lhs_rows = 2 : i32, lhs_columns = 3 : i32, rhs_columns = 2 : i32}
      : (vector<6xf32>, vector<6xf32>) -> vector<4xf32>
  vector.print %t : vector<6xf32>
  vector.print %p : vector<4xf32>
  return
}
