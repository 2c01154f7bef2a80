// Parameters as sizes, fusion through views, and the steps that tidy up afterwards.
// RUN: pyopt %s --run | filecheck %s --check-prefix=VALUES
// RUN: pyopt %s --transform-interpreter | filecheck %s
// RUN: pyopt %s --transform-interpreter --run | filecheck %s --check-prefix=VALUES
// RUN: pyopt %s --tile-and-fuse=tile-sizes=2 | filecheck %s --check-prefix=GREEDY
// RUN: pyopt %s --tile-and-fuse=tile-sizes=2 --run | filecheck %s --check-prefix=VALUES

// VALUES: ( 128, 200, 288 )

// CHECK-LABEL: func.func @odd_squares_twice
// CHECK-NOT: {{linalg|arith.subi}}
// CHECK: scf.for
// CHECK-NOT: arith.constant
// CHECK: linalg.mul
// CHECK: linalg.generic

// GREEDY-LABEL: func.func @odd_squares_twice
// GREEDY-NOT: linalg
// GREEDY: scf.for
// GREEDY: linalg.mul
// GREEDY: linalg.add
func.func @odd_squares_twice(%a: tensor<2x6xi32>, %row: index) -> tensor<3xi32> {
  %unused = arith.subi %row, %row : index
  %e = tensor.empty() : tensor<2x6xi32>
  %squares = linalg.mul ins(%a, %a : tensor<2x6xi32>, tensor<2x6xi32>) outs(%e : tensor<2x6xi32>) -> tensor<2x6xi32>
  %cast = tensor.cast %squares : tensor<2x6xi32> to tensor<?x?xi32>
  %odd = tensor.extract_slice %cast[%row, 1] [1, 3] [1, 2] : tensor<?x?xi32> to tensor<3xi32>
  %out = tensor.empty() : tensor<3xi32>
  %r = linalg.add {tile_root} ins(%odd, %odd : tensor<3xi32>, tensor<3xi32>) outs(%out : tensor<3xi32>) -> tensor<3xi32>
  return %r : tensor<3xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pad = arith.constant 0 : i32
  %a = arith.constant dense<[[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12]]> : tensor<2x6xi32>
  %r = func.call @odd_squares_twice(%a, %c1) : (tensor<2x6xi32>, index) -> tensor<3xi32>
  %v = vector.transfer_read %r[%c0], %pad : tensor<3xi32>, vector<3xi32>
  vector.print %v : vector<3xi32>
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %two = transform.param.constant 2 : i64 -> !transform.param<i64>
    %add = transform.structured.match ops{["linalg.add"]} in %root : (!op) -> !op
    %function = transform.get_parent_op %add : (!op) -> !op
    %generic = transform.structured.generalize %add : (!op) -> !op
    %tiled, %loop = transform.structured.fuse %generic tile_sizes [%two] {apply_cleanup}
        : (!op, !transform.param<i64>) -> (!op, !op)
    transform.apply_dce to %function : !op
    transform.apply_licm to %loop : !op
    transform.apply_patterns to %loop {
      transform.apply_patterns.linalg.tiling_canonicalization
    } : !op
    transform.yield
  }
}
