// The programs that gpu.py times. Each `_grad` function adds its gradient to the shadows.

// y = a * x + y
func.func @saxpy(%a: f32, %x: memref<?xf32> {llvm.noalias}, %y: memref<?xf32> {llvm.noalias}) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  affine.for %i = 0 to %n {
    %0 = affine.load %x[%i] : memref<?xf32>
    %1 = affine.load %y[%i] : memref<?xf32>
    %2 = math.fma %a, %0, %1 : f32
    affine.store %2, %y[%i] : memref<?xf32>
  }
  return
}

// loss = a + log(sum_i exp(x[i] - a)), where a = max_i x[i]
func.func private @lse(
    %x: memref<?xf64> {llvm.noalias},
    %loss: memref<f64> {llvm.noalias}) {
  %c0 = arith.constant 0 : index
  %lowest = arith.constant -1.0e+30 : f64
  %zero = arith.constant 0.0 : f64
  %n = memref.dim %x, %c0 : memref<?xf64>
  %a = affine.for %i = 0 to %n iter_args(%a_in = %lowest) -> (f64) {
    %0 = affine.load %x[%i] : memref<?xf64>
    %a_1 = arith.maximumf %a_in, %0 : f64
    affine.yield %a_1 : f64
  }
  %s = affine.for %i = 0 to %n iter_args(%s_in = %zero) -> (f64) {
    %1 = affine.load %x[%i] : memref<?xf64>
    %2 = arith.subf %1, %a : f64
    %3 = math.exp %2 : f64
    %s_1 = arith.addf %s_in, %3 : f64
    affine.yield %s_1 : f64
  }
  %4 = math.log %s : f64
  %5 = arith.addf %a, %4 : f64
  affine.store %5, %loss[] : memref<f64>
  return
}

