// RUN: not pyopt %s --allow-unregistered-dialect --one-shot-bufferize 2>&1 | filecheck %s --check-prefix=REFUSED
// RUN: pyopt %s --allow-unregistered-dialect --one-shot-bufferize="allow-unknown-ops buffer-alignment=64" | filecheck %s
// RUN: pyopt %s --allow-unregistered-dialect --one-shot-bufferize="allow-unknown-ops bufferize-function-boundaries=false" | filecheck %s --check-prefix=KEPT
// RUN: pyopt %s --allow-unregistered-dialect --one-shot-bufferize="test-analysis-only print-conflicts" 2>&1 | filecheck %s --check-prefix=PLAN
// RUN: pyopt %s --allow-unregistered-dialect --one-shot-bufferize="allow-unknown-ops no-analysis-func-filter=named" | filecheck %s --check-prefix=FILTERED

// REFUSED: error: 'other.op' op was not bufferized

// CHECK: func.func @f(%arg0: memref<4xf32>
// CHECK: %[[TENSOR:.*]] = bufferization.to_tensor %arg0
// CHECK-NEXT: %[[MADE:.*]] = "other.op"(%[[TENSOR]])
// CHECK-NEXT: bufferization.to_buffer %[[MADE]] read_only
// CHECK-NEXT: memref.alloc() {alignment = 64 : i64}

// KEPT: func.func @f(%arg0: tensor<4xf32>
// KEPT: memref.store %arg1, %[[NEW:.*]][%arg2]
// KEPT-NEXT: %[[RESULT:.*]] = bufferization.to_tensor %[[NEW]]
// KEPT-NEXT: return %[[RESULT]] : tensor<4xf32>

// PLAN: remark: copied operand #1 of 'tensor.insert', since it is read-only
// PLAN: %[[COPY:.*]] = bufferization.alloc_tensor() copy(
// PLAN-NEXT: tensor.insert %arg1 into %[[COPY]]
func.func @f(%t: tensor<4xf32>, %x: f32, %i: index) -> tensor<4xf32> {
  %u = "other.op"(%t) : (tensor<4xf32>) -> tensor<4xf32>
  %v = tensor.insert %x into %u[%i] : tensor<4xf32>
  return %v : tensor<4xf32>
}

// FILTERED-LABEL: func.func private @named
// FILTERED: memref.copy
// FILTERED-LABEL: func.func private @other
// FILTERED-NOT: memref.copy
func.func private @named(%t: tensor<4xf32>, %x: f32, %i: index) -> tensor<4xf32> {
  %v = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %v : tensor<4xf32>
}

func.func private @other(%t: tensor<4xf32>, %x: f32, %i: index) -> tensor<4xf32> {
  %v = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %v : tensor<4xf32>
}
