// Complex numbers through a parallel loop, checkpoints and a while loop, at a width of two.
// RUN: pyopt %s -O3 --fast-math --check-gradients | filecheck %s
// CHECK: %x {{.*}} ok
// CHECK: %a {{.*}} ok

!c = complex<f64>
func.func @f(%x: memref<?x!c>, %a: !c) -> !c {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?x!c>
  %t = memref.alloc(%n) : memref<?x!c>
  affine.parallel (%i) = (0) to (symbol(%n)) {
    %v = affine.load %x[%i floordiv 2] : memref<?x!c>
    %s = complex.sin %v : !c
    %m = complex.mul %s, %a : !c
    affine.store %m, %t[%i] : memref<?x!c>
  }
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%p = %a) -> !c {
    %v = memref.load %t[%i] : memref<?x!c>
    %m = complex.mul %p, %v : !c
    %q = complex.tanh %m : !c
    memref.store %q, %x[%i] : memref<?x!c>
    scf.yield %q : !c
  } {enzyme.enable_checkpointing = true, enzyme.binomial_checkpointing, enzyme.checkpoint_period = 2}
  %w:2 = scf.while (%z = %r, %k = %c0) : (!c, index) -> (!c, index) {
    %go = arith.cmpi slt, %k, %n : index
    scf.condition(%go) %z, %k : !c, index
  } do { ^bb0(%z: !c, %k: index):
    %z2 = complex.cos %z : !c
    %k2 = arith.addi %k, %c1 : index
    scf.yield %z2, %k2 : !c, index
  }
  memref.dealloc %t : memref<?x!c>
  return %w#0 : !c
}
func.func @g(%x: memref<?x!c>, %dx: memref<2x?x!c>, %a: !c, %s: tensor<2x!c>) -> tensor<2x!c> {
  %d = enzyme.autodiff @f(%x, %dx, %a, %s) {width=2, activity=[#enzyme.activity<enzyme_dup>, #enzyme.activity<enzyme_active>], ret_activity=[#enzyme.activity<enzyme_activenoneed>]} : (memref<?x!c>, memref<2x?x!c>, !c, tensor<2x!c>) -> tensor<2x!c>
  return %d : tensor<2x!c>
}
