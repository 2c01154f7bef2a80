// DEFINE: %{check} = pyopt %s --load-plugin=%S/Inputs/faulty_passes.py --check-passes

// RUN: %{check} --cse -O3 --timeout 1 | filecheck %s --check-prefix=SOUND
// SOUND: Results compared exactly
// SOUND: cse {{ *}} same results from 2 functions
// SOUND: code generation at -O3 {{ *}}same results
// SOUND: @endless is not checked {{.*}} did not finish in 1 s

// RUN: not %{check} --cse --swap-subtractions --canonicalize --size 3 --input shift=10 --timeout 1 > %t 2>&1
// RUN: filecheck %s --check-prefix=WRONG < %t
// WRONG-DAG: swap-subtractions {{ *}}CHANGED
// WRONG-DAG: check-passes.mlir:{{[0-9]+}}:1: error: swap-subtractions changes @shifted: argument %x[0] was -9.{{[0-9]+}}, and is now 9.
// WRONG-DAG: %shift = 10.
// WRONG-DAG: --input x={{.*}}x.npy

// RUN: not %{check} --shift-loads --timeout 1 2>&1 | filecheck %s --check-prefix=BOUNDS
// BOUNDS: shift-loads changes @shifted: it now fails: {{.*}}check-passes.mlir:24:10: error:

func.func @shifted(%x: memref<?xf64>, %shift: f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?xf64>
  scf.for %i = %c0 to %n step %c1 {
    %v = memref.load %x[%i] : memref<?xf64>
    %unused = arith.negf %v : f64
    %d = arith.subf %v, %shift : f64
    memref.store %d, %x[%i] : memref<?xf64>
  }
  return
}

func.func @endless(%cell: memref<i32>) {
  %one = arith.constant 1 : i32
  cf.br ^again
^again:
  %old = memref.atomic_rmw addi %one, %cell[] : (i32, memref<i32>) -> i32
  cf.br ^again
}

// RUN: not %{check} --drop-absf --timeout 1 2>&1 | filecheck %s --check-prefix=SIGNS
// SIGNS: drop-absf changes @magnitude: result #0 was 0.{{[0-9]+}}, and is now -0.
func.func @magnitude(%z: f32) -> f32 {
  %r = math.absf %z : f32
  return %r : f32
}
