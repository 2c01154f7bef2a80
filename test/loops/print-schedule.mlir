// RUN: pyopt %s --schedule-loops --target=x86_64-linux-gnu --cpu=x86-64-v3 --print-schedule -o %t 2>&1 | filecheck %s
// RUN: pyopt %s --schedule-loops --target=aarch64-linux-gnu --print-schedule -o %t 2>&1 | filecheck %s --check-prefix=NEON
// RUN: pyopt %s --schedule-loops --target=x86_64-linux-gnu --cpu=x86-64-v4 --print-schedule -o %t 2>&1 | filecheck %s --check-prefix=WIDE

// CHECK: print-schedule.mlir:{{.*}}: loop nest
// CHECK-NEXT: for i in [0, n):
// CHECK-NEXT: for j in [1, n):
// CHECK-NEXT: S0: a[j, i] = addf(a[j - 1, i], a[j, i])
// CHECK: S0: reorder(j, i)
// CHECK: S0: vectorize(i, 4)
// CHECK: predicted on AVX2: {{.*}} cycles, from
// NEON: vectorize(i, 2)
// WIDE: vectorize(i, 8)
func.func @column_sums(%a: memref<?x?xf64>, %n: index) {
  affine.for %i = 0 to %n {
    affine.for %j = 1 to %n {
      %above = affine.load %a[%j - 1, %i] : memref<?x?xf64>
      %here = affine.load %a[%j, %i] : memref<?x?xf64>
      %sum = arith.addf %above, %here : f64
      affine.store %sum, %a[%j, %i] : memref<?x?xf64>
    }
  }
  return
}

// CHECK: S0: carry(i)
// CHECK: ruled out vectorize(i): it would reverse the flow dependence from a[i] in S0 to a[i - 1] in S0 (i: +)
func.func @recurrence(%a: memref<?xf64>, %n: index) {
  affine.for %i = 1 to %n {
    %before = affine.load %a[%i - 1] : memref<?xf64>
    %root = math.sqrt %before : f64
    affine.store %root, %a[%i] : memref<?xf64>
  }
  return
}
