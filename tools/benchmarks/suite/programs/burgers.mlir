// Burgers' equation by finite volumes, with fixed ends and a smooth Rusanov flux. Between l and r,
// with e = (l^2 + r^2) / 2, the flux is (e - sqrt(e + 0.01) (r - l)) / 2.
// loss = |u - target|^2 after the last step
module {
  func.func @burgers(
      %u: memref<?xf64> {llvm.noalias},
      %target: memref<?xf64> {llvm.noalias},
      %steps: index,
      %loss: memref<f64> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    %c0 = arith.constant 0 : index
    %zero = arith.constant 0.0 : f64
    %half = arith.constant 0.5 : f64
    %softening = arith.constant 0.01 : f64
    %dt_by_dx = arith.constant 0.25 : f64
    %n = memref.dim %u, %c0 : memref<?xf64>
    %flux = memref.alloc(%n) : memref<?xf64>
    affine.for %t = 0 to %steps {
      affine.for %i = 0 to affine_map<()[n] -> (n - 1)>()[%n] {
        %l = affine.load %u[%i] : memref<?xf64>
        %r = affine.load %u[%i + 1] : memref<?xf64>
        %0 = arith.mulf %l, %l : f64
        %1 = arith.mulf %r, %r : f64
        %2 = arith.addf %0, %1 : f64
        %e = arith.mulf %half, %2 : f64
        %3 = arith.addf %e, %softening : f64
        %speed = math.sqrt %3 : f64
        %jump = arith.subf %r, %l : f64
        %4 = arith.mulf %speed, %jump : f64
        %5 = arith.subf %e, %4 : f64
        %6 = arith.mulf %half, %5 : f64
        affine.store %6, %flux[%i] : memref<?xf64>
      }
      affine.for %i = 1 to affine_map<()[n] -> (n - 1)>()[%n] {
        %outflow = affine.load %flux[%i] : memref<?xf64>
        %inflow = affine.load %flux[%i - 1] : memref<?xf64>
        %0 = arith.subf %outflow, %inflow : f64
        %1 = arith.mulf %dt_by_dx, %0 : f64
        %old = affine.load %u[%i] : memref<?xf64>
        %new = arith.subf %old, %1 : f64
        affine.store %new, %u[%i] : memref<?xf64>
      }
    }
    %total = affine.for %i = 0 to %n iter_args(%total_in = %zero) -> (f64) {
      %0 = affine.load %u[%i] : memref<?xf64>
      %1 = affine.load %target[%i] : memref<?xf64>
      %error = arith.subf %0, %1 : f64
      %square = arith.mulf %error, %error : f64
      %sum = arith.addf %total_in, %square : f64
      affine.yield %sum : f64
    }
    affine.store %total, %loss[] : memref<f64>
    memref.dealloc %flux : memref<?xf64>
    return
  }

  func.func @burgers_grad(
      %u: memref<?xf64> {llvm.noalias},
      %d_u: memref<?xf64> {llvm.noalias},
      %target: memref<?xf64> {llvm.noalias},
      %steps: index,
      %loss: memref<f64> {llvm.noalias},
      %d_loss: memref<f64> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    enzyme.autodiff @burgers(%u, %d_u, %target, %steps, %loss, %d_loss) {
      activity = [#enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_const>,
                  #enzyme<activity enzyme_const>,
                  #enzyme<activity enzyme_dup>],
      ret_activity = []
    } : (memref<?xf64>, memref<?xf64>, memref<?xf64>, index, memref<f64>, memref<f64>) -> ()
    return
  }
}
