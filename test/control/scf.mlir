// Every scf op computes the same, however it is simplified or lowered.
// RUN: pyopt %s --run | filecheck %s
// RUN: pyopt %s --convert-scf-to-cf | pyopt --run | filecheck %s
// RUN: pyopt %s --scf-forall-to-for --inline --canonicalize | pyopt --run | filecheck %s

func.func @sum(%first: i8, %end: i8, %step: i8) -> (i32, i32) {
  %zero = arith.constant 0 : i32
  %signed = scf.for %i = %first to %end step %step iter_args(%sum = %zero) -> i32 : i8 {
    %wide = arith.extsi %i : i8 to i32
    %next = arith.addi %sum, %wide : i32
    scf.yield %next : i32
  }
  %unsigned = scf.for unsigned %i = %first to %end step %step iter_args(%sum = %zero) -> i32 : i8 {
    %wide = arith.extui %i : i8 to i32
    %next = arith.addi %sum, %wide : i32
    scf.yield %next : i32
  }
  return %signed, %unsigned : i32, i32
}

func.func @gcd(%a: index, %b: index) -> index {
  %c0 = arith.constant 0 : index
  %gcd, %zero = scf.while (%x = %a, %y = %b) : (index, index) -> (index, index) {
    %more = arith.cmpi ne, %y, %c0 : index
    scf.condition(%more) %x, %y : index, index
  } do {
  ^body(%x: index, %y: index):
    %rest = arith.remui %x, %y : index
    scf.yield %y, %rest : index, index
  }
  return %gcd : index
}

func.func @switch(%on: index) {
  %chosen = scf.index_switch %on -> i32
  case -2 {
    %value = arith.constant 10 : i32
    scf.yield %value : i32
  }
  case 4294967296 {
    %value = arith.constant 20 : i32
    scf.yield %value : i32
  }
  default {
    %value = arith.constant 30 : i32
    scf.yield %value : i32
  }
  vector.print %chosen : i32
  return
}

func.func @blocks(%first: i1, %a: index, %b: index) -> index {
  %chosen = scf.execute_region -> index {
    cf.cond_br %first, ^early, ^late
  ^early:
    scf.yield %a : index
  ^late:
    %sum = scf.if %first -> index {
      scf.yield %a : index
    } else {
      %both = arith.addi %a, %b : index
      scf.yield %both : index
    }
    scf.yield %sum : index
  }
  return %chosen : index
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %c84 = arith.constant 84 : index
  %c120 = arith.constant 120 : index

  // 200 is negative as a signed i8.
  %first = arith.constant 100 : i8
  %end = arith.constant 200 : i8
  %step = arith.constant 40 : i8
  %signed, %unsigned = func.call @sum(%first, %end, %step) : (i8, i8, i8) -> (i32, i32)
  // CHECK: {{^}}0{{$}}
  vector.print %signed : i32
  // CHECK-NEXT: {{^}}420{{$}}
  vector.print %unsigned : i32

  %gcd = func.call @gcd(%c84, %c120) : (index, index) -> index
  // CHECK-NEXT: {{^}}12{{$}}
  vector.print %gcd : index

  %negative = arith.constant -2 : index
  %huge = arith.constant 4294967296 : index
  // CHECK-NEXT: {{^}}10{{$}}
  func.call @switch(%negative) : (index) -> ()
  // CHECK-NEXT: {{^}}20{{$}}
  func.call @switch(%huge) : (index) -> ()
  // CHECK-NEXT: {{^}}30{{$}}
  func.call @switch(%c0) : (index) -> ()

  %false = arith.constant false
  %late = func.call @blocks(%false, %c84, %c5) : (i1, index, index) -> index
  // CHECK-NEXT: {{^}}89{{$}}
  vector.print %late : index

  %table = memref.alloca() : memref<5x5xindex>
  scf.forall (%i, %j) = (1, %c0) to (%c5, 5) step (1, 2) {
    %product = arith.muli %i, %j : index
    memref.store %product, %table[%i, %j] : memref<5x5xindex>
  }
  %sum, %most = scf.parallel (%i, %j) = (%c1, %c0) to (%c5, %c5) step (%c1, %c2)
      init (%c1, %c0) -> (index, index) {
    %entry = memref.load %table[%i, %j] : memref<5x5xindex>
    scf.reduce(%entry, %entry : index, index) {
    ^add(%x: index, %y: index):
      %both = arith.addi %x, %y : index
      scf.reduce.return %both : index
    }, {
    ^max(%x: index, %y: index):
      %greater = arith.cmpi sgt, %x, %y : index
      %larger = scf.if %greater -> index {
        scf.yield %x : index
      } else {
        scf.yield %y : index
      }
      scf.reduce.return %larger : index
    }
  }
  // CHECK-NEXT: {{^}}61{{$}}
  vector.print %sum : index
  // CHECK-NEXT: {{^}}16{{$}}
  vector.print %most : index
  return
}
