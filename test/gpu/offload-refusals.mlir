// RUN: pyopt %s --split-input-file --remarks --offload-to-gpu=device-arguments --verify-diagnostics | filecheck %s

// The update is atomic again once the nest stays.
// CHECK-LABEL: func.func private @short(
// CHECK: memref.atomic_rmw addf
func.func private @short(%x: memref<64xf32>, %sum: memref<f32>) attributes {no_inline} {
  // expected-remark @+1 {{stay on the CPU: none has enough iterations}}
  affine.parallel (%i) = (0) to (2) {
    %v = affine.load %x[%i] : memref<64xf32>
    %old = memref.atomic_rmw addf %v, %sum[] : (f32, memref<f32>) -> f32
  }
  return
}
func.func private @in_a_thread(%x: memref<4x64xf32>, %i: index) attributes {no_inline} {
  %one = arith.constant 1.0 : f32
  // expected-remark @+1 {{stay on the CPU: they run inside a parallel loop}}
  affine.for %j = 0 to 64 {
    affine.store %one, %x[symbol(%i), %j] : memref<4x64xf32>
  }
  return
}
func.func @caller() {
  %x = memref.alloca() : memref<64xf32>
  %sum = memref.alloca() : memref<f32>
  %rows = memref.alloca() : memref<4x64xf32>
  call @short(%x, %sum) : (memref<64xf32>, memref<f32>) -> ()
  scf.forall (%i) in (4) {
    func.call @in_a_thread(%rows, %i) : (memref<4x64xf32>, index) -> ()
  }
  return
}

// -----

func.func private @external(memref<4xf32>)
// expected-note @+1 {{'device-arguments' applies to this function}}
func.func @passes_on(%x: memref<4xf32>) {
  // expected-error @+1 {{would run on the CPU, but uses a memref that is in device memory}}
  call @external(%x) : (memref<4xf32>) -> ()
  return
}
