// RUN: pyopt %S/../../examples/heat/heat.mlir --check-gradients -O3 --fast-math --size 6 --input steps=3 \
// RUN:   | filecheck %s --check-prefix=HEAT
// HEAT: @misfit: relative errors
// HEAT: %conductivity {{.*}} ok

// RUN: not pyopt %s --check-gradients | filecheck %s
// RUN: not pyopt %s --check-gradients --input x=-1 2>&1 | filecheck %s --check-prefix=DOMAIN

// The derivative through %lost is stopped by an inactive op; that through %x is not.
// CHECK: @leaky: relative errors
// CHECK: %x {{.*}} ok
// CHECK: %lost {{.*}} MISMATCH
// DOMAIN: error: cannot check @leaky: its results are not finite at these inputs
func.func @leaky(%x: f32, %lost: f32) -> f32 {
  %back = arith.negf %lost {enzyme.inactive} : f32
  %log = math.log %x : f32
  %r = arith.mulf %log, %back : f32
  return %r : f32
}

func.func @gradient(%x: f32, %lost: f32, %seed: f32) -> (f32, f32) {
  %d:2 = enzyme.autodiff @leaky(%x, %lost, %seed) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (f32, f32, f32) -> (f32, f32)
  return %d#0, %d#1 : f32, f32
}
