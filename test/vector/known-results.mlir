// What the random programs of test_vector.py leave out.
// RUN: pyopt %s --run | filecheck %s
// RUN: pyopt %s -O2 --run | filecheck %s

#matvec = {
  indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
  iterator_types = ["parallel", "reduction"]
}

func.func @positions() {
  // CHECK: ( 0, 1, 2 )
  %steps = vector.step : vector<3xindex>
  vector.print %steps : vector<3xindex>
  // CHECK-NEXT: ( 1, 1, 1 )
  // CHECK-NEXT: ( 0, 1, 0 )
  %ones = arith.constant dense<1> : vector<3xindex>
  %threes = arith.constant dense<3> : vector<3xindex>
  %below = arith.cmpi ult, %steps, %threes : vector<3xindex>
  %equal = arith.cmpi eq, %steps, %ones : vector<3xindex>
  vector.print %below : vector<3xi1>
  vector.print %equal : vector<3xi1>
  // CHECK-NEXT: ( ( 1, 1, 0 ), ( 0, 0, 0 ) )
  %mask = vector.constant_mask [1, 2] : vector<2x3xi1>
  vector.print %mask : vector<2x3xi1>
  return
}

func.func @bits() {
  %bytes = arith.constant dense<[[1, 2], [-1, 0]]> : vector<2x2xi8>
  %splat = arith.constant dense<1.0> : vector<2xbf16>
  // CHECK-NEXT: ( ( 513 ), ( 255 ) )
  %0 = vector.bitcast %bytes : vector<2x2xi8> to vector<2x1xi16>
  vector.print %0 : vector<2x1xi16>
  // CHECK-NEXT: ( 1.00194 )
  %1 = vector.bitcast %splat : vector<2xbf16> to vector<1xf32>
  vector.print %1 : vector<1xf32>
  return
}

func.func @reductions() {
  %v = arith.constant dense<[[-100, 6], [100, -3]]> : vector<2x2xi8>
  %acc = arith.constant dense<[7, 3]> : vector<2xi8>
  // CHECK-NEXT: ( 100, 6 )
  %0 = vector.multi_reduction <maxsi>, %v, %acc [0] : vector<2x2xi8> to vector<2xi8>
  vector.print %0 : vector<2xi8>
  // CHECK-NEXT: ( 6, 3 )
  %1 = vector.multi_reduction <minui>, %v, %acc [1] : vector<2x2xi8> to vector<2xi8>
  vector.print %1 : vector<2xi8>
  // CHECK-NEXT: 21, 3, 7
  %2 = vector.reduction <mul>, %acc : vector<2xi8> into i8
  %3 = vector.reduction <and>, %acc : vector<2xi8> into i8
  %4 = vector.reduction <or>, %acc : vector<2xi8> into i8
  vector.print %2 : i8 punctuation <comma>
  vector.print %3 : i8 punctuation <comma>
  vector.print %4 : i8

  // Factors are widened before they are multiplied.
  // CHECK-NEXT: ( -681, 692 )
  %wide = arith.constant dense<1> : vector<2xi32>
  %5 = vector.contract #matvec %v, %acc, %wide : vector<2x2xi8>, vector<2xi8> into vector<2xi32>
  vector.print %5 : vector<2xi32>

  // Floats are summed in order: the 1 that comes first is lost, and the last one is not.
  // CHECK-NEXT: {{^}}1{{$}}
  %terms = arith.constant dense<[[1.0, 1.0e8], [-1.0e8, 1.0]]> : vector<2x2xf32>
  %zero = arith.constant 0.0 : f32
  %6 = vector.multi_reduction <add>, %terms, %zero [0, 1] : vector<2x2xf32> to f32
  vector.print %6 : f32
  return
}

func.func @rank_zero() {
  %cell = memref.alloca() : memref<f64>
  %pad = arith.constant -1.0 : f64
  %v = arith.constant dense<2.5> : vector<f64>
  vector.transfer_write %v, %cell[] : vector<f64>, memref<f64>
  // CHECK-NEXT: ( 2.5 )
  %0 = vector.transfer_read %cell[], %pad : memref<f64>, vector<f64>
  vector.print %0 : vector<f64>
  // CHECK-NEXT: ( -1, -1 )
  %none = arith.constant dense<false> : vector<1xi1>
  %1 = vector.transfer_read %cell[], %pad, %none {permutation_map = affine_map<() -> (0)>} : memref<f64>, vector<2xf64>
  vector.print %1 : vector<2xf64>
  // CHECK-NEXT: ( 2.5, -1 )
  %other = vector.broadcast %pad : f64 to vector<f64>
  %2 = vector.shuffle %other, %0 [1, 0] : vector<f64>, vector<f64>
  vector.print %2 : vector<2xf64>
  return
}

func.func @vector_elements() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = memref.alloca() : memref<2xvector<2xi32>>
  %rows = arith.constant dense<[[1, 2], [3, 4], [5, 6]]> : vector<3x2xi32>
  %pad = arith.constant dense<[8, 9]> : vector<2xi32>
  vector.transfer_write %rows, %m[%c0] : vector<3x2xi32>, memref<2xvector<2xi32>>
  // CHECK-NEXT: ( ( 3, 4 ), ( 8, 9 ) )
  %0 = vector.transfer_read %m[%c1], %pad : memref<2xvector<2xi32>>, vector<2x2xi32>
  vector.print %0 : vector<2x2xi32>
  // CHECK-NEXT: ( 1, 2 )
  %1 = vector.load %m[%c0] : memref<2xvector<2xi32>>, vector<2xi32>
  vector.print %1 : vector<2xi32>
  return
}

func.func @main() {
  call @positions() : () -> ()
  call @bits() : () -> ()
  call @reductions() : () -> ()
  call @rank_zero() : () -> ()
  call @vector_elements() : () -> ()
  // CHECK-NEXT: done
  vector.print str "done\n"
  return
}
