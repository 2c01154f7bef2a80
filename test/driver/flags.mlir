// Every spelling of a pass runs it, in the order written.
// RUN: pyopt %s -cse --pass canonicalize --symbol-dce --canonicalize="max-iterations=2 top-down" \
// RUN:   --pass-pipeline='builtin.module(func.func(cse))' -mlir-disable-threading --verify-each=0 \
// RUN:   --mlir-print-ir-before-all 2>&1 >/dev/null | filecheck %s --check-prefix=ORDER
// ORDER: IR Dump Before cse
// ORDER: IR Dump Before canonicalize
// ORDER: IR Dump Before symbol-dce
// ORDER: IR Dump Before canonicalize
// ORDER: IR Dump Before cse
// ORDER-NEXT: func.func @f

// RUN: pyopt %s --symbol-dce --cse --cse --mlir-print-ir-after-change 2>&1 >/dev/null | filecheck %s --check-prefix=CHANGE
// CHANGE-NOT: After symbol-dce
// CHANGE: IR Dump After cse
// CHANGE-NOT: IR Dump

// RUN: pyopt %s --cse --mlir-timing 2>&1 >/dev/null | filecheck %s --check-prefix=TIMING
// TIMING: parser
// TIMING: cse
// TIMING: 100.0%  Total

// RUN: pyopt %s --mlir-print-op-generic | filecheck %s --check-prefix=GENERIC
// GENERIC: "arith.addf"(%arg0, %arg0) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32

// RUN: pyopt %s --fast-math | filecheck %s --check-prefix=FAST
// FAST: arith.addf %arg0, %arg0 fastmath<reassoc,nsz,arcp,contract,afn> : f32

// RUN: pyopt %s --view-op-graph 2>&1 >/dev/null | filecheck %s --check-prefix=GRAPH
// GRAPH: digraph G {
// GRAPH: [[ADD:v[0-9]+]] [label = "arith.addf : (f32)
// GRAPH: [[MUL:v[0-9]+]] [label = "arith.mulf : (f32)
// GRAPH: [[ADD]] -> [[MUL]];

// RUN: pyopt --list-passes | filecheck %s --check-prefix=PASSES
// PASSES: --canonicalize {{.*}} Fold constants
// PASSES-NEXT: max-iterations=10

// RUN: pyopt --show-dialects | filecheck %s --check-prefix=DIALECTS
// DIALECTS: Available Dialects: affine,arith,

// RUN: env _PYOPT_COMPLETE=bash_complete COMP_WORDS="pyopt --s" COMP_CWORD=1 pyopt | filecheck %s --check-prefix=COMPLETE
// COMPLETE: plain,--split-input-file
// COMPLETE: plain,--symbol-dce

func.func @f(%x: f32) -> f32 {
  %a = arith.addf %x, %x : f32
  %b = arith.addf %x, %x : f32
  %c = arith.mulf %a, %b : f32
  return %c : f32
}
