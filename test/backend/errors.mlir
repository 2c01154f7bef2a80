// RUN: pyopt %s --emit=llvm --memref-abi=compact --split-input-file --verify-diagnostics --allow-unregistered-dialect -o %t

// expected-error @+1 {{uses the scalable type 'vector<[4]xf32>', which has no native form}}
func.func @scalable(%v: vector<[4]xf32>) {
  return
}

// -----

func.func @extended_float(%x: f32) {
  // expected-error @+1 {{uses type 'f80', which has no native form}}
  %y = arith.extf %x : f32 to f80
  return
}

// -----

func.func @unknown() {
  // expected-error @+1 {{cannot be compiled to native code}}
  "other.op"() : () -> ()
  return
}

// -----

// expected-error @+1 {{has a name that no linked symbol can have}}
func.func @llvm.trap() {
  return
}

// -----

// expected-note @+1 {{it is first defined here}}
func.func @f() attributes {llvm.emit_c_interface} {
  return
}
// expected-error @+1 {{defines the linked symbol '_mlir_ciface_f' a second time}}
func.func @_mlir_ciface_f() {
  return
}

// -----

// expected-error @+1 {{bytes of initial data, over the limit}}
memref.global @huge : memref<1000000000000xf32> = dense<1.0>

// -----

!tail = memref<4xf32, strided<[1], offset: 4>>
func.func private @tail(%m: memref<8xf32>) -> !tail {
  // expected-note @+1 {{the data pointer may leave the buffer's start here}}
  %tail = memref.subview %m[4] [4] [1] : memref<8xf32> to !tail
  return %tail : !tail
}

func.func @of_the_callers_buffer(%m: memref<8xf32>) -> !tail {
  %tail = func.call @tail(%m) : (memref<8xf32>) -> !tail
  return %tail : !tail
}

func.func @back_to_the_start() -> memref<8xf32> {
  %m = memref.alloc() : memref<8xf32>
  %tail = func.call @tail(%m) : (memref<8xf32>) -> !tail
  %whole = memref.reinterpret_cast %tail to offset: [0], sizes: [8], strides: [1] : !tail to memref<8xf32>
  return %whole : memref<8xf32>
}

func.func @of_a_new_buffer(%given: !tail, %is_new: i1) -> !tail {
  %result = scf.if %is_new -> !tail {
    %m = memref.alloc() : memref<8xf32>
    %tail = func.call @tail(%m) : (memref<8xf32>) -> !tail
    scf.yield %tail : !tail
  } else {
    scf.yield %given : !tail
  }
  // expected-error @+1 {{returns a shifted view of a buffer that the caller has to free}}
  return %result : !tail
}
