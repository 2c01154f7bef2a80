// RUN: pyopt %s --load-plugin=%S/Inputs/more_loops.py --load-plugin=%S/../../examples/plugin/steps.py \
// RUN:   --split-input-file --verify-diagnostics -O3 | filecheck %s

// A loop that tells no ranges stays as it is, and still loses its invariants.
// CHECK: arith.mulf
// CHECK-NEXT: "more.secret"
func.func @secret(%x: f64, %m: memref<?xf64>) {
  "more.secret"() ({
  ^bb0(%i: index):
    %y = arith.mulf %x, %x : f64
    memref.store %y, %m[%i] : memref<?xf64>
    "steps.next"() : () -> ()
  }) : () -> ()
  return
}

// -----

func.func @no_counter(%n: index) {
  // expected-error @+1 {{needs an induction variable for each of its 1 ranges}}
  "steps.repeat"(%n) ({
    "steps.next"() : () -> ()
  }) : (index) -> ()
  return
}

// -----

func.func @nothing_yielded(%n: index, %x: f64) {
  // expected-error @+1 {{has 0 yielded values, but 1 results}}
  %r = "steps.repeat"(%n, %x) ({
  ^bb0(%i: index, %state: f64):
    "steps.next"() : () -> ()
  }) : (index, f64) -> f64
  return
}
