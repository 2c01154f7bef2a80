// RUN: pyopt %s --canonicalize=test-convergence --mlir-print-local-scope | filecheck %s --check-prefix=IR
// RUN: pyopt %s --run | filecheck %s --match-full-lines
// RUN: pyopt %s --canonicalize --run | filecheck %s --match-full-lines

// Only the sum is left: the others are constant, the same again, or feed only themselves.
// IR-LABEL: func @carried
// IR: scf.for {{.*}} -> (index) {
// IR-NOT: arith.xori
func.func @carried(%n: index) -> index {
  %c1 = arith.constant 1 : index
  %r:4 = scf.for %i = %c1 to %n step %c1 iter_args(%sum = %c1, %twin = %c1, %fixed = %n, %idle = %n)
      -> (index, index, index, index) {
    %more = arith.addi %twin, %fixed : index
    %next = arith.addi %more, %sum : index
    %churned = arith.xori %idle, %i : index
    scf.yield %next, %next, %fixed, %churned : index, index, index, index
  }
  return %r#1 : index
}

// IR-LABEL: func @one_trip
// IR-NOT: scf.for
// IR-NOT: affine.for
// IR: return
func.func @one_trip(%n: index) -> index {
  %c4 = arith.constant 4 : index
  %end = arith.addi %n, %c4 overflow<nsw> : index
  %first = scf.for %i = %n to %end step %c4 iter_args(%sum = %c4) -> index {
    %next = arith.addi %sum, %i : index
    scf.yield %next : index
  }
  %second = affine.for %i = %n to affine_map<()[n] -> (n + 2)>()[%n] step 2
      iter_args(%product = %first) -> index {
    %next = arith.muli %product, %i : index
    affine.yield %next : index
  }
  return %second : index
}

// IR-LABEL: func @nested_ifs
// IR: %[[BOTH:.*]] = arith.andi
// IR: scf.if %[[BOTH]]
// IR-NOT: scf.if
func.func @nested_ifs(%p: i1, %q: i1, %x: index, %y: index) -> index {
  %r:2 = scf.if %p -> (index, index) {
    %inner = scf.if %q -> index {
      %product = arith.muli %x, %y : index
      scf.yield %product : index
    } else {
      scf.yield %y : index
    }
    scf.yield %inner, %x : index, index
  } else {
    scf.yield %y, %y : index, index
  }
  %sum = arith.addi %r#0, %r#1 : index
  return %sum : index
}

// IR-LABEL: func @opposite_ifs
// IR: scf.if
// IR-NOT: scf.if
func.func @opposite_ifs(%p: i1, %x: index) -> index {
  %true = arith.constant true
  %not = arith.xori %p, %true : i1
  %first = scf.if %p -> index {
    %square = arith.muli %x, %x : index
    scf.yield %square : index
  } else {
    scf.yield %x : index
  }
  scf.if %not {
    vector.print %first : index
  }
  return %first : index
}

// IR-LABEL: func @guarded_while
// IR-NOT: scf.if
// IR: } do {
// IR: arith.addi
func.func @guarded_while(%limit: index) -> index {
  %c1 = arith.constant 1 : index
  %last = scf.while (%x = %c1) : (index) -> index {
    %more = arith.cmpi ult, %x, %limit : index
    %next = scf.if %more -> index {
      %doubled = arith.addi %x, %x : index
      scf.yield %doubled : index
    } else {
      scf.yield %x : index
    }
    scf.condition(%more) %next : index
  } do {
  ^body(%x: index):
    scf.yield %x : index
  }
  return %last : index
}

// IR-LABEL: func @nested_parallel
// IR: scf.parallel (%{{[^,]*}}, %{{[^,]*}}) =
// IR-NOT: scf.parallel
func.func @nested_parallel(%table: memref<4x4xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i, %once) = (%c0, %c0) to (%n, %c1) step (%c1, %c1) {
    scf.parallel (%j) = (%c1) to (%n) step (%c1) {
      %product = arith.muli %i, %j : index
      %value = arith.addi %product, %once : index
      memref.store %value, %table[%i, %j] : memref<4x4xindex>
    }
  }
  return
}

