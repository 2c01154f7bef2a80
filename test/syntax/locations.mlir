// RUN: pyopt %s --mlir-print-debuginfo --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --mlir-print-debuginfo | pyopt --mlir-print-debuginfo --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --strip-debuginfo --mlir-print-debuginfo --mlir-print-local-scope | filecheck %s --check-prefix=STRIPPED

#early = loc("model.py":3:4 to :9)

// CHECK: func.func @f(%arg0: f32 loc("x")) -> f32 {
// STRIPPED: func.func @f(%arg0: f32 loc(unknown)) -> f32 {
func.func @f(%x: f32 loc("x")) -> f32 {
  // CHECK: arith.addf %arg0, %arg0 : f32 loc(callsite("model.py":3:4 to :9 at "main"("run.py":1:1)))
  // STRIPPED: arith.addf %arg0, %arg0 : f32 loc(unknown)
  %a = arith.addf %x, %x : f32 loc(callsite(#early at "main"("run.py":1:1)))
  // CHECK: arith.mulf %0, %0 : f32 loc(fused<"why">["a", "b"])
  %b = arith.mulf %a, %a : f32 loc(#late)
  // CHECK: return %1 : f32 loc("{{.*}}locations.mlir":16:3)
  return %b : f32
}

#late = loc(fused<"why">["a", "b", "a", unknown])
