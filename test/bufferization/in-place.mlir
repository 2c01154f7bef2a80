// Where copies are made. Random programs in test/unit check what the output computes.
// RUN: pyopt %s --split-input-file --one-shot-bufferize | filecheck %s

// CHECK-LABEL: func.func @argument_is_kept(%arg0: memref<?xf32>, %arg1: f32, %arg2: index) -> memref<?xf32>
// CHECK: %[[NEW:.*]] = memref.alloc
// CHECK-NEXT: memref.copy %arg0, %[[NEW]]
// CHECK-NEXT: memref.store %arg1, %[[NEW]]
// CHECK-NEXT: memref.store %arg1, %[[NEW]]
// CHECK-NEXT: return %[[NEW]]
func.func @argument_is_kept(%t: tensor<?xf32>, %x: f32, %i: index) -> tensor<?xf32> {
  %a = tensor.insert %x into %t[%i] : tensor<?xf32>
  %b = tensor.insert %x into %a[%i] : tensor<?xf32>
  return %b : tensor<?xf32>
}

// -----

// CHECK: memref.global "private" constant @__constant_2xi32
// CHECK-LABEL: func.func @constant_is_kept
// CHECK: %[[GLOBAL:.*]] = memref.get_global
// CHECK: memref.copy %[[GLOBAL]], %[[NEW:.*]] :
// CHECK-NEXT: memref.store %arg0, %[[NEW]]
func.func @constant_is_kept(%x: i32, %i: index) -> tensor<2xi32> {
  %t = arith.constant dense<[1, 2]> : tensor<2xi32>
  %r = tensor.insert %x into %t[%i] : tensor<2xi32>
  return %r : tensor<2xi32>
}

// -----

// A private function takes its caller's slice as it is, and returns nothing.
// CHECK-LABEL: func.func private @double(%arg0: memref<4xf32, strided<[1], offset: ?>>) {
// CHECK-NOT: memref.{{alloc|copy}}
// CHECK-LABEL: func.func @tiles
// CHECK: memref.alloc
// CHECK-NOT: {{memref.alloc|memref.copy|iter_args}}
// CHECK: call @double
// CHECK-NOT: memref.{{alloc|copy}}
func.func private @double(%t: tensor<4xf32>) -> tensor<4xf32> {
  %r = arith.addf %t, %t : tensor<4xf32>
  return %r : tensor<4xf32>
}
func.func @tiles(%x: f32) -> tensor<16xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %init = tensor.splat %x : tensor<16xf32>
  %r = scf.for %i = %c0 to %c16 step %c4 iter_args(%t = %init) -> tensor<16xf32> {
    %tile = tensor.extract_slice %t[%i] [4] [1] : tensor<16xf32> to tensor<4xf32>
    %new = func.call @double(%tile) : (tensor<4xf32>) -> tensor<4xf32>
    %next = tensor.insert_slice %new into %t[%i] [4] [1] : tensor<4xf32> into tensor<16xf32>
    scf.yield %next : tensor<16xf32>
  }
  return %r : tensor<16xf32>
}

// -----

// An intermediate takes a tile, and the last op writes straight into the result.
// CHECK-LABEL: func.func @fused
// CHECK: %[[RESULT:.*]] = memref.alloc() : memref<64xf32>
// CHECK-NEXT: scf.forall
// CHECK-NOT: memref<64xf32>{{$}}
// CHECK: memref.alloc() : memref<8xf32>
// CHECK-NOT: memref.{{alloc|copy}}
// CHECK: return %[[RESULT]]
func.func @fused(%in: tensor<64xf32>) -> tensor<64xf32> {
  %e = tensor.empty() : tensor<64xf32>
  %r = scf.forall (%i) = (0) to (64) step (8) shared_outs(%out = %e) -> tensor<64xf32> {
    %a = tensor.extract_slice %in[%i] [8] [1] : tensor<64xf32> to tensor<8xf32>
    %room = tensor.extract_slice %e[%i] [8] [1] : tensor<64xf32> to tensor<8xf32>
    %b = linalg.exp ins(%a : tensor<8xf32>) outs(%room : tensor<8xf32>) -> tensor<8xf32>
    %c = linalg.abs ins(%b : tensor<8xf32>) outs(%room : tensor<8xf32>) -> tensor<8xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %c into %out[%i] [8] [1] : tensor<8xf32> into tensor<64xf32>
    }
  }
  return %r : tensor<64xf32>
}

// -----

// CHECK-LABEL: func.func @pieces_of_a_concat
// CHECK: memref.alloc() : memref<8xf32>
// CHECK-NOT: memref.{{alloc|copy}}
func.func @pieces_of_a_concat(%x: f32, %y: f32) -> tensor<8xf32> {
  %a = tensor.splat %x : tensor<3xf32>
  %b = tensor.splat %y : tensor<5xf32>
  %r = tensor.concat dim(0) %a, %b : (tensor<3xf32>, tensor<5xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----

// CHECK-LABEL: func.func @two_buffers_take_turns
// CHECK-COUNT-2: memref.alloc
// CHECK: scf.for
// CHECK-NOT: memref.{{alloc|copy}}
func.func @two_buffers_take_turns(%x: f32, %n: index) -> tensor<4x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = tensor.splat %x : tensor<4x4xf32>
  %b = tensor.empty() : tensor<4x4xf32>
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%old = %a, %spare = %b) -> (tensor<4x4xf32>, tensor<4x4xf32>) {
    %new = linalg.transpose ins(%old : tensor<4x4xf32>) outs(%spare : tensor<4x4xf32>) permutation = [1, 0]
    scf.yield %new, %old : tensor<4x4xf32>, tensor<4x4xf32>
  }
  return %r#0 : tensor<4x4xf32>
}

// -----

// CHECK-LABEL: func.func @branches
// CHECK: memref.alloc
// CHECK-NOT: memref.{{alloc|copy}}
func.func @branches(%x: f32, %i: index, %c: i1) -> tensor<4xf32> {
  %t = tensor.splat %x : tensor<4xf32>
  %u = scf.if %c -> tensor<4xf32> {
    %changed = tensor.insert %x into %t[%i] : tensor<4xf32>
    scf.yield %changed : tensor<4xf32>
  } else {
    scf.yield %t : tensor<4xf32>
  }
  cf.br ^loop(%u : tensor<4xf32>)
^loop(%v: tensor<4xf32>):
  %w = tensor.insert %x into %v[%i] : tensor<4xf32>
  cf.cond_br %c, ^loop(%w : tensor<4xf32>), ^exit
^exit:
  return %w : tensor<4xf32>
}

// -----

// Each row is computed in place from the one before.
// CHECK-LABEL: func.func @recurrence
// CHECK: memref.alloc
// CHECK-NOT: memref.{{alloc|copy}}
func.func @recurrence(%x: f32, %n: index) -> tensor<?x4xf32> {
  %c1 = arith.constant 1 : index
  %init = tensor.splat %x[%n] : tensor<?x4xf32>
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%t = %init) -> tensor<?x4xf32> {
    %above = arith.subi %i, %c1 : index
    %old = tensor.extract_slice %t[%above, 0] [1, 4] [1, 1] : tensor<?x4xf32> to tensor<4xf32>
    %e = tensor.empty() : tensor<4xf32>
    %new = linalg.exp ins(%old : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
    %next = tensor.insert_slice %new into %t[%i, 0] [1, 4] [1, 1] : tensor<4xf32> into tensor<?x4xf32>
    scf.yield %next : tensor<?x4xf32>
  }
  return %r : tensor<?x4xf32>
}
