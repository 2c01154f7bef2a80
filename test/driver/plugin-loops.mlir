// DEFINE: %{examples} = %S/../../examples/plugin
// DEFINE: %{pyopt} = pyopt --load-plugin=%{examples}/steps.py --load-plugin=%S/Inputs/more_loops.py
// RUN: %{pyopt} %s --schedule-loops --lower-steps --run | filecheck %s --match-full-lines
// RUN: %{pyopt} %s -O0 --run | filecheck %s --match-full-lines
// RUN: %{pyopt} %s -O3 --run | filecheck %s --match-full-lines
// RUN: %{pyopt} %s --enzyme --remarks 2>&1 | filecheck %s --check-prefix=REPLAYED
// RUN: %{pyopt} %s -O3 | filecheck %s --check-prefix=SCHEDULED
// RUN: %{pyopt} %s --schedule-loops | filecheck %s --check-prefix=SCHEDULED
// RUN: %{pyopt} %{examples}/decay.mlir -O1 --run | grep -x 32

#active = #enzyme.activity<enzyme_active>
#seed = #enzyme.activity<enzyme_activenoneed>
#dup = #enzyme.activity<enzyme_dup>
#tangent = #enzyme.activity<enzyme_dupnoneed>
#const = #enzyme.activity<enzyme_const>

// x^n + (x + x^2 + ... + x^n)
func.func @powers(%x: f64, %n: index) -> f64 {
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
  // REPLAYED: the reverse runs this loop again
  %r:2 = "steps.repeat"(%n, %one, %zero) ({
  ^bb0(%i: index, %power: f64, %sum: f64):
    %higher = arith.mulf %power, %x : f64
    %more = arith.addf %sum, %higher : f64
    "steps.next"(%higher, %more) : (f64, f64) -> ()
  }) {enzyme.enable_checkpointing = true, enzyme.checkpoint_period = 2} : (index, f64, f64) -> (f64, f64)
  %total = arith.addf %r#0, %r#1 : f64
  return %total : f64
}

// (1 + 3 + 5) x^2, through a call in the loop and a tensor that a loop carries
func.func private @square(%x: f64) -> f64 {
  %c1 = arith.constant 1 : index
  %t = tensor.from_elements %x : tensor<1xf64>
  %r = "steps.repeat"(%c1, %t) ({
  ^bb0(%i: index, %old: tensor<1xf64>):
    %new = arith.mulf %old, %old : tensor<1xf64>
    "steps.next"(%new) : (tensor<1xf64>) -> ()
  }) : (index, tensor<1xf64>) -> tensor<1xf64>
  %c0 = arith.constant 0 : index
  %y = tensor.extract %r[%c0] : tensor<1xf64>
  return %y : f64
}

func.func @odd(%x: f64) -> f64 {
  %zero = arith.constant 0.0 : f64
  %end = arith.constant 6 : i32
  %r = "more.odd"(%end, %zero) ({
  ^bb0(%i: i32, %sum: f64):
    %weight = arith.sitofp %i : i32 to f64
    %y = func.call @square(%x) : (f64) -> f64
    %term = arith.mulf %weight, %y : f64
    %more = arith.addf %sum, %term : f64
    "steps.next"(%more) : (f64) -> ()
  }) : (i32, f64) -> f64
  return %r : f64
}

// The loops stand in the worse order, so that only a schedule gives vectors.
// SCHEDULED-LABEL: func.func @squares(
// SCHEDULED: arith.mulf {{.*}} : vector<
// SCHEDULED: return
func.func @squares(%a: memref<32x64xf64> {llvm.noalias}, %b: memref<32x64xf64> {llvm.noalias}) {
  %rows = arith.constant 32 : index
  %columns = arith.constant 64 : index
  "steps.repeat"(%columns) ({
  ^bb0(%j: index):
    "steps.repeat"(%rows) ({
    ^bb0(%i: index):
      %x = memref.load %a[%i, %j] : memref<32x64xf64>
      %y = arith.mulf %x, %x : f64
      memref.store %y, %b[%i, %j] : memref<32x64xf64>
      "steps.next"() : () -> ()
    }) : (index) -> ()
    "steps.next"() : () -> ()
  }) : (index) -> ()
  return
}

// Element (i, j) is scale * (i + j).
func.func private @ramp(%scale: f64) -> memref<32x64xf64> {
  %rows = arith.constant 32 : index
  %columns = arith.constant 64 : index
  %m = memref.alloc() : memref<32x64xf64>
  "more.grid"(%rows, %columns) ({
  ^bb0(%i: index, %j: index):
    %sum = arith.addi %i, %j : index
    %integer = arith.index_cast %sum : index to i64
    %float = arith.sitofp %integer : i64 to f64
    %x = arith.mulf %scale, %float : f64
    memref.store %x, %m[%i, %j] : memref<32x64xf64>
    "steps.next"() : () -> ()
  }) : (index, index) -> ()
  return %m : memref<32x64xf64>
}

func.func @main() {
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
  %two = arith.constant 2.0 : f64
  %c5 = arith.constant 5 : index
  %c31 = arith.constant 31 : index

  // CHECK: 94
  // CHECK-NEXT: 209
  // CHECK-NEXT: 209
  %value = call @powers(%two, %c5) : (f64, index) -> f64
  %reverse = enzyme.autodiff @powers(%two, %c5, %one) {activity = [#active, #const], ret_activity = [#seed]} : (f64, index, f64) -> f64
  %forward = enzyme.fwddiff @powers(%two, %one, %c5) {activity = [#dup, #const], ret_activity = [#tangent]} : (f64, f64, index) -> f64
  vector.print %value : f64
  vector.print %reverse : f64
  vector.print %forward : f64

  // CHECK-NEXT: 36
  // CHECK-NEXT: 36
  %odd_reverse = enzyme.autodiff @odd(%two, %one) {activity = [#active], ret_activity = [#seed]} : (f64, f64) -> f64
  %odd_forward = enzyme.fwddiff @odd(%two, %one) {activity = [#dup], ret_activity = [#tangent]} : (f64, f64) -> f64
  vector.print %odd_reverse : f64
  vector.print %odd_forward : f64

  // CHECK-NEXT: 1296
  // CHECK-NEXT: 5184
  %a = call @ramp(%one) : (f64) -> memref<32x64xf64>
  %da = call @ramp(%zero) : (f64) -> memref<32x64xf64>
  %b = call @ramp(%zero) : (f64) -> memref<32x64xf64>
  %db = call @ramp(%two) : (f64) -> memref<32x64xf64>
  call @squares(%a, %b) : (memref<32x64xf64>, memref<32x64xf64>) -> ()
  %square = memref.load %b[%c31, %c5] : memref<32x64xf64>
  enzyme.autodiff @squares(%a, %da, %b, %db) {activity = [#dup, #dup], ret_activity = []} : (memref<32x64xf64>, memref<32x64xf64>, memref<32x64xf64>, memref<32x64xf64>) -> ()
  %slope = memref.load %da[%c31, %c5] : memref<32x64xf64>
  vector.print %square : f64
  vector.print %slope : f64
  return
}
