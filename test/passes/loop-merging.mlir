// Merged loops, sunk ops and shortened signatures leave the output as it was.
// RUN: pyopt %s --run | filecheck %s
// RUN: pyopt %s --symbol-privatize=exclude=main --scf-parallel-loop-fusion --affine-loop-coalescing \
// RUN:   --remove-dead-values --control-flow-sink -o %t
// RUN: filecheck %s --check-prefix=IR < %t
// RUN: pyopt %t --sanitize --run | filecheck %s
// RUN: pyopt %t --scf-parallel-for-to-nested-fors --flatten-memref --run | filecheck %s

// The third loop depends on the second, so only two are merged.
// IR-LABEL: func.func private @nest(%{{[^,]*}}, %{{[^,]*}}) -> index {
// IR-COUNT-2: scf.for
// IR-NOT: .for
func.func @nest(%m: index, %spare: f32, %n: index) -> (f32, index) {
  %c0 = arith.constant 0 : index
  %hash = affine.for %i = 1 to %m step 2 iter_args(%a = %c0) -> index {
    %row = affine.for %j = 2 to %n step 3 iter_args(%b = %a) -> index {
      %last = affine.for %k = 0 to affine_map<(j) -> (j)>(%j) iter_args(%c = %b) -> index {
        %term = affine.apply affine_map<(i, j, k) -> (i * 100 + j * 10 + k)>(%i, %j, %k)
        %twice = arith.addi %c, %c : index
        %next = arith.addi %twice, %term : index
        affine.yield %next : index
      }
      affine.yield %last : index
    }
    affine.yield %row : index
  }
  return %spare, %hash : f32, index
}

// The last loop reads what other iterations wrote.
// IR-LABEL: func.func private @parallel
// IR-COUNT-2: scf.parallel
// IR-NOT: scf.parallel
func.func @parallel() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %a = memref.alloca() : memref<4xindex>
  %b = memref.alloca() : memref<4xindex>
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    memref.store %i, %a[%i] : memref<4xindex>
  }
  %four = arith.constant 4 : index
  scf.parallel (%i) = (%c0) to (%four) step (%c1) {
    %x = memref.load %a[%i] : memref<4xindex>
    %square = arith.muli %x, %x : index
    memref.store %square, %b[%i] : memref<4xindex>
  }
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    %mirrored = arith.subi %c3, %i : index
    %x = memref.load %b[%mirrored] : memref<4xindex>
    memref.store %x, %a[%i] : memref<4xindex>
  }
  %all = vector.load %a[%c0] : memref<4xindex>, vector<4xindex>
  vector.print %all : vector<4xindex>
  return
}

// IR-LABEL: func.func private @branch
// IR: arith.muli
// IR-NEXT: scf.if
// IR-NEXT: arith.addi
// IR-NEXT: arith.xori
func.func @branch(%is_wanted: i1, %n: index) {
  %square = arith.muli %n, %n : index
  %sum = arith.addi %square, %n : index
  %bits = arith.xori %sum, %square : index
  scf.if %is_wanted {
    vector.print %bits : index
  } else {
    vector.print %square : index
  }
  return
}

// IR-LABEL: func.func @main
func.func @main() {
  %true = arith.constant true
  %x = arith.constant 1.0 : f32
  %four = arith.constant 4 : index
  %six = arith.constant 6 : index
  %minus = arith.constant -9 : index
  %full:2 = call @nest(%four, %x, %six) : (index, f32, index) -> (f32, index)
  %empty:2 = call @nest(%minus, %x, %minus) : (index, f32, index) -> (f32, index)
  // CHECK: 2118812
  vector.print %full#1 : index
  // CHECK-NEXT: {{^}}0
  vector.print %empty#1 : index
  // CHECK-NEXT: ( 9, 4, 1, 0 )
  call @parallel() : () -> ()
  // CHECK-NEXT: 14
  call @branch(%true, %six) : (i1, index) -> ()
  return
}
