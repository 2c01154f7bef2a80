// RUN: pyopt %s --split-input-file --transform-interpreter --verify-diagnostics

func.func @f(%a: tensor<8xf32>, %s: tensor<f32>) -> tensor<f32> {
  %r = linalg.dot ins(%a, %a : tensor<8xf32>, tensor<8xf32>) outs(%s : tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    // expected-note @below {{handle to invalidated ops}}
    %dot = transform.structured.match ops{["linalg.dot"]} in %root : (!op) -> !op
    %function = transform.get_parent_op %dot : (!op) -> !op
    // expected-note @below {{invalidated by this op}}
    %new = transform.apply_registered_pass "cse" to %function : (!op) -> !op
    // expected-error @below {{uses a handle invalidated by a previously executed transform op}}
    %tiled, %loop = transform.structured.tile_using_for %dot tile_sizes [2] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

func.func @f(%a: tensor<8xf32>, %s: tensor<f32>) -> tensor<f32> {
  // expected-note @below {{payload op}}
  %r = linalg.dot ins(%a, %a : tensor<8xf32>, tensor<8xf32>) outs(%s : tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %dot = transform.structured.match ops{["linalg.dot"]} in %root : (!op) -> !op
    // expected-error @below {{cannot tile 'linalg.dot'}}
    %tiled, %loop = transform.structured.tile_using_forall %dot tile_sizes [2] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    // expected-error @below {{expected 2 payload ops, but the handle has 1}}
    %a, %b = transform.split_handle %root : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  // expected-error @below {{argument #0 is consumed in the body but is not marked as such}}
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %new = transform.apply_registered_pass "cse" to %root : (!op) -> !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.consumed}) {
    // expected-error @below {{unknown pass 'canonicalise'}}
    %new = transform.apply_registered_pass "canonicalise" to %root : (!op) -> !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  // expected-error @below {{recursion is not allowed}}
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    transform.include @__transform_main failures(suppress) (%root) : (!op) -> ()
    transform.yield
  }
}
