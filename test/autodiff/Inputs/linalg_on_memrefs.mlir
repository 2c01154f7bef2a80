// linalg.matmul accumulates into a buffer, then a linalg.generic rewrites that buffer in place.
// EXPECT: 1.69611409 -0.136479284 -0.684753277 2.61753004 0.660307642 -3.45180229
// EXPECT: 0.357836584 1.71757368 -0.127321422 -1.68444156 0.093713527 1.93594054
// EXPECT: -0.124353002 0.537049567 0.885351648 -0.124353002
// EXPECT: 0.984536331 1.42315553 0.648457377 3.93814532

func.func private @f(%a: memref<2x3xf64>, %b: memref<3x2xf64>, %c: memref<2x2xf64>) {
  linalg.matmul ins(%a, %b : memref<2x3xf64>, memref<3x2xf64>) outs(%c : memref<2x2xf64>)
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
                  iterator_types = ["parallel", "parallel"]} outs(%c : memref<2x2xf64>) {
  ^bb0(%v: f64):
    %t = math.tanh %v : f64
    linalg.yield %t : f64
  }
  return
}

func.func private @print_2x3(%m: memref<2x3xf64>) {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 3 {
      %v = affine.load %m[%i, %j] : memref<2x3xf64>
      vector.print %v : f64
    }
  }
  return
}

func.func private @print_3x2(%m: memref<3x2xf64>) {
  affine.for %i = 0 to 3 {
    affine.for %j = 0 to 2 {
      %v = affine.load %m[%i, %j] : memref<3x2xf64>
      vector.print %v : f64
    }
  }
  return
}

func.func private @print_2x2(%m: memref<2x2xf64>) {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 2 {
      %v = affine.load %m[%i, %j] : memref<2x2xf64>
      vector.print %v : f64
    }
  }
  return
}

memref.global "private" @a : memref<2x3xf64> = dense<[[0.1, 0.2, -0.3], [0.4, -0.5, 0.6]]>
memref.global "private" @da : memref<2x3xf64> = dense<[[0.0, 0.0, 0.0], [0.0, 0.0, 0.0]]>
memref.global "private" @b : memref<3x2xf64> = dense<[[1.0, 0.5], [-0.5, 0.25], [0.75, -1.0]]>
memref.global "private" @db : memref<3x2xf64> = dense<[[0.0, 0.0], [0.0, 0.0], [0.0, 0.0]]>
memref.global "private" @c : memref<2x2xf64> = dense<[[0.1, 0.2], [0.3, 0.4]]>
memref.global "private" @dc : memref<2x2xf64> = dense<[[1.0, 2.0], [3.0, 4.0]]>

func.func @main() {
  %a = memref.get_global @a : memref<2x3xf64>
  %da = memref.get_global @da : memref<2x3xf64>
  %b = memref.get_global @b : memref<3x2xf64>
  %db = memref.get_global @db : memref<3x2xf64>
  %c = memref.get_global @c : memref<2x2xf64>
  %dc = memref.get_global @dc : memref<2x2xf64>
  enzyme.autodiff @f(%a, %da, %b, %db, %c, %dc) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (memref<2x3xf64>, memref<2x3xf64>, memref<3x2xf64>, memref<3x2xf64>, memref<2x2xf64>, memref<2x2xf64>) -> ()
  call @print_2x3(%da) : (memref<2x3xf64>) -> ()
  call @print_3x2(%db) : (memref<3x2xf64>) -> ()
  call @print_2x2(%c) : (memref<2x2xf64>) -> ()
  call @print_2x2(%dc) : (memref<2x2xf64>) -> ()
  return
}
