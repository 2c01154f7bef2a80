// RUN: pyopt %s --tile-and-fuse="tile-sizes=4,8" -o %t
// RUN: filecheck %s < %t
// RUN: pyopt %s --run | filecheck %s --check-prefix=OUT
// RUN: pyopt %t --run | filecheck %s --check-prefix=OUT

// The loops carry only the last result. The fill and the product take a tile each.
// CHECK-LABEL: @dense
// CHECK-NOT: linalg.
// CHECK: scf.for {{.*}} -> (tensor<10x13xi32>) {
// CHECK: scf.for {{.*}} -> (tensor<10x13xi32>) {
// CHECK: linalg.fill {{.*}} -> tensor<?x?xi32>
// CHECK: linalg.matmul {{.*}} -> tensor<?x?xi32>
// CHECK: linalg.max {{.*}} -> tensor<?x?xi32>
// CHECK: scf.yield
func.func @dense(%x: tensor<10x6xi32>, %w: tensor<6x13xi32>) -> tensor<10x13xi32> {
  %zero = arith.constant 0 : i32
  %room = tensor.empty() : tensor<10x13xi32>
  %start = linalg.fill ins(%zero : i32) outs(%room : tensor<10x13xi32>) -> tensor<10x13xi32>
  %product = linalg.matmul ins(%x, %w : tensor<10x6xi32>, tensor<6x13xi32>)
      outs(%start : tensor<10x13xi32>) -> tensor<10x13xi32>
  %relu = linalg.max ins(%product, %zero : tensor<10x13xi32>, i32)
      outs(%room : tensor<10x13xi32>) -> tensor<10x13xi32>
  return %relu : tensor<10x13xi32>
}

// Element (i, j) is max(6 * (i - 4) * j, 0), so they add up to 6 * 15 * 78.
// OUT: 7020
func.func @main() {
  %four = arith.constant 4 : i32
  %x = tensor.generate {
  ^bb0(%i: index, %k: index):
    %n = arith.index_cast %i : index to i32
    %v = arith.subi %n, %four : i32
    tensor.yield %v : i32
  } : tensor<10x6xi32>
  %w = tensor.generate {
  ^bb0(%k: index, %j: index):
    %v = arith.index_cast %j : index to i32
    tensor.yield %v : i32
  } : tensor<6x13xi32>
  %y = func.call @dense(%x, %w) : (tensor<10x6xi32>, tensor<6x13xi32>) -> tensor<10x13xi32>
  %start = arith.constant dense<0> : tensor<i32>
  %sum = linalg.reduce { arith.addi } ins(%y : tensor<10x13xi32>) outs(%start : tensor<i32>) dimensions = [0, 1]
  %total = tensor.extract %sum[] : tensor<i32>
  vector.print %total : i32
  return
}
