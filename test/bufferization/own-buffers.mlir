// The standard pipelines free what stands for tensors, and none of the program's own buffers.
// RUN: pyopt %s --lower-tensors | filecheck %s

// CHECK-LABEL: func.func @mixed
// CHECK: %[[OWN:.*]] = memref.alloc() : memref<3xf32>
// CHECK: %[[TILE:.*]] = memref.alloc() : memref<4xf32>
// CHECK-NEXT: scf.for
// CHECK: memref.store %{{.*}}, %[[OWN]]
// CHECK-NEXT: }
// CHECK-NEXT: memref.dealloc %[[TILE]]
// CHECK-NEXT: return %arg0
func.func @mixed(%m: memref<4xf32>, %x: f32, %n: index) -> memref<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %own = memref.alloc() : memref<3xf32>
  scf.for %i = %c0 to %n step %c1 {
    %t = tensor.splat %x : tensor<4xf32>
    %y = tensor.extract %t[%i] : tensor<4xf32>
    memref.store %y, %own[%i] : memref<3xf32>
  }
  return %m : memref<4xf32>
}

// CHECK-LABEL: func.func @given_to_the_program
// CHECK: memref.dealloc
// CHECK-NOT: memref.dealloc
func.func @given_to_the_program(%x: f32) -> memref<4xf32> {
  %a = tensor.splat %x : tensor<4xf32>
  %freed = bufferization.to_buffer %a : tensor<4xf32> to memref<4xf32>
  memref.dealloc %freed : memref<4xf32>
  %b = tensor.splat %x : tensor<4xf32>
  %returned = bufferization.to_buffer %b : tensor<4xf32> to memref<4xf32>
  return %returned : memref<4xf32>
}

// CHECK-LABEL: func.func @address_is_taken
// CHECK: call @use
// CHECK-NEXT: memref.dealloc
func.func private @use(index)
func.func @address_is_taken(%x: f32) {
  %t = tensor.splat %x : tensor<4xf32>
  %m = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
  %address = memref.extract_aligned_pointer_as_index %m : memref<4xf32> -> index
  func.call @use(%address) : (index) -> ()
  return
}
