// RUN: pyopt %s > %t && filecheck %s < %t
// RUN: pyopt %s --mlir-print-op-generic | pyopt | diff - %t
// RUN: %if mlir %{ mlir-opt %s | diff - %t %}

#dot = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}

func.func @values(%row: vector<4xf32>, %x: f32, %i: index, %wide: vector<2x[4]xf32>) {
  // CHECK: iterator_types = ["reduction"], kind = #vector.kind<add>} %arg0, %arg0, %arg1 {note} :
  %0 = vector.contract #dot %row, %row, %x {note} : vector<4xf32>, vector<4xf32> into f32
  // CHECK: vector.outerproduct %arg0, %arg1, %arg0 {kind = #vector.kind<add>} : vector<4xf32>, f32
  %1 = vector.outerproduct %row, %x, %row : vector<4xf32>, f32
  // CHECK: vector.reduction <maxnumf>, %arg0, %arg1 fastmath<nnan> : vector<4xf32> into f32
  %2 = vector.reduction #vector.kind<maxnumf>, %row, %x fastmath<nnan> : vector<4xf32> into f32
  // CHECK: vector.multi_reduction <add>, %arg3, %arg1 [0, 1] : vector<2x[4]xf32> to f32
  %3 = vector.multi_reduction <add>, %wide, %x [0, 1] : vector<2x[4]xf32> to f32
  // CHECK: vector.insert %arg1, %arg3 [-1, %arg2] : f32 into vector<2x[4]xf32>
  %4 = vector.insert %x, %wide[-1, %i] : f32 into vector<2x[4]xf32>
  // CHECK: :4 = vector.to_elements %arg0 : vector<4xf32>
  %5:4 = vector.to_elements %row : vector<4xf32>
  // CHECK: vector.step : vector<[2]xindex>
  %6 = vector.step : vector<[2]xindex>
  // CHECK: vector.print str "done"
  vector.print str "done"
  // CHECK: vector.print punctuation <open>
  vector.print punctuation <open>
  return
}

func.func @memory(%m: memref<?x?xf32>, %t: tensor<8xf32>, %i: index, %x: f32, %mask: vector<3x2xi1>, %at: vector<3x2xi8>) {
  // CHECK: vector.transfer_read %arg0[%arg2, %arg2], %arg3 : memref<?x?xf32>, vector<3x2xf32>
  %0 = vector.transfer_read %m[%i, %i], %x {in_bounds = [false, false], permutation_map = affine_map<(i, j) -> (i, j)>} : memref<?x?xf32>, vector<3x2xf32>
  // CHECK: %arg3, %arg4 {in_bounds = [true, false], permutation_map = #map{{.*}}} :
  %1 = vector.transfer_read %m[%i, %i], %x, %mask {in_bounds = [true, false], permutation_map = affine_map<(i, j) -> (j, i)>} : memref<?x?xf32>, vector<2x3xf32>
  // CHECK: vector.store %0, %arg0[%arg2, %arg2] {alignment = 8 : i64, nontemporal = true} :
  vector.store %0, %m[%i, %i] {nontemporal = true, alignment = 8} : memref<?x?xf32>, vector<3x2xf32>
  // CHECK: vector.scatter %arg1[%arg2] [%arg5], %arg4, %0 : {{.*}} -> tensor<8xf32>
  %2 = vector.scatter %t[%i][%at], %mask, %0 : tensor<8xf32>, vector<3x2xi8>, vector<3x2xi1>, vector<3x2xf32> -> tensor<8xf32>
  return
}
