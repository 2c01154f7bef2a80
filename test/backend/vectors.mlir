// RUN: pyopt %s --run | filecheck %s --match-full-lines
// RUN: pyopt %s --run -O1 --sanitize | filecheck %s --match-full-lines

func.func @move(%m: vector<2x3xi32>, %one: index) attributes {no_inline} {
  // CHECK: ( ( 1, 2 ), ( 3, 4 ), ( 5, 6 ) )
  %tall = vector.shape_cast %m : vector<2x3xi32> to vector<3x2xi32>
  vector.print %tall : vector<3x2xi32>
  // CHECK-NEXT: ( 4, 5, 6 )
  %row = vector.extract %m[%one] : vector<3xi32> from vector<2x3xi32>
  vector.print %row : vector<3xi32>
  // CHECK-NEXT: ( ( 1, 2 ), ( 3, 5 ), ( 5, 6 ) )
  %five = vector.extract %m[1, %one] : i32 from vector<2x3xi32>
  %changed = vector.insert %five, %tall[%one, %one] : i32 into vector<3x2xi32>
  vector.print %changed : vector<3x2xi32>
  // CHECK-NEXT: ( ( 4, 5, 6 ), ( 4, 5, 6 ), ( 1, 2, 3 ) )
  %twice = vector.insert %row, %m[0] : vector<3xi32> into vector<2x3xi32>
  %rows = vector.shuffle %m, %twice [2, 1, 0] : vector<2x3xi32>, vector<2x3xi32>
  vector.print %rows : vector<3x3xi32>
  // CHECK-NEXT: ( 2, 6, 1, 4 )
  %pair = vector.extract %tall[0] : vector<2xi32> from vector<3x2xi32>
  %mixed = vector.shuffle %row, %pair [4, 2, 3, 0] : vector<3xi32>, vector<2xi32>
  vector.print %mixed : vector<4xi32>
  // CHECK-NEXT: ( ( ( 1, 1 ), ( 2, 2 ) ), ( ( 1, 1 ), ( 2, 2 ) ) )
  %column = vector.shape_cast %pair : vector<2xi32> to vector<2x1xi32>
  %cube = vector.broadcast %column : vector<2x1xi32> to vector<2x2x2xi32>
  vector.print %cube : vector<2x2x2xi32>
  // CHECK-NEXT: ( ( 1, 0, 2, 0 ), ( 3, 0, 4, 0 ), ( 5, 0, 6, 0 ) )
  %halves = vector.bitcast %tall : vector<3x2xi32> to vector<3x4xi16>
  vector.print %halves : vector<3x4xi16>
  // CHECK-NEXT: ( 2, 5, 6, 4 )
  %tail = vector.extract_strided_slice %row {offsets = [1], sizes = [2], strides = [1]} : vector<3xi32> to vector<2xi32>
  %patched = vector.insert_strided_slice %tail, %mixed {offsets = [1], strides = [1]} : vector<2xi32> into vector<4xi32>
  vector.print %patched : vector<4xi32>
  // CHECK-NEXT: ( 6 )
  %e:6 = vector.to_elements %m : vector<2x3xi32>
  %single = vector.from_elements %e#5 : vector<i32>
  vector.print %single : vector<i32>
  return
}

func.func @reduce(%v: vector<5xf32>, %nan: f32) attributes {no_inline} {
  // In order, the first two cancel before the small ones are added.
  // CHECK-NEXT: ( 6, -1e+30, 1e+30 )
  %sum = vector.reduction <add>, %v : vector<5xf32> into f32
  %least = vector.reduction <minimumf>, %v : vector<5xf32> into f32
  %number = vector.reduction <maxnumf>, %v, %nan : vector<5xf32> into f32
  %results = vector.from_elements %sum, %least, %number : vector<3xf32>
  vector.print %results : vector<3xf32>
  // CHECK-NEXT: 1
  %spoiled = vector.insert %nan, %v[4] : f32 into vector<5xf32>
  %greatest = vector.reduction <maximumf>, %spoiled : vector<5xf32> into f32
  %is_nan = math.isnan %greatest : f32
  vector.print %is_nan : i1
  // CHECK-NEXT: -112
  %small = vector.shuffle %v, %v [2, 3, 4] : vector<5xf32>, vector<5xf32>
  %squares = vector.fma %small, %small, %small : vector<3xf32>
  %integers = arith.fptosi %squares : vector<3xf32> to vector<3xi8>
  %product = vector.reduction <mul>, %integers : vector<3xi8> into i8
  vector.print %product : i8
  return
}

func.func @access(%count: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %buffer = memref.alloca() : memref<4xi8>
  %steps = vector.step : vector<4xindex>
  %numbers = arith.index_cast %steps : vector<4xindex> to vector<4xi8>
  %nines = arith.constant dense<9> : vector<4xi8>
  vector.store %numbers, %buffer[%c0] : memref<4xi8>, vector<4xi8>
  // CHECK-NEXT: ( 2, 3, 9, 9 )
  %mask = vector.create_mask %count : vector<4xi1>
  %end = vector.maskedload %buffer[%c2], %mask, %nines : memref<4xi8>, vector<4xi1>, vector<4xi8> into vector<4xi8>
  vector.print %end : vector<4xi8>
  // CHECK-NEXT: ( 3, 2, 0, 9 )
  vector.maskedstore %buffer[%c0], %mask, %end : memref<4xi8>, vector<4xi1>, vector<4xi8>
  %three = vector.constant_mask [3] : vector<4xi1>
  %places = arith.constant dense<[0, -1, -2, 1000]> : vector<4xi32>
  vector.scatter %buffer[%c2][%places], %mask, %numbers : memref<4xi8>, vector<4xi32>, vector<4xi1>, vector<4xi8>
  %order = arith.constant dense<[3, 0, 2, 1000]> : vector<4xi16>
  %gathered = vector.gather %buffer[%c0][%order], %three, %nines : memref<4xi8>, vector<4xi16>, vector<4xi1>, vector<4xi8> into vector<4xi8>
  vector.print %gathered : vector<4xi8>

  // Booleans take a byte each in a memref.
  // CHECK-NEXT: 1
  %flags = memref.alloca() : memref<4xi1>
  vector.store %three, %flags[%c0] : memref<4xi1>, vector<4xi1>
  %third = memref.load %flags[%c2] : memref<4xi1>
  vector.print %third : i1
  return
}

func.func @print() {
  // CHECK-NEXT: 100% "odd": -170141183460469231731687303715884105728, 1000000000000000000005
  %least = arith.constant -170141183460469231731687303715884105728 : i128
  %sparse = arith.constant 1000000000000000000005 : i200
  vector.print str "100% \"odd\": "
  vector.print %least : i128 punctuation <comma>
  vector.print %sparse : i200
  // CHECK-NEXT: 18446744073709551615
  %index = arith.constant -1 : index
  vector.print %index : index
  // CHECK-NEXT: ( 1e-07, 1.23457e+06, -0, inf )
  %floats = arith.constant dense<[1.0e-7, 1234567.0, -0.0, 0x7FF0000000000000]> : vector<4xf64>
  vector.print %floats : vector<4xf64>
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %m = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : vector<2x3xi32>
  %v = arith.constant dense<[1.0e30, -1.0e30, 1.0, 2.0, 3.0]> : vector<5xf32>
  %nan = arith.constant 0x7FC00000 : f32
  func.call @move(%m, %c1) : (vector<2x3xi32>, index) -> ()
  func.call @reduce(%v, %nan) : (vector<5xf32>, f32) -> ()
  func.call @access(%c2) : (index) -> ()
  func.call @print() : () -> ()
  return
}