func.func @lse_grad(
    %x: memref<?xf64> {llvm.noalias},
    %d_x: memref<?xf64> {llvm.noalias},
    %loss: memref<f64> {llvm.noalias},
    %d_loss: memref<f64> {llvm.noalias}) {
  enzyme.autodiff @lse(%x, %d_x, %loss, %d_loss) {
    activity = [#enzyme<activity enzyme_dup>,
                #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (memref<?xf64>, memref<?xf64>, memref<f64>, memref<f64>) -> ()
  return
}

// Explicit heat equation with a fixed border. Each step overwrites u with u + kappa laplace(u).
// loss = |u - target|^2 after the last step
func.func private @heat2d(
    %u: memref<?x?xf64> {llvm.noalias},
    %kappa: memref<?x?xf64> {llvm.noalias},
    %target: memref<?x?xf64> {llvm.noalias},
    %steps: index,
    %loss: memref<f64> {llvm.noalias}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %four = arith.constant 4.0 : f64
  %zero = arith.constant 0.0 : f64
  %m = memref.dim %u, %c0 : memref<?x?xf64>
  %n = memref.dim %u, %c1 : memref<?x?xf64>
  %next = memref.alloc(%m, %n) : memref<?x?xf64>
  affine.for %t = 0 to %steps {
    affine.for %i = 1 to affine_map<()[m] -> (m - 1)>()[%m] {
      affine.for %j = 1 to affine_map<()[n] -> (n - 1)>()[%n] {
        %0 = affine.load %u[%i, %j] : memref<?x?xf64>
        %1 = affine.load %kappa[%i, %j] : memref<?x?xf64>
        %2 = affine.load %u[%i - 1, %j] : memref<?x?xf64>
        %3 = affine.load %u[%i + 1, %j] : memref<?x?xf64>
        %4 = arith.addf %2, %3 : f64
        %5 = affine.load %u[%i, %j - 1] : memref<?x?xf64>
        %6 = arith.addf %4, %5 : f64
        %7 = affine.load %u[%i, %j + 1] : memref<?x?xf64>
        %8 = arith.addf %6, %7 : f64
        %9 = arith.mulf %four, %0 : f64
        %10 = arith.subf %8, %9 : f64
        %11 = arith.mulf %1, %10 : f64
        %12 = arith.addf %0, %11 : f64
        affine.store %12, %next[%i, %j] : memref<?x?xf64>
      }
    }
    affine.for %i = 1 to affine_map<()[m] -> (m - 1)>()[%m] {
      affine.for %j = 1 to affine_map<()[n] -> (n - 1)>()[%n] {
        %13 = affine.load %next[%i, %j] : memref<?x?xf64>
        affine.store %13, %u[%i, %j] : memref<?x?xf64>
      }
    }
  }
  %s = affine.for %i = 0 to %m iter_args(%s_in = %zero) -> (f64) {
    %s_1 = affine.for %j = 0 to %n iter_args(%s_in_1 = %s_in) -> (f64) {
      %14 = affine.load %u[%i, %j] : memref<?x?xf64>
      %15 = affine.load %target[%i, %j] : memref<?x?xf64>
      %err = arith.subf %14, %15 : f64
      %16 = arith.mulf %err, %err : f64
      %s_2 = arith.addf %s_in_1, %16 : f64
      affine.yield %s_2 : f64
    }
    affine.yield %s_1 : f64
  }
  affine.store %s, %loss[] : memref<f64>
  memref.dealloc %next : memref<?x?xf64>
  return
}

func.func @heat2d_grad(
    %u: memref<?x?xf64> {llvm.noalias},
    %d_u: memref<?x?xf64> {llvm.noalias},
    %kappa: memref<?x?xf64> {llvm.noalias},
    %d_kappa: memref<?x?xf64> {llvm.noalias},
    %target: memref<?x?xf64> {llvm.noalias},
    %steps: index,
    %loss: memref<f64> {llvm.noalias},
    %d_loss: memref<f64> {llvm.noalias}) {
  enzyme.autodiff @heat2d(%u, %d_u, %kappa, %d_kappa, %target, %steps, %loss, %d_loss) {
    activity = [#enzyme<activity enzyme_dup>,
                #enzyme<activity enzyme_dup>,
                #enzyme<activity enzyme_const>,
                #enzyme<activity enzyme_const>,
                #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, index, memref<f64>, memref<f64>) -> ()
  return
}

// Softened gravitational energy over all ordered pairs.
// loss = -1/2 sum_ij mass[i] mass[j] / sqrt(|pos[i] - pos[j]|^2 + 0.01)
func.func private @nbody(
    %pos: memref<?x3xf64> {llvm.noalias},
    %mass: memref<?xf64> {llvm.noalias},
    %loss: memref<f64> {llvm.noalias}) {
  %c0 = arith.constant 0 : index
  %eps = arith.constant 0.01 : f64
  %minus_half = arith.constant -0.5 : f64
  %zero = arith.constant 0.0 : f64
  %n = memref.dim %pos, %c0 : memref<?x3xf64>
  %total = affine.parallel (%i) = (0) to (symbol(%n)) reduce ("addf") -> (f64) {
    %row = affine.parallel (%j) = (0) to (symbol(%n)) reduce ("addf") -> (f64) {
      %0 = affine.load %pos[%i, 0] : memref<?x3xf64>
      %1 = affine.load %pos[%j, 0] : memref<?x3xf64>
      %dx = arith.subf %0, %1 : f64
      %2 = affine.load %pos[%i, 1] : memref<?x3xf64>
      %3 = affine.load %pos[%j, 1] : memref<?x3xf64>
      %dy = arith.subf %2, %3 : f64
      %4 = affine.load %pos[%i, 2] : memref<?x3xf64>
      %5 = affine.load %pos[%j, 2] : memref<?x3xf64>
      %dz = arith.subf %4, %5 : f64
      %6 = arith.mulf %dx, %dx : f64
      %7 = arith.mulf %dy, %dy : f64
      %8 = arith.addf %6, %7 : f64
      %9 = arith.mulf %dz, %dz : f64
      %10 = arith.addf %8, %9 : f64
      %11 = arith.addf %10, %eps : f64
      %r = math.sqrt %11 : f64
      %12 = affine.load %mass[%i] : memref<?xf64>
      %13 = affine.load %mass[%j] : memref<?xf64>
      %14 = arith.mulf %12, %13 : f64
      %row_1 = arith.divf %14, %r : f64
      affine.yield %row_1 : f64
    }
    affine.yield %row : f64
  }
  %15 = arith.mulf %minus_half, %total : f64
  affine.store %15, %loss[] : memref<f64>
  return
}

func.func @nbody_grad(
    %pos: memref<?x3xf64> {llvm.noalias},
    %d_pos: memref<?x3xf64> {llvm.noalias},
    %mass: memref<?xf64> {llvm.noalias},
    %loss: memref<f64> {llvm.noalias},
    %d_loss: memref<f64> {llvm.noalias}) {
  enzyme.autodiff @nbody(%pos, %d_pos, %mass, %loss, %d_loss) {
    activity = [#enzyme<activity enzyme_dup>,
                #enzyme<activity enzyme_const>,
                #enzyme<activity enzyme_dup>],
    ret_activity = []
  } : (memref<?x3xf64>, memref<?x3xf64>, memref<?xf64>, memref<f64>, memref<f64>) -> ()
  return
}
