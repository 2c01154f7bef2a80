// RUN: pyopt %s --schedule-loops --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: func @accepted
// CHECK: vector.load {{.*}} vector<8xf32>
// CHECK: vector.store {{.*}} vector<8xf32>
func.func @accepted(%a: memref<?x?xf32> {llvm.noalias}, %b: memref<?x?xf32> {llvm.noalias}, %n: index) {
  affine.for %j = 0 to %n {
    affine.for %i = 0 to %n {
      %x = affine.load %a[%i, %j] : memref<?x?xf32>
      affine.store %x, %b[%i, %j] : memref<?x?xf32>
    }
  } {pyopt.schedule = "reorder(i, j); vectorize(j, 8)"}
  return
}

// -----

func.func @wavefront(%a: memref<9x9xf32>) {
  // expected-error @below {{cannot reorder(j, i): it would reverse the flow dependence from a[i, j] in S0 to a[i - 1, j + 1] in S0 (i: +, j: -)}}
  affine.for %i = 1 to 9 {
    affine.for %j = 0 to 8 {
      %x = affine.load %a[%i - 1, %j + 1] : memref<9x9xf32>
      affine.store %x, %a[%i, %j] : memref<9x9xf32>
    }
  } {pyopt.schedule = "reorder(j, i)"}
  return
}

// -----

func.func @ordered_sum(%a: memref<64xf32>, %start: f32) -> f32 {
  // expected-error @below {{cannot vectorize(i, 8)}}
  %sum = affine.for %i = 0 to 64 iter_args(%s = %start) -> f32 {
    %x = affine.load %a[%i] : memref<64xf32>
    %next = arith.addf %s, %x : f32
    affine.yield %next : f32
  } {pyopt.schedule = "vectorize(i, 8)"}
  return %sum : f32
}

// -----

func.func @misspelled(%a: memref<64xf32>, %x: f32) {
  // expected-error @below {{there is no such step; did you mean 'vectorize'?}}
  affine.for %i = 0 to 64 {
    affine.store %x, %a[%i] : memref<64xf32>
  } {pyopt.schedule = "vectorise(i, 8)"}
  return
}

// -----

func.func @no_size(%a: memref<64xf32>, %x: f32) {
  // expected-error @below {{cannot tile(i): expected (loop, size)}}
  affine.for %i = 0 to 64 {
    affine.store %x, %a[%i] : memref<64xf32>
  } {pyopt.schedule = "tile(i)"}
  return
}

// -----

func.func private @opaque()

func.func @unreadable() {
  // expected-error @below {{is not an outermost loop that can be scheduled}}
  affine.for %i = 0 to 64 {
    func.call @opaque() : () -> ()
  } {pyopt.schedule = "unroll(i, 2)"}
  return
}
