// An scf.parallel sum whose initial value is active too.
// EXPECT: 1.65736753
// EXPECT: 0.657560899 0.448697801 0.118977 0.605726759

func.func private @f(%a: f64, %x: memref<4xf64>) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %r = scf.parallel (%i) = (%c0) to (%c4) step (%c1) init (%a) -> f64 {
    %v = memref.load %x[%i] : memref<4xf64>
    %m = arith.mulf %v, %a : f64
    %s = math.sin %m : f64
    scf.reduce(%s : f64) {
    ^sum(%l: f64, %r: f64):
      %t = arith.addf %l, %r : f64
      scf.reduce.return %t : f64
    }
  }
  return %r : f64
}

func.func private @print_4(%m: memref<4xf64>) {
  affine.for %i = 0 to 4 {
    %v = affine.load %m[%i] : memref<4xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @x : memref<4xf64> = dense<[0.5, -1.25, 2.0, 0.75]>
memref.global "private" @dx : memref<4xf64> = dense<[0.0, 0.0, 0.0, 0.0]>

func.func @main() {
  %a = arith.constant 0.7 : f64
  %x = memref.get_global @x : memref<4xf64>
  %dx = memref.get_global @dx : memref<4xf64>
  %seed = arith.constant 1.0 : f64
  %r = enzyme.autodiff @f(%a, %x, %dx, %seed) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_dup>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (f64, memref<4xf64>, memref<4xf64>, f64) -> f64
  vector.print %r : f64
  call @print_4(%dx) : (memref<4xf64>) -> ()
  return
}
