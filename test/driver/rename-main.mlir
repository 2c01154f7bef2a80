// RUN: not pyopt %s --emit=obj -o %t.o 2>&1 | filecheck %s --check-prefix=REFUSED
// REFUSED: rename-main.mlir:13:1: error: {{.*}} cannot be C's 'main'; give it a name with --rename-main=NAME
// RUN: not pyopt %s --rename-main=twice 2>&1 | filecheck %s --check-prefix=TAKEN
// TAKEN: has the name that '--rename-main=twice' asks for

// The derivative that outfn names is public, though nothing calls it.
// RUN: pyopt %s --enzyme-wrap="infn=main outfn=slope argTys=enzyme_active retTys=enzyme_active mode=ReverseModeCombined" \
// RUN:   -O3 --rename-main=square --emit=header | filecheck %s
// CHECK-DAG: float square(float
// CHECK-DAG: float slope(float
// CHECK-DAG: float twice(float

func.func @main(%x: f32) -> f32 attributes {no_inline} {
  %y = arith.mulf %x, %x : f32
  return %y : f32
}

func.func @twice(%x: f32) -> f32 {
  %y = call @main(%x) : (f32) -> f32
  %z = call @main(%y) : (f32) -> f32
  return %z : f32
}
