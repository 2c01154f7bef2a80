// RUN: pyopt %s --affine-scalrep | filecheck %s --check-prefix=IR
// RUN: pyopt %s --run | filecheck %s --match-full-lines
// RUN: pyopt %s --affine-scalrep --run | filecheck %s --match-full-lines

// IR-LABEL: func @temporary
// IR-NOT: memref.alloc
// IR: affine.load %arg0
// IR-NOT: affine.load
// IR-NOT: affine.store
// IR-NOT: memref.dealloc
// IR: return
func.func @temporary(%input: memref<4xi32>) -> i32 {
  %zero = arith.constant 0 : i32
  %scratch = memref.alloc() : memref<8xi32>
  %total = affine.for %i = 0 to 4 iter_args(%sum = %zero) -> i32 {
    %x = affine.load %input[%i] : memref<4xi32>
    affine.store %x, %scratch[%i * 2 + 1] : memref<8xi32>
    affine.store %sum, %scratch[%i * 2] : memref<8xi32>
    %odd = affine.apply affine_map<(i) -> (i * 2 + 1)>(%i)
    %y = affine.load %scratch[%odd] : memref<8xi32>
    %again = affine.load %input[%i] : memref<4xi32>
    %square = arith.muli %y, %again : i32
    %next = arith.addi %sum, %square : i32
    affine.yield %next : i32
  }
  memref.dealloc %scratch : memref<8xi32>
  return %total : i32
}

// IR-LABEL: func @overwritten
// IR-NEXT: affine.store %arg2
// IR-NEXT: return %arg1
func.func @overwritten(%a: memref<4xi32>, %x: i32, %y: i32) -> i32 {
  affine.store %x, %a[0] : memref<4xi32>
  %seen = affine.load %a[0] : memref<4xi32>
  affine.store %y, %a[0] : memref<4xi32>
  affine.store %y, %a[0] : memref<4xi32>
  return %seen : i32
}

// IR-LABEL: func @promised_apart
// IR-NOT: affine.load
// IR: return %arg2
func.func @promised_apart(%a: memref<4xi32> {llvm.noalias}, %b: memref<4xi32>, %x: i32, %y: i32) -> i32 {
  affine.store %x, %a[0] : memref<4xi32>
  affine.store %y, %b[0] : memref<4xi32>
  %seen = affine.load %a[0] : memref<4xi32>
  return %seen : i32
}

func.func @may_alias(%a: memref<4xi32>, %b: memref<4xi32>, %x: i32, %y: i32) {
  affine.store %x, %a[0] : memref<4xi32>
  %through_b = affine.load %b[0] : memref<4xi32>
  affine.store %x, %a[0] : memref<4xi32>
  affine.store %y, %b[0] : memref<4xi32>
  %through_a = affine.load %a[0] : memref<4xi32>
  vector.print %through_b : i32
  vector.print %through_a : i32
  return
}

func.func @next_iteration(%a: memref<4xi32>, %x: i32) {
  affine.store %x, %a[1] : memref<4xi32>
  affine.for %i = 1 to 3 {
    %seen = affine.load %a[1] : memref<4xi32>
    vector.print %seen : i32
    %doubled = arith.addi %seen, %seen : i32
    affine.store %doubled, %a[%i] : memref<4xi32>
  }
  return
}

func.func @under_a_vector(%a: memref<4xi32>, %x: i32) -> i32 {
  %ones = arith.constant dense<1> : vector<2xi32>
  affine.store %x, %a[3] : memref<4xi32>
  affine.vector_store %ones, %a[2] : memref<4xi32>, vector<2xi32>
  %seen = affine.load %a[3] : memref<4xi32>
  return %seen : i32
}

func.func @main() {
  %five = arith.constant 5 : i32
  %six = arith.constant 6 : i32
  %a = memref.alloca() : memref<4xi32>
  %b = memref.alloca() : memref<4xi32>
  %start = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  affine.vector_store %start, %a[0] : memref<4xi32>, vector<4xi32>

  %squares = func.call @temporary(%a) : (memref<4xi32>) -> i32
  // CHECK: 30
  vector.print %squares : i32
  %first = func.call @overwritten(%a, %five, %six) : (memref<4xi32>, i32, i32) -> i32
  %second = affine.load %a[0] : memref<4xi32>
  // CHECK-NEXT: 5
  vector.print %first : i32
  // CHECK-NEXT: 6
  vector.print %second : i32
  %apart = func.call @promised_apart(%a, %b, %five, %six) : (memref<4xi32>, memref<4xi32>, i32, i32) -> i32
  // CHECK-NEXT: 5
  vector.print %apart : i32
  // CHECK-NEXT: 6
  // CHECK-NEXT: 5
  func.call @may_alias(%a, %a, %six, %five) : (memref<4xi32>, memref<4xi32>, i32, i32) -> ()
  // CHECK-NEXT: 5
  // CHECK-NEXT: 10
  func.call @next_iteration(%a, %five) : (memref<4xi32>, i32) -> ()
  %covered = func.call @under_a_vector(%a, %five) : (memref<4xi32>, i32) -> i32
  // CHECK-NEXT: 1
  vector.print %covered : i32
  return
}
