// vector.mask, packed accesses and interleavings, as they run and as they are differentiated.
// RUN: pyopt %s --run | filecheck %s
// RUN: pyopt %s | pyopt -O3 --assert-in-bounds --run | filecheck %s

!v = vector<4xf64>
!m = vector<4xi1>
memref.global @data : memref<3xf64> = dense<[10.0, 20.0, 30.0]>

func.func @mixed(%v: !v, %mask: !m) -> f64 {
  %c0 = arith.constant 0 : index
  %room = memref.alloca() : memref<4xf64>
  %even, %odd = vector.deinterleave %v : !v -> vector<2xf64>
  %swapped = vector.interleave %odd, %even : vector<2xf64> -> !v
  vector.compressstore %room[%c0], %mask, %swapped : memref<4xf64>, !m, !v
  %back = vector.expandload %room[%c0], %mask, %v : memref<4xf64>, !m, !v into !v
  %r = vector.mask %mask { vector.reduction <mul>, %back : !v into f64 } : !m -> f64
  return %r : f64
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f64
  %v = arith.constant dense<[2.0, 3.0, 5.0, 7.0]> : !v
  %mask = arith.constant dense<[true, false, true, true]> : !m
  %data = memref.get_global @data : memref<3xf64>

  %expanded = vector.expandload %data[%c0], %mask, %v : memref<3xf64>, !m, !v into !v
  vector.print %expanded : !v
  // CHECK: ( 10, 3, 20, 30 )
  vector.compressstore %data[%c0], %mask, %v : memref<3xf64>, !m, !v
  %read = vector.mask %mask { vector.transfer_read %data[%c0], %one : memref<3xf64>, !v } : !m -> !v
  vector.print %read : !v
  // CHECK-NEXT: ( 2, 1, 7, 1 )
  %chosen = vector.mask %mask, %v { vector.yield %read : !v } : !m -> !v
  vector.print %chosen : !v
  // CHECK-NEXT: ( 2, 3, 7, 1 )

  %matrix = arith.constant dense<[[1.0, 1.0, 1.0, 1.0], [1.0, 2.0, 3.0, 4.0]]> : vector<2x4xf64>
  %start = arith.constant dense<100.0> : vector<2xf64>
  %part = vector.constant_mask [3, 2] : vector<4x2xi1>
  %product = vector.mask %part {
    vector.contract {
      indexing_maps = [affine_map<(k, i) -> (i, k)>, affine_map<(k, i) -> (k)>, affine_map<(k, i) -> (i)>],
      iterator_types = ["reduction", "parallel"]
    } %matrix, %v, %start : vector<2x4xf64>, !v into vector<2xf64>
  } : vector<4x2xi1> -> vector<2xf64>
  vector.print %product : vector<2xf64>
  // CHECK-NEXT: ( 110, 123 )

  %value, %slopes = enzyme.autodiff @mixed(%v, %mask, %one) {
    activity = [#enzyme.activity<enzyme_active>, #enzyme.activity<enzyme_const>],
    ret_activity = [#enzyme.activity<enzyme_active>]
  } : (!v, !m, f64) -> (f64, !v)
  vector.print %value : f64
  // CHECK-NEXT: 105
  vector.print %slopes : !v
  // CHECK-NEXT: ( 0, 35, 21, 15 )
  return
}
