// RUN: pyopt %s --canonicalize | filecheck %s
// RUN: pyopt %s --symbol-dce --run | filecheck %s --check-prefix=PRINTS
// RUN: pyopt %s --canonicalize --symbol-dce --run | filecheck %s --check-prefix=PRINTS

// The merged constant wraps, so the sum may overflow as signed where the two sums did not.
// CHECK-LABEL: @merged_terms
// CHECK: arith.addi %arg0, %c-56_i8 : i8
func.func @merged_terms(%x: i8) -> i8 {
  %c = arith.constant 100 : i8
  %0 = arith.addi %x, %c overflow<nsw> : i8
  %1 = arith.addi %0, %c overflow<nsw> : i8
  return %1 : i8
}

// CHECK-LABEL: @exact_quotient
// CHECK-NEXT: arith.muli
// CHECK-NEXT: %[[WRAPPED:.*]] = arith.divui
// CHECK-NEXT: return %arg0, %[[WRAPPED]]
func.func @exact_quotient(%x: i8, %y: i8) -> (i8, i8) {
  %0 = arith.muli %x, %y overflow<nsw> : i8
  %1 = arith.divsi %0, %y : i8
  %2 = arith.divui %0, %y : i8
  return %1, %2 : i8, i8
}

// CHECK-LABEL: @lossy_round_trip
// CHECK-COUNT-2: arith.index_cast
func.func @lossy_round_trip(%x: index) -> index {
  %0 = arith.index_cast %x : index to i8
  %1 = arith.index_cast %0 : i8 to index
  return %1 : index
}

// CHECK-LABEL: @signed_zero
// CHECK: %[[SUM:.*]] = arith.addf
// CHECK-NEXT: return %[[SUM]], %arg0
func.func @signed_zero(%x: f32) -> (f32, f32) {
  %zero = arith.constant 0.0 : f32
  %0 = arith.addf %x, %zero : f32
  %1 = arith.subf %x, %zero : f32
  return %0, %1 : f32, f32
}

// CHECK-LABEL: @converted_integer
// CHECK: arith.cmpi slt, %arg0, %c3_i64
func.func @converted_integer(%x: i64) -> i1 {
  %bound = arith.constant 2.5 : f32
  %0 = arith.sitofp %x : i64 to f32
  %1 = arith.cmpf olt, %0, %bound : f32
  return %1 : i1
}

// CHECK-LABEL: @clamped_index
// CHECK: %[[SUM:.*]] = index.add %arg0, %idx2
// CHECK: %[[UNSIGNED:.*]] = index.cmp ult
// CHECK: return %[[SUM]], %true, %[[UNSIGNED]]
func.func @clamped_index(%x: index) -> (index, i1, i1) {
  %one = index.constant 1
  %two = index.constant 2
  %0 = index.add %x, %one
  %1 = index.add %one, %0
  %2 = index.mins %x, %one
  %3 = index.cmp sgt(%two, %2)
  %4 = index.cmp ult(%2, %two)
  return %1, %3, %4 : index, i1, i1
}

// CHECK-LABEL: @wide_floats
// CHECK-DAG: arith.constant 0.333333333333333333333333333333333317 : f128
// CHECK-DAG: arith.constant 7.8886090522101181E-31 : f64
func.func private @wide_floats() -> (f128, f64) {
  %one = arith.constant 1.0 : f128
  %three = arith.constant 3.0 : f128
  %third = arith.divf %one, %three : f128
  %tiny = arith.constant 0x3F9B0000000000000000000000000000 : f128
  %0 = arith.addf %one, %tiny : f128
  %1 = arith.subf %0, %one : f128
  %2 = arith.truncf %1 : f128 to f64
  return %third, %2 : f128, f64
}

// CHECK-LABEL: @undefined_results
// CHECK-DAG: ub.poison : i8
// CHECK-DAG: arith.divsi
// CHECK-DAG: arith.shli
func.func private @undefined_results() -> (i8, i8, i8) {
  %least = arith.constant -128 : i8
  %minus_one = arith.constant -1 : i8
  %poison = ub.poison : i8
  %0 = arith.addi %least, %poison : i8
  %1 = arith.divsi %least, %minus_one : i8
  %2 = arith.shli %least, %minus_one : i8
  return %0, %1, %2 : i8, i8, i8
}

func.func @main() {
  %a = arith.constant -120 : i8
  %b = arith.constant -3 : i8
  %c = arith.constant 5 : i8
  %n = arith.constant -300 : index
  %two = arith.constant 2 : i64
  %minus_zero = arith.constant -0.0 : f32
  // PRINTS: 80
  %0 = call @merged_terms(%a) : (i8) -> i8
  vector.print %0 : i8
  // PRINTS-NEXT: -3
  // PRINTS-NEXT: 48
  %1:2 = call @exact_quotient(%b, %c) : (i8, i8) -> (i8, i8)
  vector.print %1#0 : i8
  vector.print %1#1 : i8
  // PRINTS-NEXT: 18446744073709551572
  %2 = call @lossy_round_trip(%n) : (index) -> index
  vector.print %2 : index
  // PRINTS-NEXT: {{^}}0
  // PRINTS-NEXT: -0
  %3:2 = call @signed_zero(%minus_zero) : (f32) -> (f32, f32)
  vector.print %3#0 : f32
  vector.print %3#1 : f32
  // PRINTS-NEXT: 1
  %4 = call @converted_integer(%two) : (i64) -> i1
  vector.print %4 : i1
  // PRINTS-NEXT: 18446744073709551318
  // PRINTS-NEXT: 1
  // PRINTS-NEXT: 0
  %5:3 = call @clamped_index(%n) : (index) -> (index, i1, i1)
  vector.print %5#0 : index
  vector.print %5#1 : i1
  vector.print %5#2 : i1
  return
}
