// RUN: pyopt %s --run | filecheck %s
// RUN: pyopt %s -O3 --run | filecheck %s
// RUN: pyopt %s --one-shot-bufferize --buffer-deallocation-pipeline --run | filecheck %s

func.func private @show(%t: tensor<?xi32>) {
  %c0 = arith.constant 0 : index
  %end = arith.constant -1 : i32
  %v = vector.transfer_read %t[%c0], %end : tensor<?xi32>, vector<8xi32>
  vector.print %v : vector<8xi32>
  return
}

func.func @elements(%n: index, %x: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %splat = tensor.splat %x[%n] : tensor<?xi32>
  %squares = tensor.generate %n {
  ^bb0(%i: index):
    %k = arith.index_cast %i : index to i32
    %square = arith.muli %k, %k : i32
    tensor.yield %square : i32
  } : tensor<?xi32>
  %inserted = tensor.insert %x into %squares[%c1] : tensor<?xi32>
  // CHECK: ( 7, 7, 7, -1,
  func.call @show(%splat) : (tensor<?xi32>) -> ()
  // CHECK-NEXT: ( 0, 7, 4, -1,
  func.call @show(%inserted) : (tensor<?xi32>) -> ()
  // CHECK-NEXT: ( 0, 1, 4, -1,
  func.call @show(%squares) : (tensor<?xi32>) -> ()

  %one = tensor.extract %squares[%c1] : tensor<?xi32>
  %square = tensor.from_elements %x, %one, %one, %one : tensor<2x2xi32>
  %flat = tensor.collapse_shape %square [[0, 1]] : tensor<2x2xi32> into tensor<4xi32>
  %all = tensor.concat dim(0) %flat, %squares : (tensor<4xi32>, tensor<?xi32>) -> tensor<?xi32>
  // CHECK-NEXT: ( 7, 1, 1, 1, 0, 1, 4, -1 )
  func.call @show(%all) : (tensor<?xi32>) -> ()

  %empty = tensor.empty(%n) : tensor<2x?xi32>
  %size = tensor.dim %empty, %c1 : tensor<2x?xi32>
  // CHECK-NEXT: 3
  vector.print %size : index
  return
}

func.func @slices(%t: tensor<6xi32>, %n: index) {
  %c0 = arith.constant 0 : index
  %nine = arith.constant 9 : i32
  %matrix = tensor.expand_shape %t [[0, 1]] output_shape [3, 2] : tensor<6xi32> into tensor<3x2xi32>
  %column = tensor.extract_slice %matrix[0, 1] [%n, 1] [1, 1] : tensor<3x2xi32> to tensor<?xi32>
  %padded = tensor.pad %column low[1] high[%n] {
  ^bb0(%i: index):
    tensor.yield %nine : i32
  } : tensor<?xi32> to tensor<?xi32>
  // CHECK-NEXT: ( 9, 2, 4, 6, 9, 9, 9, -1 )
  func.call @show(%padded) : (tensor<?xi32>) -> ()

  %spread = tensor.insert_slice %column into %padded[0] [%n] [3] : tensor<?xi32> into tensor<?xi32>
  // CHECK-NEXT: ( 2, 2, 4, 4, 9, 9, 6, -1 )
  func.call @show(%spread) : (tensor<?xi32>) -> ()

  // Each trip reads an element that another one replaces.
  %reversed = scf.forall (%i) in (3) shared_outs(%out = %column) -> (tensor<?xi32>) {
    %j = affine.apply affine_map<(i) -> (2 - i)>(%i)
    %element = tensor.extract_slice %out[%j] [1] [1] : tensor<?xi32> to tensor<1xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %element into %out[%i] [1] [1] : tensor<1xi32> into tensor<?xi32>
    }
  }
  // CHECK-NEXT: ( 6, 4, 2, -1,
  func.call @show(%reversed) : (tensor<?xi32>) -> ()
  return
}

func.func private @same(%t: tensor<*xi32>) -> tensor<*xi32> attributes {no_inline} {
  return %t : tensor<*xi32>
}

func.func @copied(%t: tensor<*xi32>) -> tensor<*xi32> attributes {no_inline} {
  %r = func.call @same(%t) : (tensor<*xi32>) -> tensor<*xi32>
  return %r : tensor<*xi32>
}

