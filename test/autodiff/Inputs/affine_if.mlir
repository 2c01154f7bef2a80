// One affine.if has no else and guards a store; another tests an equality and yields an active
// value on one side, a constant on the other.
// EXPECT: 0.9 1.69 0.49 0.16 1.1 -1.6
// EXPECT: 2.08575136 2.6 -6.89877985 0.4 1.33775992 2

#inside = affine_set<(i)[n] : (i - 1 >= 0, n - i >= 0)>
#even = affine_set<(i) : (i mod 2 == 0)>
func.func private @f(%x: memref<6xf64>, %n: index) -> f64 {
  %one = arith.constant 1.0 : f64
  %two = arith.constant 2.0 : f64
  %r = affine.for %i = 0 to 6 iter_args(%p = %one) -> f64 {
    affine.if #inside(%i)[%n] {
      %v = affine.load %x[%i] : memref<6xf64>
      %q = arith.mulf %v, %v : f64
      affine.store %q, %x[%i] : memref<6xf64>
    }
    %t = affine.if #even(%i) -> f64 {
      %v = affine.load %x[%i] : memref<6xf64>
      %s = math.sin %v : f64
      affine.yield %s : f64
    } else {
      affine.yield %two : f64
    }
    %m = arith.mulf %p, %t : f64
    affine.yield %m : f64
  }
  return %r : f64
}

func.func private @print_6(%m: memref<6xf64>) {
  affine.for %i = 0 to 6 {
    %v = affine.load %m[%i] : memref<6xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @x : memref<6xf64> = dense<[0.9, 1.3, -0.7, 0.4, 1.1, -1.6]>
memref.global "private" @dx : memref<6xf64> = dense<[0.0, 1.0, 0.0, 0.5, 0.0, 2.0]>

func.func @main() {
  %x = memref.get_global @x : memref<6xf64>
  %dx = memref.get_global @dx : memref<6xf64>
  %n = arith.constant 3 : index
  %seed = arith.constant 1.0 : f64
  enzyme.autodiff @f(%x, %dx, %n, %seed) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (memref<6xf64>, memref<6xf64>, index, f64) -> ()
  call @print_6(%x) : (memref<6xf64>) -> ()
  call @print_6(%dx) : (memref<6xf64>) -> ()
  return
}
