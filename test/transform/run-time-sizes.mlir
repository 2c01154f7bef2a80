// A consumer follows a producer into tiles of a run-time size, and into tiles of tiles.
// RUN: pyopt %s --run | filecheck %s --check-prefix=VALUES
// RUN: pyopt %s --transform-interpreter | filecheck %s --check-prefix=FORALL
// RUN: pyopt %s --transform-interpreter --run | filecheck %s --check-prefix=VALUES
// RUN: pyopt %s --transform-interpreter=entry-point=threads | filecheck %s --check-prefix=FORALL
// RUN: pyopt %s --transform-interpreter=entry-point=threads --run | filecheck %s --check-prefix=VALUES
// RUN: pyopt %s --transform-interpreter=entry-point=twice | filecheck %s --check-prefix=TWICE
// RUN: pyopt %s --transform-interpreter=entry-point=twice --run | filecheck %s --check-prefix=VALUES

// VALUES-COUNT-5: ( 0, 2, 6, 12, 20 )

// FORALL: scf.forall (
// FORALL: linalg.mul
// FORALL: linalg.sub
// FORALL: scf.forall.in_parallel

// TWICE-COUNT-2: scf.for
// TWICE-NOT: scf.yield
// TWICE: linalg.sub
func.func @print(%a: tensor<5xi32>, %number: i32) {
  %size = arith.index_cast %number : i32 to index
  %e = tensor.empty() : tensor<5xi32>
  %squares = linalg.mul ins(%a, %a : tensor<5xi32>, tensor<5xi32>) outs(%e : tensor<5xi32>) -> tensor<5xi32>
  %r = linalg.sub ins(%squares, %a : tensor<5xi32>, tensor<5xi32>) outs(%e : tensor<5xi32>) -> tensor<5xi32>
  %c0 = arith.constant 0 : index
  %v = vector.transfer_read %r[%c0], %number : tensor<5xi32>, vector<5xi32>
  vector.print %v : vector<5xi32>
  return
}

func.func @main() {
  %a = arith.constant dense<[1, 2, 3, 4, 5]> : tensor<5xi32>
  %first = arith.constant -2 : i32
  %step = arith.constant 2 : i32
  %end = arith.constant 8 : i32
  scf.for %number = %first to %end step %step : i32 {
    func.call @print(%a, %number) : (tensor<5xi32>, i32) -> ()
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence private @find(%root: !op {transform.readonly}) -> (!op, !op, !op) {
    %all = transform.structured.match ops{["arith.index_cast", "linalg.mul", "linalg.sub"]} in %root : (!op) -> !op
    %size, %mul, %sub = transform.split_handle %all : (!op) -> (!op, !op, !op)
    transform.yield %size, %mul, %sub : !op, !op, !op
  }

  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %size, %mul, %sub = transform.include @find failures(propagate) (%root) : (!op) -> (!op, !op, !op)
    %tiled, %loop = transform.structured.tile_using_forall %mul tile_sizes [%size] : (!op, !op) -> (!op, !op)
    %fused, %new = transform.test.fuse_consumer %sub into (%loop) : (!op, !op) -> (!op, !op)
    transform.yield
  }

  transform.named_sequence @threads(%root: !op {transform.readonly}) {
    %size, %mul, %sub = transform.include @find failures(propagate) (%root) : (!op) -> (!op, !op, !op)
    %tiled, %loop = transform.structured.tile_using_forall %mul num_threads [%size] : (!op, !op) -> (!op, !op)
    %fused, %new = transform.test.fuse_consumer %sub into (%loop) : (!op, !op) -> (!op, !op)
    transform.yield
  }

  transform.named_sequence @twice(%root: !op {transform.readonly}) {
    %size, %mul, %sub = transform.include @find failures(propagate) (%root) : (!op) -> (!op, !op, !op)
    %tiled, %outer = transform.structured.tile_using_for %mul tile_sizes [3] : (!op) -> (!op, !op)
    %again, %inner = transform.structured.tile_using_for %tiled tile_sizes [2] : (!op) -> (!op, !op)
    %fused, %new:2 = transform.test.fuse_consumer %sub into (%outer, %inner) : (!op, !op, !op) -> (!op, !op, !op)
    transform.yield
  }
}