func.func @shapes(%t: tensor<6xi32>, %n: index) {
  %c2 = arith.constant 2 : index
  %shape = tensor.from_elements %c2, %n : tensor<2xindex>
  %matrix = tensor.reshape %t(%shape) : (tensor<6xi32>, tensor<2xindex>) -> tensor<?x?xi32>
  %corner = tensor.extract_slice %matrix[0, 1] [2, 2] [1, 1] : tensor<?x?xi32> to tensor<2x2xi32>
  %unranked = tensor.cast %corner : tensor<2x2xi32> to tensor<*xi32>
  %copy = func.call @copied(%unranked) : (tensor<*xi32>) -> tensor<*xi32>
  %rank = tensor.rank %copy : tensor<*xi32>
  // CHECK-NEXT: 2
  vector.print %rank : index
  %ranked = tensor.cast %copy : tensor<*xi32> to tensor<?x2xi32>
  %flat = tensor.collapse_shape %ranked [[0, 1]] : tensor<?x2xi32> into tensor<?xi32>
  // CHECK-NEXT: ( 2, 3, 5, 6, -1,
  func.call @show(%flat) : (tensor<?xi32>) -> ()

  %scalar = tensor.extract_slice %t[%n] [1] [1] : tensor<6xi32> to tensor<i32>
  %c1 = arith.subi %n, %c2 : index
  %single = tensor.expand_shape %scalar [] output_shape [%c1] : tensor<i32> into tensor<?xi32>
  // CHECK-NEXT: ( 4, -1,
  func.call @show(%single) : (tensor<?xi32>) -> ()

  %floats = arith.constant dense<[1.0, -2.0]> : tensor<2xf32>
  %unsigned = tensor.bitcast %floats : tensor<2xf32> to tensor<2xui32>
  %bits = tensor.bitcast %unsigned : tensor<2xui32> to tensor<?xi32>
  // CHECK-NEXT: ( 1065353216, -1073741824, -1,
  func.call @show(%bits) : (tensor<?xi32>) -> ()
  return
}

func.func @vectors(%t: tensor<?xi32>) {
  %c1 = arith.constant 1 : index
  %v = arith.constant dense<[8, 9]> : vector<2xi32>
  %at = arith.constant dense<[4, 0]> : vector<2xi32>
  %all = vector.constant_mask [2] : vector<2xi1>
  %written = vector.transfer_write %v, %t[%c1] : vector<2xi32>, tensor<?xi32>
  %gathered = vector.gather %written[%c1] [%at], %all, %v
      : tensor<?xi32>, vector<2xi32>, vector<2xi1>, vector<2xi32> into vector<2xi32>
  // CHECK-NEXT: ( 6, 8 )
  vector.print %gathered : vector<2xi32>
  %scattered = vector.scatter %written[%c1] [%at], %all, %v
      : tensor<?xi32>, vector<2xi32>, vector<2xi1>, vector<2xi32> -> tensor<?xi32>
  // CHECK-NEXT: ( 1, 9, 9, 4, 5, 8, -1,
  func.call @show(%scattered) : (tensor<?xi32>) -> ()
  // CHECK-NEXT: ( 1, 8, 9, 4, 5, 6, -1,
  func.call @show(%written) : (tensor<?xi32>) -> ()
  return
}

func.func @reversed(%t: tensor<?xi32>, %depth: index) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %is_done = arith.cmpi eq, %depth, %c0 : index
  %r = scf.if %is_done -> tensor<?xi32> {
    scf.yield %t : tensor<?xi32>
  } else {
    %less = arith.subi %depth, %c1 : index
    %self = func.constant @reversed : (tensor<?xi32>, index) -> tensor<?xi32>
    %rest = func.call_indirect %self(%t, %less) : (tensor<?xi32>, index) -> tensor<?xi32>
    %from = affine.apply affine_map<(i) -> (6 - i)>(%depth)
    %x = tensor.extract %t[%from] : tensor<?xi32>
    %more = tensor.insert %x into %rest[%less] : tensor<?xi32>
    scf.yield %more : tensor<?xi32>
  }
  return %r : tensor<?xi32>
}

// Each level needs its argument after the next one has changed it.
func.func private @doubled(%t: tensor<?xi32>, %depth: index) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %is_done = arith.cmpi eq, %depth, %c0 : index
  cf.cond_br %is_done, ^done, ^deeper
^done:
  return %t : tensor<?xi32>
^deeper:
  %less = arith.subi %depth, %c1 : index
  %twice = arith.addi %t, %t : tensor<?xi32>
  %rest = func.call @doubled(%twice, %less) : (tensor<?xi32>, index) -> tensor<?xi32>
  %sum = arith.addi %rest, %twice : tensor<?xi32>
  return %sum : tensor<?xi32>
}