// The bounds and steps of the loops decide the quotient, the minimum and the branch.
// IR-LABEL: func @tiles
// IR: affine.for %[[TILE:.*]] = 0 to 16 step 4
// IR-NEXT: affine.for %[[POINT:.*]] = 0 to 4
// IR-NEXT: affine.load %{{.*}}[%[[TILE]] floordiv 4, %[[POINT]]]
func.func @tiles(%table: memref<4x4xindex>) -> index {
  %c0 = arith.constant 0 : index
  %all = affine.for %tile = 0 to 16 step 4 iter_args(%outer = %c0) -> index {
    %part = affine.for %point = 0 to min affine_map<(t) -> (4, 16 - t)>(%tile)
        iter_args(%inner = %outer) -> index {
      %flat = affine.apply affine_map<(t, p) -> (t + p)>(%tile, %point)
      %next = affine.if affine_set<(i) : (15 - i >= 0)>(%flat) -> index {
        %entry = affine.load %table[%flat floordiv 4, %flat mod 4] : memref<4x4xindex>
        %sum = arith.addi %inner, %entry : index
        affine.yield %sum : index
      } else {
        affine.yield %inner : index
      }
      affine.yield %next : index
    }
    affine.yield %part : index
  }
  return %all : index
}

// IR-LABEL: func @round_trips
// IR-SAME: (%[[X:.*]]: index, %[[Y:.*]]: index, %{{.*}}: index)
// IR-NEXT: return %[[X]], %[[X]], %[[X]], %[[Y]] :
func.func @round_trips(%x: index, %y: index, %n: index) -> (index, index, index, index) {
  %a:3 = affine.delinearize_index %x into (%n, 2) : index, index, index
  %joined = affine.linearize_index [%a#0, %a#1, %a#2] by (%n, 2) : index
  %b:2 = affine.delinearize_index %x into (3) : index, index
  %applied = affine.apply affine_map<(high, low) -> (high * 3 + low)>(%b#0, %b#1)
  %flat = affine.linearize_index disjoint [%x, %y] by (%n) : index
  %c:2 = affine.delinearize_index %flat into (%n) : index, index
  return %joined, %applied, %c#0, %c#1 : index, index, index, index
}

// A divisor that turns out to be zero must not stop code that never divides from compiling.
// IR-LABEL: func @never_divides
// IR-NOT: floordiv 0
// IR: return
func.func @never_divides(%p: i1, %x: index) {
  %c0 = arith.constant 0 : index
  scf.if %p {
    %quotient = affine.apply affine_map<(x)[by] -> (x floordiv by)>(%x)[%c0]
    vector.print %quotient : index
  }
  return
}

func.func @main() {
  %true = arith.constant true
  %false = arith.constant false
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c11 = arith.constant 11 : index

  %carried = func.call @carried(%c4) : (index) -> index
  // CHECK: 36
  vector.print %carried : index
  %once = func.call @one_trip(%c3) : (index) -> index
  // CHECK-NEXT: 21
  vector.print %once : index

  %both = func.call @nested_ifs(%true, %true, %c3, %c4) : (i1, i1, index, index) -> index
  // CHECK-NEXT: 15
  vector.print %both : index
  %outer = func.call @nested_ifs(%true, %false, %c3, %c4) : (i1, i1, index, index) -> index
  // CHECK-NEXT: 7
  vector.print %outer : index
  %square = func.call @opposite_ifs(%true, %c3) : (i1, index) -> index
  // CHECK-NEXT: 9
  %printed = func.call @opposite_ifs(%false, %square) : (i1, index) -> index

  %power = func.call @guarded_while(%c11) : (index) -> index
  // CHECK-NEXT: 16
  vector.print %power : index

  %table = memref.alloca() : memref<4x4xindex>
  affine.parallel (%i) = (0) to (4) {
    affine.store %c3, %table[%i, 0] : memref<4x4xindex>
  }
  func.call @nested_parallel(%table, %c4) : (memref<4x4xindex>, index) -> ()
  %total = func.call @tiles(%table) : (memref<4x4xindex>) -> index
  // CHECK-NEXT: 48
  vector.print %total : index

  %r:4 = func.call @round_trips(%c11, %c3, %c4) : (index, index, index) -> (index, index, index, index)
  %trips = vector.from_elements %r#0, %r#1, %r#2, %r#3 : vector<4xindex>
  // CHECK-NEXT: ( 11, 11, 11, 3 )
  vector.print %trips : vector<4xindex>
  func.call @never_divides(%false, %c3) : (i1, index) -> ()
  return
}
