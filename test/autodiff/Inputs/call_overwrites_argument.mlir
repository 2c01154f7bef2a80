// A callee updates its buffer in place and is called twice, so running it again during the reverse
// sweep would see the wrong contents.
// EXPECT: 8.12546155
// EXPECT: 0.988104903 -1.48375216 1.46802401 1.28008793
// EXPECT: 1.48560746 0.208283644 -0.576905703 3.4326656

func.func private @step(%a: f64, %x: memref<4xf64>) {
  affine.for %i = 0 to 4 {
    %v = affine.load %x[%i] : memref<4xf64>
    %s = math.sin %v : f64
    %m = arith.mulf %s, %a : f64
    affine.store %m, %x[%i] : memref<4xf64>
  }
  return
}

func.func private @f(%a: f64, %x: memref<4xf64>) {
  call @step(%a, %x) : (f64, memref<4xf64>) -> ()
  call @step(%a, %x) : (f64, memref<4xf64>) -> ()
  return
}

func.func private @print_4(%m: memref<4xf64>) {
  affine.for %i = 0 to 4 {
    %v = affine.load %m[%i] : memref<4xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @x : memref<4xf64> = dense<[0.5, -1.25, 2.0, 0.75]>
memref.global "private" @dx : memref<4xf64> = dense<[1.0, 2.0, 3.0, 4.0]>

func.func @main() {
  %a = arith.constant 1.5 : f64
  %x = memref.get_global @x : memref<4xf64>
  %dx = memref.get_global @dx : memref<4xf64>
  %r = enzyme.autodiff @f(%a, %x, %dx) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (f64, memref<4xf64>, memref<4xf64>) -> f64
  vector.print %r : f64
  call @print_4(%x) : (memref<4xf64>) -> ()
  call @print_4(%dx) : (memref<4xf64>) -> ()
  return
}
