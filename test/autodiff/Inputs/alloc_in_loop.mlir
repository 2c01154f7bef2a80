// Every iteration makes a stack cell and a heap cell and frees the latter: their shadows start at
// zero and must outlive the forward sweep.
// EXPECT: 8.23737508

func.func private @f(%x: f64) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %x) -> f64 {
    %stack = memref.alloca() : memref<f64>
    %heap = memref.alloc() : memref<f64>
    %s = math.sin %p : f64
    %m = arith.mulf %p, %x : f64
    memref.store %s, %stack[] : memref<f64>
    memref.store %m, %heap[] : memref<f64>
    %a = memref.load %stack[] : memref<f64>
    %b = memref.load %heap[] : memref<f64>
    memref.dealloc %heap : memref<f64>
    %n = arith.mulf %a, %b : f64
    scf.yield %n : f64
  }
  return %r : f64
}

func.func @main() {
  %x = arith.constant 1.2 : f64
  %seed = arith.constant 1.0 : f64
  %r = enzyme.autodiff @f(%x, %seed) {
    activity = [#enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (f64, f64) -> f64
  vector.print %r : f64
  return
}
