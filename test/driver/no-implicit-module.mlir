// RUN: pyopt %s --no-implicit-module --pass-pipeline='func.func(cse)' | filecheck %s
// RUN: pyopt %s --no-implicit-module | pyopt --no-implicit-module --cse | filecheck %s
// RUN: echo 'func.func private @a() func.func private @b()' | not pyopt --no-implicit-module 2>&1 \
// RUN:   | filecheck %s --check-prefix=TWO
// TWO: error: source must contain a single top-level operation, found: 2

// CHECK-NOT: module
// CHECK: #map = affine_map
// CHECK-NEXT: {{^}}func.func @twice
// CHECK: return %0, %0
func.func @twice(%i: index) -> (index, index) {
  %a = affine.apply affine_map<(d) -> (2 * d)>(%i)
  %b = affine.apply affine_map<(d) -> (2 * d)>(%i)
  return %a, %b : index, index
}
