// The cost of a clustering.
// loss = sum_i min_j |points[i] - centers[j]|^2
module {
  func.func @kmeans(
      %centers: memref<?x?xf64> {llvm.noalias},
      %points: memref<?x?xf64> {llvm.noalias},
      %loss: memref<f64> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f64
    %highest = arith.constant 1.0e+300 : f64
    %n = memref.dim %points, %c0 : memref<?x?xf64>
    %k = memref.dim %centers, %c0 : memref<?x?xf64>
    %d = memref.dim %centers, %c1 : memref<?x?xf64>
    %total = affine.for %i = 0 to %n iter_args(%total_in = %zero) -> (f64) {
      %nearest = affine.for %j = 0 to %k iter_args(%nearest_in = %highest) -> (f64) {
        %distance = affine.for %c = 0 to %d iter_args(%distance_in = %zero) -> (f64) {
          %0 = affine.load %points[%i, %c] : memref<?x?xf64>
          %1 = affine.load %centers[%j, %c] : memref<?x?xf64>
          %gap = arith.subf %0, %1 : f64
          %square = arith.mulf %gap, %gap : f64
          %2 = arith.addf %distance_in, %square : f64
          affine.yield %2 : f64
        }
        %nearer = arith.minimumf %nearest_in, %distance : f64
        affine.yield %nearer : f64
      }
      %sum = arith.addf %total_in, %nearest : f64
      affine.yield %sum : f64
    }
    affine.store %total, %loss[] : memref<f64>
    return
  }

  func.func @kmeans_grad(
      %centers: memref<?x?xf64> {llvm.noalias},
      %d_centers: memref<?x?xf64> {llvm.noalias},
      %points: memref<?x?xf64> {llvm.noalias},
      %loss: memref<f64> {llvm.noalias},
      %d_loss: memref<f64> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    enzyme.autodiff @kmeans(%centers, %d_centers, %points, %loss, %d_loss) {
      activity = [#enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_const>,
                  #enzyme<activity enzyme_dup>],
      ret_activity = []
    } : (memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, memref<f64>, memref<f64>) -> ()
    return
  }
}