func.func @control(%t: tensor<?xi32>, %n: index) {
  %c6 = arith.constant 6 : index
  %backwards = func.call @reversed(%t, %c6) : (tensor<?xi32>, index) -> tensor<?xi32>
  // CHECK-NEXT: ( 6, 5, 4, 3, 2, 1, -1,
  func.call @show(%backwards) : (tensor<?xi32>) -> ()

  %many = func.call @doubled(%t, %n) : (tensor<?xi32>, index) -> tensor<?xi32>
  // CHECK-NEXT: ( 22, 44, 66, 88, 110, 132, -1,
  func.call @show(%many) : (tensor<?xi32>) -> ()

  %longer = affine.for %i = 0 to %n iter_args(%a = %t) -> tensor<?xi32> {
    %next = scf.index_switch %i -> tensor<?xi32>
    case 1 {
      %first = tensor.extract_slice %a[0] [1] [1] : tensor<?xi32> to tensor<1xi32>
      %more = tensor.concat dim(0) %a, %first : (tensor<?xi32>, tensor<1xi32>) -> tensor<?xi32>
      scf.yield %more : tensor<?xi32>
    }
    default {
      %twice = arith.addi %a, %a : tensor<?xi32>
      scf.yield %twice : tensor<?xi32>
    }
    affine.yield %next : tensor<?xi32>
  }
  // CHECK-NEXT: ( 4, 8, 12, 16, 20, 24, 4, -1 )
  func.call @show(%longer) : (tensor<?xi32>) -> ()

  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %total = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%t) -> tensor<?xi32> {
    scf.reduce(%backwards : tensor<?xi32>) {
    ^bb0(%a: tensor<?xi32>, %b: tensor<?xi32>):
      %sum = arith.addi %a, %b : tensor<?xi32>
      scf.reduce.return %sum : tensor<?xi32>
    }
  }
  // CHECK-NEXT: ( 19, 17, 15, 13, 11, 9, -1,
  func.call @show(%total) : (tensor<?xi32>) -> ()
  return
}

func.func @buffers(%t: tensor<?xi32>, %n: index) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %copy = bufferization.alloc_tensor() copy(%t) : tensor<?xi32>
  %m = bufferization.to_buffer %copy : tensor<?xi32> to memref<?xi32>
  %clone = bufferization.clone %m : memref<?xi32> to memref<?xi32>
  %before = bufferization.to_tensor %m restrict : memref<?xi32> to tensor<?xi32>
  memref.store %zero, %m[%c0] : memref<?xi32>
  %after = bufferization.to_tensor %m : memref<?xi32> to tensor<?xi32>
  // CHECK-NEXT: ( 1, 2, 3, 4, 5, 6, -1,
  func.call @show(%before) : (tensor<?xi32>) -> ()
  // CHECK-NEXT: ( 0, 2, 3, 4, 5, 6, -1,
  func.call @show(%after) : (tensor<?xi32>) -> ()
  // CHECK-NEXT: ( 1, 2, 3, 4, 5, 6, -1,
  func.call @show(%copy) : (tensor<?xi32>) -> ()

  %c6 = arith.addi %n, %n : index
  %room = bufferization.alloc_tensor(%c6) : tensor<?xi32>
  %placed = bufferization.materialize_in_destination %after in %room
      : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
  %e = tensor.empty(%c6) : tensor<?xi32>
  %sum = linalg.add ins(%placed, %t : tensor<?xi32>, tensor<?xi32>) outs(%e : tensor<?xi32>) -> tensor<?xi32>
  bufferization.materialize_in_destination %sum in restrict writable %clone
      : (tensor<?xi32>, memref<?xi32>) -> ()
  %v = vector.load %clone[%c0] : memref<?xi32>, vector<6xi32>
  // CHECK-NEXT: ( 1, 4, 6, 8, 10, 12 )
  vector.print %v : vector<6xi32>
  memref.dealloc %clone : memref<?xi32>
  return
}

func.func @main() {
  %n = arith.constant 3 : index
  %x = arith.constant 7 : i32
  %t = arith.constant dense<[1, 2, 3, 4, 5, 6]> : tensor<6xi32>
  %any = tensor.cast %t : tensor<6xi32> to tensor<?xi32>
  func.call @elements(%n, %x) : (index, i32) -> ()
  func.call @slices(%t, %n) : (tensor<6xi32>, index) -> ()
  func.call @shapes(%t, %n) : (tensor<6xi32>, index) -> ()
  func.call @vectors(%any) : (tensor<?xi32>) -> ()
  func.call @control(%any, %n) : (tensor<?xi32>, index) -> ()
  func.call @buffers(%any, %n) : (tensor<?xi32>, index) -> ()
  return
}
