// RUN: pyopt %s --canonicalize | filecheck %s --check-prefix=CANON
// RUN: pyopt %s --eliminate-dead-stores | filecheck %s --check-prefix=STORES
// RUN: pyopt %s -O3 | filecheck %s --check-prefix=O3
// RUN: pyopt %s --gpu-target=host --run | filecheck %s
// RUN: pyopt %s --canonicalize --gpu-target=host --run | filecheck %s
// RUN: pyopt %s --eliminate-dead-stores --gpu-target=host --run | filecheck %s
// RUN: pyopt %s -O3 --gpu-target=host --run | filecheck %s
!b = memref<4xi32>

// The dead copy joins two streams. Its buffer goes with it, and the host still waits for both.
// CANON-LABEL: func.func @dead_join(
// CANON-NOT: gpu.alloc
// CANON: %[[A:.*]] = gpu.memset async
// CANON-NEXT: %[[B:.*]] = gpu.memset async
// CANON-NEXT: %[[BOTH:.*]] = gpu.wait async [%[[A]], %[[B]]]
// CANON-NEXT: gpu.wait [%[[BOTH]]]
// CANON-NEXT: return
// STORES-LABEL: func.func @dead_join(
// STORES-NOT: gpu.memcpy
// STORES: gpu.wait async [%{{.*}}, %{{.*}}]
func.func @dead_join(%p: !b, %q: !b, %v: i32) {
  %unread, %t = gpu.alloc async () : !b
  %a = gpu.memset async %p, %v : !b, i32
  %b = gpu.memset async %q, %v : !b, i32
  %copied = gpu.memcpy async [%a, %b] %unread, %p : !b, !b
  %freed = gpu.dealloc async [%copied] %unread : !b
  gpu.wait [%freed]
  return
}

// A blocking copy that goes leaves its wait behind.
// CANON-LABEL: func.func @onto_itself(
// CANON-NEXT: %[[T:.*]] = gpu.memset async %arg0
// CANON-NEXT: gpu.wait [%[[T]]]
// CANON-NEXT: return
func.func @onto_itself(%p: !b, %v: i32) {
  %any = memref.cast %p : !b to memref<?xi32>
  %t = gpu.memset async %any, %v : memref<?xi32>, i32
  gpu.memcpy [%t] %any, %p : memref<?xi32>, !b
  return
}

// The allocation goes whichever dialect frees it, and through whichever view.
// CANON-LABEL: func.func @only_freed(
// CANON-NEXT: return
func.func @only_freed(%p: !b) {
  %device = gpu.alloc () : !b
  %any = memref.cast %device : !b to memref<?xi32>
  gpu.memcpy %any, %p : memref<?xi32>, !b
  gpu.dealloc %any : memref<?xi32>
  %shared = gpu.alloc host_shared () : !b
  gpu.memcpy %shared, %p : !b, !b
  memref.dealloc %shared : !b
  %host = memref.alloc() : !b
  %copied = gpu.memcpy async %host, %p : !b, !b
  %freed = gpu.dealloc async [%copied] %host : !b
  gpu.wait [%freed]
  return
}

// CANON-LABEL: func.func @seen(
// CANON-COUNT-2: gpu.memcpy
// STORES-LABEL: func.func @seen(
// STORES-COUNT-2: gpu.memcpy
func.func @seen(%bytes: memref<16xi8>, %p: !b) -> i32 {
  %c0 = arith.constant 0 : index
  %view = memref.view %bytes[%c0][] : memref<16xi8> to !b
  gpu.memcpy %view, %p : !b, !b
  %local = memref.alloc() : !b
  gpu.memcpy %local, %view : !b, !b
  %grown = memref.realloc %local : !b to memref<8xi32>
  %x = memref.load %grown[%c0] : memref<8xi32>
  memref.dealloc %grown : memref<8xi32>
  return %x : i32
}

// No load moves above the wait, though no other function can reach the buffer.
// O3-LABEL: func.func @read_after_wait(
// O3-NOT: load
// O3: gpu.wait [
// O3-NEXT: load
func.func @read_after_wait(%p: !b) {
  %local = memref.alloca() : !b
  %t = gpu.memcpy async %local, %p : !b, !b
  affine.for %i = 0 to 2 {
    gpu.wait [%t]
    %x = affine.load %local[0] : !b
    vector.print %x : i32
  }
  return
}

// All threads write, and after a barrier each reads what one of them has added to.
// O3-LABEL: func.func @read_after_barrier(
// O3: gpu.launch
// O3: load
// O3: gpu.barrier
// O3-NEXT: load
func.func @read_after_barrier() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = arith.constant 1 : i32
  %cell = gpu.alloc () : memref<i32>
  gpu.memset %cell, %one : memref<i32>, i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %old = memref.atomic_rmw addi %one, %cell[] : (i32, memref<i32>) -> i32
    %early = affine.load %cell[] : memref<i32>
    gpu.printf "early %d\n", %early : i32
    gpu.barrier
    %late = affine.load %cell[] : memref<i32>
    gpu.printf "late %d\n", %late : i32
    gpu.terminator
  }
  gpu.dealloc %cell : memref<i32>
  return
}

// CHECK: 8
// CHECK-NEXT: 7
// CHECK-NEXT: 7
// CHECK-COUNT-2: late 3
func.func @main() {
  %p = memref.alloca() : !b
  %q = memref.alloca() : !b
  %bytes = memref.alloca() : memref<16xi8>
  %seven = arith.constant 7 : i32
  %eight = arith.constant 8 : i32
  call @dead_join(%p, %q, %seven) : (!b, !b, i32) -> ()
  call @onto_itself(%p, %eight) : (!b, i32) -> ()
  call @only_freed(%p) : (!b) -> ()
  %x = call @seen(%bytes, %p) : (memref<16xi8>, !b) -> i32
  vector.print %x : i32
  call @read_after_wait(%q) : (!b) -> ()
  call @read_after_barrier() : () -> ()
  return
}
