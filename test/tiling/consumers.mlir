// RUN: pyopt %s --fuse-consumers --remarks --verify-diagnostics -o %t
// RUN: filecheck %s < %t
// RUN: pyopt %s --run | filecheck %s --check-prefix=OUT
// RUN: pyopt %t --run --threads=2 | filecheck %s --check-prefix=OUT

// A diamond moves into the scf.forall. The sum of its result does not.
// CHECK: scf.forall {{.*}} -> (tensor<6xi32>) {
// CHECK: linalg.mul
// CHECK: linalg.add
// CHECK: linalg.sub
// CHECK: scf.forall.in_parallel
// CHECK: linalg.reduce
// OUT: 49
func.func @main() {
  %x = arith.constant dense<[1, 2, 3, 4, 5, 6]> : tensor<6xi32>
  %room = tensor.empty() : tensor<6xi32>
  %p = scf.forall (%i) = (0) to (6) step (2) shared_outs(%acc = %room) -> tensor<6xi32> {
    %tile = tensor.extract_slice %x[%i] [2] [1] : tensor<6xi32> to tensor<2xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %tile into %acc[%i] [2] [1] : tensor<2xi32> into tensor<6xi32>
    }
  }
  %square = linalg.mul ins(%p, %p : tensor<6xi32>, tensor<6xi32>) outs(%room : tensor<6xi32>) -> tensor<6xi32>
  %twice = linalg.add ins(%p, %x : tensor<6xi32>, tensor<6xi32>) outs(%room : tensor<6xi32>) -> tensor<6xi32>
  %gap = linalg.sub ins(%square, %twice : tensor<6xi32>, tensor<6xi32>) outs(%room : tensor<6xi32>) -> tensor<6xi32>
  %start = arith.constant dense<0> : tensor<i32>
  // expected-remark @+1 {{it reduces across the iterations of an scf.forall, which would race}}
  %sum = linalg.reduce { arith.addi } ins(%gap : tensor<6xi32>) outs(%start : tensor<i32>) dimensions = [0]
  %total = tensor.extract %sum[] : tensor<i32>
  vector.print %total : i32
  return
}
