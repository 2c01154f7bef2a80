// RUN: pyopt %s --split-input-file --convert-gpu-to-host --verify-diagnostics

func.func @shapes(%a: memref<4xf32>, %b: memref<5xf32>) {
  // expected-error @+1 {{arguments have incompatible shape}}
  gpu.memcpy %a, %b : memref<4xf32>, memref<5xf32>
  return
}

// -----

func.func @cluster(%x: f32) {
  // expected-error @+1 {{cluster size 3 is not a power of two}}
  %r = gpu.subgroup_reduce add %x cluster(size = 3) : (f32) -> f32
  return
}

// -----

func.func @bytes() {
  // expected-error @+1 {{result memref type must be memref<?xi8, #gpu.address_space<workgroup>>}}
  %bytes = gpu.dynamic_shared_memory : memref<?xi8>
  return
}

// -----

func.func @reduction(%x: f32) {
  // expected-error @+1 {{`xor` reduction operation is not compatible with type 'f32'}}
  %r = gpu.all_reduce xor %x {} : (f32) -> f32
  return
}

// -----

gpu.module @m {
  // expected-error @+1 {{expected memory space workgroup in attribution}}
  gpu.func @k() workgroup(%w : memref<4xf32, #gpu.address_space<private>>) kernel {
    gpu.return
  }
}

// -----

module attributes {gpu.container_module} {
  gpu.module @m {
    gpu.func @k(%x: f32) kernel {
      gpu.return
    }
  }
  func.func @f(%n: index) {
    // expected-error @+1 {{type of function argument 0 does not match}}
    gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%n : index)
    return
  }
}

// -----

gpu.module @m {
  func.func @forever() {
    gpu.barrier
    // expected-error @+1 {{is recursive or nested too deeply, yet depends on its thread}}
    func.call @forever() : () -> ()
    return
  }
  gpu.func @k() kernel {
    func.call @forever() : () -> ()
    gpu.return
  }
}

// -----

func.func @nested(%n: index) {
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    // expected-error @+1 {{cannot launch a kernel from device code}}
    gpu.launch blocks(%m, %o, %p) in (%q = %n, %r = %n, %s = %n) threads(%t, %u, %v) in (%w = %n, %x = %n, %y = %n) {
      gpu.terminator
    }
    gpu.terminator
  }
  return
}
