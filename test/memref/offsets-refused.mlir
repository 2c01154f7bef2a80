// RUN: pyopt %s --normalize-memref-offsets --split-input-file --verify-diagnostics

// expected-note @+1 {{declared here}}
func.func private @external(memref<2xf32, strided<[1], offset: ?>>)
func.func @f(%view: memref<2xf32, strided<[1], offset: ?>>) {
  // expected-error @+1 {{shares a view that has an offset with @external}}
  call @external(%view) : (memref<2xf32, strided<[1], offset: ?>>) -> ()
  return
}
// -----
func.func private @external(memref<*xf32>)
func.func @f(%m: memref<4xf32>) {
  // expected-note @+1 {{the view is made here}}
  %view = memref.subview %m[1] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1], offset: 1>>
  %hidden = memref.cast %view : memref<2xf32, strided<[1], offset: 1>> to memref<*xf32>
  // expected-error @+1 {{shares a view that has an offset with @external}}
  call @external(%hidden) : (memref<*xf32>) -> ()
  return
}
// -----
func.func @f(%any: memref<*xf32>) -> f32 {
  // expected-error @+1 {{cannot be made explicit}}
  %view = memref.cast %any : memref<*xf32> to memref<f32, strided<[], offset: ?>>
  %element = memref.load %view[] : memref<f32, strided<[], offset: ?>>
  return %element : f32
}
// -----
// expected-error @+1 {{whose offset cannot be removed}}
memref.global @shifted : memref<2xf32, strided<[1], offset: 1>> = uninitialized
