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
// expected-error @+1 {{has a layout, so its initial value must be a splat}}
memref.global @shifted : memref<2xf32, strided<[1], offset: 1>> = dense<[1.0, 2.0]>
// -----
// expected-error @+1 {{needs a layout of known strides and offset}}
memref.global @unknown : memref<2xf32, strided<[1], offset: ?>> = uninitialized
// -----
// expected-error @+1 {{reaches before its buffer}}
memref.global @before : memref<3xf32, strided<[-1], offset: 1>> = uninitialized
// -----
// expected-error @+1 {{holds views with an offset, and is defined elsewhere}}
memref.global @elsewhere : memref<2xmemref<2xf32, strided<[1], offset: ?>>>
