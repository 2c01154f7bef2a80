// The energy of a network of springs, whose ends are gathered by index.
// loss = sum_e (|pos[ends[e, 0]] - pos[ends[e, 1]]| - rest[e])^2
module {
  func.func @springs(
      %pos: memref<?x3xf64> {llvm.noalias},
      %ends: memref<?x2xi32> {llvm.noalias},
      %rest: memref<?xf64> {llvm.noalias},
      %loss: memref<f64> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    %c0 = arith.constant 0 : index
    %zero = arith.constant 0.0 : f64
    %n = memref.dim %rest, %c0 : memref<?xf64>
    %total = affine.for %e = 0 to %n iter_args(%total_in = %zero) -> (f64) {
      %first = affine.load %ends[%e, 0] : memref<?x2xi32>
      %second = affine.load %ends[%e, 1] : memref<?x2xi32>
      %i = arith.index_cast %first : i32 to index
      %j = arith.index_cast %second : i32 to index
      %squared = affine.for %c = 0 to 3 iter_args(%squared_in = %zero) -> (f64) {
        %0 = memref.load %pos[%i, %c] : memref<?x3xf64>
        %1 = memref.load %pos[%j, %c] : memref<?x3xf64>
        %gap = arith.subf %0, %1 : f64
        %2 = arith.mulf %gap, %gap : f64
        %3 = arith.addf %squared_in, %2 : f64
        affine.yield %3 : f64
      }
      %length = math.sqrt %squared : f64
      %natural = affine.load %rest[%e] : memref<?xf64>
      %stretch = arith.subf %length, %natural : f64
      %energy = arith.mulf %stretch, %stretch : f64
      %sum = arith.addf %total_in, %energy : f64
      affine.yield %sum : f64
    }
    affine.store %total, %loss[] : memref<f64>
    return
  }

  func.func @springs_grad(
      %pos: memref<?x3xf64> {llvm.noalias},
      %d_pos: memref<?x3xf64> {llvm.noalias},
      %ends: memref<?x2xi32> {llvm.noalias},
      %rest: memref<?xf64> {llvm.noalias},
      %loss: memref<f64> {llvm.noalias},
      %d_loss: memref<f64> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    enzyme.autodiff @springs(%pos, %d_pos, %ends, %rest, %loss, %d_loss) {
      activity = [#enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_const>,
                  #enzyme<activity enzyme_const>,
                  #enzyme<activity enzyme_dup>],
      ret_activity = []
    } : (memref<?x3xf64>, memref<?x3xf64>, memref<?x2xi32>, memref<?xf64>, memref<f64>, memref<f64>) -> ()
    return
  }
}
