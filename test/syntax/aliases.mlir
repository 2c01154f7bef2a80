// RUN: pyopt %s --allow-unregistered-dialect --split-input-file --verify-roundtrip | filecheck %s
// RUN: pyopt %s --allow-unregistered-dialect --split-input-file --mlir-print-debuginfo | filecheck %s --check-prefix=DEBUG

// Aliases that hold others come after all that hold none.
// CHECK:      #loc = loc("inner")
// CHECK-NEXT: #loc1 = loc("last")
// CHECK-NEXT: #map = affine_map<() -> (1)>
// CHECK-NEXT: #distinct = distinct[0]<#map>
// CHECK-NEXT: #loc2 = loc("outer"(#loc))
// CHECK:      {a = [#loc2, distinct[1]<>, #distinct, #loc1]}
"t.a"() {a = [loc("outer"("inner")), distinct[3]<>, distinct[9]<affine_map<() -> (1)>>, loc("last")]} : () -> ()

// -----

// The attributes of a named parameter use an alias but never bring one in.
// CHECK:      #map = affine_map<() -> (2)>
// CHECK-NEXT: module
// CHECK-NEXT: @f(%arg0: i1 {t.alone = affine_map<() -> (1)>, t.shared = #map})
func.func @f(%a: i1 {t.alone = affine_map<() -> (1)>, t.shared = affine_map<() -> (2)>}) {
  "t.a"() {a = affine_map<() -> (2)>} : () -> ()
  return
}

// -----

// A location that only ops have is defined after them.
// DEBUG:      #loc2 = loc("argument")
// DEBUG-NEXT: module @late {
// DEBUG-NEXT:   func.func @g(%arg0: index loc("argument")) {
// DEBUG-NEXT:     affine.for %arg1 = 0 to 2 {
// DEBUG-NEXT:     } loc(#loc3)
// DEBUG-NEXT:     return loc(#loc2)
// DEBUG-NEXT:   } loc(#loc1)
// DEBUG-NEXT: } loc(#loc)
// DEBUG-NEXT: #loc = loc("module")
// DEBUG-NEXT: #loc1 = loc("function")
// DEBUG-NEXT: #loc3 = loc("loop")
module @late {
  func.func @g(%a: index loc("argument")) {
    affine.for %i loc("counter") = 0 to 2 {
    } loc("loop")
    return loc("argument")
  } loc("function")
} loc("module")

// -----

!callback = (i1) -> ()
// CHECK-LABEL: @aliased_function_type
func.func @aliased_function_type(%f: !callback, %x: i1) {
  // CHECK-NEXT: call_indirect %arg0(%arg1) : (i1) -> ()
  call_indirect %f(%x) : !callback
  // CHECK-NEXT: "t.a"(%arg1) : (i1) -> ()
  "t.a"(%x) : !callback
  // CHECK-NEXT: memref.alloc() : memref<f32>
  %m = "memref.alloc"() {operand_segment_sizes = array<i32: 0, 0>} : () -> memref<f32>
  return
}
