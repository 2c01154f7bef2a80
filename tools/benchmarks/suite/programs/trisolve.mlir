// Solves L L^T x = b for many right-hand sides, by forward and back substitution. L is the
// lower triangle of factor.
// loss = |x - target|^2
module {
  func.func @trisolve(
      %factor: memref<?x?xf64> {llvm.noalias},
      %b: memref<?x?xf64> {llvm.noalias},
      %target: memref<?x?xf64> {llvm.noalias},
      %loss: memref<f64> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f64
    %n = memref.dim %b, %c0 : memref<?x?xf64>
    %m = memref.dim %b, %c1 : memref<?x?xf64>
    %x = memref.alloc(%n, %m) : memref<?x?xf64>
    // l y = b, with y kept in x.
    affine.for %i = 0 to %n {
      affine.for %j = 0 to %m {
        %s = affine.load %b[%i, %j] : memref<?x?xf64>
        %s_1 = affine.for %k = 0 to affine_map<(i) -> (i)>(%i) iter_args(%s_in = %s) -> (f64) {
          %0 = affine.load %factor[%i, %k] : memref<?x?xf64>
          %1 = affine.load %x[%k, %j] : memref<?x?xf64>
          %2 = arith.mulf %0, %1 : f64
          %s_2 = arith.subf %s_in, %2 : f64
          affine.yield %s_2 : f64
        }
        %3 = affine.load %factor[%i, %i] : memref<?x?xf64>
        %4 = arith.divf %s_1, %3 : f64
        affine.store %4, %x[%i, %j] : memref<?x?xf64>
      }
    }
    // l^T x = y, from the last row up.
    affine.for %back = 0 to %n {
      %i = affine.apply affine_map<(back)[n] -> (n - 1 - back)>(%back)[%n]
      affine.for %j = 0 to %m {
        %s = affine.load %x[%i, %j] : memref<?x?xf64>
        %s_1 = affine.for %k = affine_map<(i) -> (i + 1)>(%i) to %n iter_args(%s_in = %s) -> (f64) {
          %5 = affine.load %factor[%k, %i] : memref<?x?xf64>
          %6 = affine.load %x[%k, %j] : memref<?x?xf64>
          %7 = arith.mulf %5, %6 : f64
          %s_2 = arith.subf %s_in, %7 : f64
          affine.yield %s_2 : f64
        }
        %8 = affine.load %factor[%i, %i] : memref<?x?xf64>
        %9 = arith.divf %s_1, %8 : f64
        affine.store %9, %x[%i, %j] : memref<?x?xf64>
      }
    }
    %total = affine.for %i = 0 to %n iter_args(%total_in = %zero) -> (f64) {
      %total_1 = affine.for %j = 0 to %m iter_args(%total_in_1 = %total_in) -> (f64) {
        %10 = affine.load %x[%i, %j] : memref<?x?xf64>
        %11 = affine.load %target[%i, %j] : memref<?x?xf64>
        %err = arith.subf %10, %11 : f64
        %12 = arith.mulf %err, %err : f64
        %total_2 = arith.addf %total_in_1, %12 : f64
        affine.yield %total_2 : f64
      }
      affine.yield %total_1 : f64
    }
    affine.store %total, %loss[] : memref<f64>
    memref.dealloc %x : memref<?x?xf64>
    return
  }

  func.func @trisolve_grad(
      %factor: memref<?x?xf64> {llvm.noalias},
      %d_factor: memref<?x?xf64> {llvm.noalias},
      %b: memref<?x?xf64> {llvm.noalias},
      %d_b: memref<?x?xf64> {llvm.noalias},
      %target: memref<?x?xf64> {llvm.noalias},
      %loss: memref<f64> {llvm.noalias},
      %d_loss: memref<f64> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    enzyme.autodiff @trisolve(%factor, %d_factor, %b, %d_b, %target, %loss, %d_loss) {
      activity = [#enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_const>,
                  #enzyme<activity enzyme_dup>],
      ret_activity = []
    } : (memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, memref<f64>, memref<f64>) -> ()
    return
  }
}
