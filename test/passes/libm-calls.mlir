// RUN: pyopt %s --cse | filecheck %s

func.func private @lgamma(f64) -> f64
func.func private @hypotf(f32, f32) -> f32
func.func private @erf(f32) -> f32
func.func private @j0(f64) -> f64 attributes {llvm.emit_c_interface}

// CHECK-LABEL: @pure
// CHECK-NEXT:    %[[G:.*]] = call @lgamma
// CHECK-NEXT:    return %[[G]], %[[G]]
func.func @pure(%x: f64, %y: f32) -> (f64, f64) {
  %a = call @lgamma(%x) : (f64) -> f64
  %b = call @lgamma(%x) : (f64) -> f64
  %unused = call @hypotf(%y, %y) : (f32, f32) -> f32
  return %a, %b : f64, f64
}

// CHECK-LABEL: @only_namesakes
// CHECK-NEXT:    call @erf
// CHECK-NEXT:    call @j0
func.func @only_namesakes(%x: f64, %y: f32) {
  %a = call @erf(%y) : (f32) -> f32
  %b = call @j0(%x) : (f64) -> f64
  return
}
