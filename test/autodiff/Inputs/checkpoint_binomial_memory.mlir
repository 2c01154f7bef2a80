// Binomial checkpointing with 3 snapshots over 10 in-place sweeps. Afterwards the buffer holds the
// final primal state, not a replayed one.
// EXPECT: 12.9754009
// EXPECT: 0.5 -1.94352451 1.82891171 1.53755339
// EXPECT: 2.01768591 -4.95915482 6.62593724 1.59815813

func.func private @f(%k: f64, %u: memref<4xf64>) {
  affine.for %t = 0 to 10 {
    affine.for %i = 1 to 4 {
      %a = affine.load %u[%i - 1] : memref<4xf64>
      %b = affine.load %u[%i] : memref<4xf64>
      %m = arith.mulf %a, %b : f64
      %s = math.sin %m : f64
      %d = arith.mulf %k, %s : f64
      %n = arith.addf %b, %d : f64
      affine.store %n, %u[%i] : memref<4xf64>
    }
  } {enzyme.enable_checkpointing = true, enzyme.binomial_checkpointing,
     enzyme.checkpoint_period = 3 : i64}
  return
}

func.func private @print_4(%m: memref<4xf64>) {
  affine.for %i = 0 to 4 {
    %v = affine.load %m[%i] : memref<4xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @u : memref<4xf64> = dense<[0.5, -1.25, 2.0, 0.75]>
memref.global "private" @du : memref<4xf64> = dense<[1.0, 2.0, 3.0, 4.0]>

func.func @main() {
  %k = arith.constant 0.1 : f64
  %u = memref.get_global @u : memref<4xf64>
  %du = memref.get_global @du : memref<4xf64>
  %r = enzyme.autodiff @f(%k, %u, %du) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (f64, memref<4xf64>, memref<4xf64>) -> f64
  vector.print %r : f64
  call @print_4(%u) : (memref<4xf64>) -> ()
  call @print_4(%du) : (memref<4xf64>) -> ()
  return
}
