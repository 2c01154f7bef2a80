// RUN: pyopt %s > %t && filecheck %s < %t
// RUN: pyopt %s --mlir-print-op-generic | pyopt | diff - %t
// RUN: %if mlir %{ mlir-opt %s | diff - %t %}

func.func @flags(%i: i32, %x: f32, %v: vector<2x3xf32>) {
  // CHECK: arith.addi %arg0, %arg0 overflow<nsw, nuw> : i32
  %0 = arith.addi %i, %i overflow<nuw, nsw> : i32
  // CHECK: arith.shrui %arg0, %arg0 exact {note} : i32
  %1 = arith.shrui %i, %i exact {note} : i32
  // CHECK: arith.mulf %arg1, %arg1 : f32
  %2 = arith.mulf %x, %x fastmath<none> : f32
  // CHECK: arith.cmpf true, %arg2, %arg2 fastmath<nnan,ninf> : vector<2x3xf32>
  %3 = arith.cmpf "true", %v, %v fastmath<ninf, nnan> : vector<2x3xf32>
  // CHECK: arith.truncf %arg1 upward fastmath<fast> : f32 to bf16
  %4 = arith.truncf %x upward fastmath<fast> : f32 to bf16
  // CHECK: arith.extf %arg1 fastmath<none> : f32 to f64
  %5 = arith.extf %x fastmath<none> : f32 to f64
  // CHECK: arith.select %3, %arg2, %arg2 : vector<2x3xi1>, vector<2x3xf32>
  %6 = arith.select %3, %v, %v : vector<2x3xi1>, vector<2x3xf32>
  // CHECK: %sum, %overflow = arith.addui_extended %arg0, %arg0 : i32, i1
  %7:2 = arith.addui_extended %i, %i : i32, i1
  // CHECK: %low, %high = arith.mulsi_extended %arg0, %arg0 : i32
  %8:2 = arith.mulsi_extended %i, %i : i32
  // CHECK: %sin, %cos = math.sincos %arg1 fastmath<afn> : f32
  %9:2 = math.sincos %x fastmath<afn> : f32
  // CHECK: math.clampf %arg1 to [%sin, %cos] : f32
  %10 = math.clampf %x to [%9#0, %9#1] : f32
  // CHECK: math.fpowi %arg1, %arg0 : f32, i32
  %11 = math.fpowi %x, %i : f32, i32
  // CHECK: math.isnan %arg1 {fastmath = #arith.fastmath<ninf>} : f32
  %12 = math.isnan %x {fastmath = #arith.fastmath<ninf>} : f32
  return
}

func.func @indices(%n: index) {
  // CHECK: %idx-3 = index.constant -3
  %0 = index.constant -3
  // CHECK: %true = index.bool.constant true
  %1 = index.bool.constant true
  // CHECK: index.cmp ult(%arg0, %idx-3)
  %2 = index.cmp ult(%n, %0)
  // CHECK: index.castu %arg0 : index to ui8
  %3 = index.castu %n : index to ui8
  // CHECK: index.sizeof
  %4 = index.sizeof
  // CHECK: ub.poison : memref<?xf32>
  %5 = ub.poison <#ub.poison> : memref<?xf32>
  return
}

func.func @branches(%c: i1, %i: i8) {
  // CHECK: cf.assert %arg0, "a \22quoted\22 word"
  cf.assert %c, "a \"quoted\" word"
  // CHECK: cf.cond_br %arg0 weights([9, 1]), ^bb1(%arg1 : i8), ^bb2
  cf.cond_br %c weights([9, 1]), ^one(%i : i8), ^two
^one(%j: i8):
  // CHECK: 255: ^bb1(%arg1 : i8),
  cf.switch %j : i8, [default: ^two, -1: ^one(%i : i8), 4: ^three]
^two:
  // CHECK: default: ^bb3]
  cf.switch %i : i8, [default: ^three]
^three:
  return
}
