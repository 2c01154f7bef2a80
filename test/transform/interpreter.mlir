// RUN: pyopt %s --run | filecheck %s --check-prefix=VALUES
// RUN: pyopt %s --transform-interpreter | filecheck %s --check-prefix=FOR
// RUN: pyopt %s --transform-interpreter --run | filecheck %s --check-prefix=VALUES
// RUN: pyopt %s --transform-interpreter=entry-point=threads | filecheck %s --check-prefix=FORALL
// RUN: pyopt %s --transform-interpreter=entry-point=threads -O2 --run | filecheck %s --check-prefix=VALUES
// RUN: pyopt %s --transform-interpreter=entry-point=greedy | filecheck %s --check-prefix=GREEDY
// RUN: pyopt %s --transform-interpreter=entry-point=greedy --run | filecheck %s --check-prefix=VALUES

// VALUES: ( ( -18, -21 ), ( -36, -42 ), ( -54, -63 ) )

func.func @layer(%a: tensor<3x2xi32>, %b: tensor<2x2xi32>) -> tensor<3x2xi32> {
  %zero = arith.constant dense<0> : tensor<3x2xi32>
  %e = tensor.empty() : tensor<3x2xi32>
  %twice = linalg.add ins(%a, %a : tensor<3x2xi32>, tensor<3x2xi32>) outs(%e : tensor<3x2xi32>) -> tensor<3x2xi32>
  %product = linalg.matmul {root} ins(%twice, %b : tensor<3x2xi32>, tensor<2x2xi32>) outs(%a : tensor<3x2xi32>) -> tensor<3x2xi32>
  %r = linalg.sub ins(%zero, %product : tensor<3x2xi32>, tensor<3x2xi32>) outs(%e : tensor<3x2xi32>) -> tensor<3x2xi32>
  return %r : tensor<3x2xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0 : i32
  %a = arith.constant dense<[[2, 1], [4, 2], [6, 3]]> : tensor<3x2xi32>
  %b = arith.constant dense<[[3, 4], [2, 2]]> : tensor<2x2xi32>
  %r = func.call @layer(%a, %b) : (tensor<3x2xi32>, tensor<2x2xi32>) -> tensor<3x2xi32>
  %v = vector.transfer_read %r[%c0, %c0], %pad : tensor<3x2xi32>, vector<3x2xi32>
  vector.print %v : vector<3x2xi32>
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence private @clean(%inner: !op {transform.readonly}) {
    %function = transform.get_parent_op %inner {isolated_from_above} : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    transform.apply_cse to %function : !op
    transform.yield
  }

  // FOR-LABEL: func.func @layer
  // FOR-NOT: linalg.
  // FOR: scf.for
  // FOR: scf.for
  // FOR: linalg.add
  // FOR: linalg.matmul
  // FOR: linalg.sub
  // FOR: scf.yield
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match attributes {root} in %root : (!op) -> !op
    %producer = transform.get_producer_of_operand %matmul[0] : (!op) -> !op
    %consumer = transform.get_consumers_of_result %matmul[0] : (!op) -> !op
    %tiled, %outer, %inner = transform.structured.tile_using_for %matmul tile_sizes [2, 1] interchange = [1, 0]
        : (!op) -> (!op, !transform.op<"scf.for">, !op)
    %loop = transform.cast %outer : !transform.op<"scf.for"> to !op
    %fused, %around = transform.structured.fuse_into_containing_op %producer into %loop : (!op, !op) -> (!op, !op)
    %last, %loops:2 = transform.test.fuse_consumer %consumer into (%around, %inner) : (!op, !op, !op) -> (!op, !op, !op)
    transform.include @clean failures(propagate) (%last) : (!op) -> ()
    transform.yield
  }

  // FORALL-LABEL: func.func @layer
  // FORALL: scf.forall (%{{.*}}) in (2)
  // FORALL: linalg.generic
  // FORALL: scf.forall (%{{.*}}) in (2)
  // FORALL: linalg.generic
  // FORALL: scf.forall (%{{.*}}, %{{.*}}) in (3, 2)
  transform.named_sequence @threads(%root: !op {transform.readonly}) {
    %all = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op
    %add, %matmul, %sub = transform.split_handle %all : (!op) -> (!op, !op, !op)
    %both = transform.merge_handles %add, %matmul : !op
    %loops = transform.foreach %both : !op -> !op {
    ^bb0(%one: !op):
      %tiled, %loop = transform.structured.tile_using_forall %one num_threads [2] : (!op) -> (!op, !op)
      transform.yield %loop : !op
    }
    %tiled, %loop = transform.structured.tile_using_forall %sub tile_sizes [1, 1] : (!op) -> (!op, !op)
    %function = transform.get_parent_op %loops {op_name = "func.func", deduplicate} : (!op) -> !op
    %general = transform.apply_registered_pass "linalg-generalize-named-ops" to %function : (!op) -> !op
    %simple = transform.apply_registered_pass "canonicalize" with options = {"max-iterations" = 2, "top-down" = true} to %general : (!op) -> !op
    transform.yield
  }

  transform.named_sequence private @try(%root: !op {transform.readonly}) -> !op {
    %none = transform.get_parent_op %root : (!op) -> !op
    %sub = transform.structured.match ops{["linalg.sub"]} in %root : (!op) -> !op
    transform.yield %sub : !op
  }

  // GREEDY-LABEL: func.func @layer
  // GREEDY-NOT: linalg.
  // GREEDY: scf.for
  // GREEDY: linalg.add
  // GREEDY: linalg.matmul
  // GREEDY: linalg.sub
  transform.named_sequence @greedy(%root: !op {transform.readonly}) {
    %sub = transform.include @try failures(suppress) (%root) : (!op) -> !op
    %tiled, %loop = transform.structured.fuse %sub tile_sizes [2, 0] : (!op) -> (!op, !op)
    transform.yield
  }
}
