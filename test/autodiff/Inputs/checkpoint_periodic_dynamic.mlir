// Periodic checkpointing of a pendulum held in memory, with a run-time trip count above and below
// the number of segments.
// EXPECT: -1.15211724 -0.98536724
// EXPECT: -2.03745168 -2.29601872
// EXPECT: 1.2134244 -0.168708832
// EXPECT: 0.243547087 2.59817272

func.func private @f(%u: memref<2xf64>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %h = arith.constant 0.25 : f64
  scf.for %t = %c0 to %n step %c1 {
    %q = memref.load %u[%c0] : memref<2xf64>
    %v = memref.load %u[%c1] : memref<2xf64>
    %s = math.sin %q : f64
    %dq = arith.mulf %h, %v : f64
    %dv = arith.mulf %h, %s : f64
    %q2 = arith.addf %q, %dq : f64
    %v2 = arith.subf %v, %dv : f64
    memref.store %q2, %u[%c0] : memref<2xf64>
    memref.store %v2, %u[%c1] : memref<2xf64>
  } {enzyme.enable_checkpointing = true, enzyme.checkpoint_period = 4 : i64}
  return
}

func.func private @print_2(%m: memref<2xf64>) {
  affine.for %i = 0 to 2 {
    %v = affine.load %m[%i] : memref<2xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @u1 : memref<2xf64> = dense<[1.0, 0.5]>
memref.global "private" @du1 : memref<2xf64> = dense<[1.0, 2.0]>
memref.global "private" @u2 : memref<2xf64> = dense<[1.0, 0.5]>
memref.global "private" @du2 : memref<2xf64> = dense<[1.0, 2.0]>

func.func @main() {
  %u1 = memref.get_global @u1 : memref<2xf64>
  %du1 = memref.get_global @du1 : memref<2xf64>
  %n1 = arith.constant 13 : index
  enzyme.autodiff @f(%u1, %du1, %n1) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_const>],
    ret_activity = []
  } : (memref<2xf64>, memref<2xf64>, index) -> ()
  call @print_2(%u1) : (memref<2xf64>) -> ()
  call @print_2(%du1) : (memref<2xf64>) -> ()

  %u2 = memref.get_global @u2 : memref<2xf64>
  %du2 = memref.get_global @du2 : memref<2xf64>
  %n2 = arith.constant 3 : index
  enzyme.autodiff @f(%u2, %du2, %n2) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_const>],
    ret_activity = []
  } : (memref<2xf64>, memref<2xf64>, index) -> ()
  call @print_2(%u2) : (memref<2xf64>) -> ()
  call @print_2(%du2) : (memref<2xf64>) -> ()
  return
}
