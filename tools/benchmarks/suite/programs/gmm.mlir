// Log posterior of a Gaussian mixture, up to a constant. Component k has the triangular factor
// Q[k] = diag(exp(q[k])) + the strict lower triangle of l[k].
// beta[i, k] = alpha[k] + sum(q[k]) - |Q[k] (x[i] - mu[k])|^2 / 2
// loss = sum_i logsumexp(beta[i]) - n log(sum_k exp(alpha[k])) - sum_k |Q[k]|^2 / 2
module {
  func.func @gmm(
      %alpha: memref<?xf64> {llvm.noalias},
      %mu: memref<?x?xf64> {llvm.noalias},
      %q: memref<?x?xf64> {llvm.noalias},
      %lower: memref<?x?x?xf64> {llvm.noalias},
      %x: memref<?x?xf64> {llvm.noalias},
      %loss: memref<f64> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %half = arith.constant 0.5 : f64
    %lowest = arith.constant -1.0e+30 : f64
    %zero = arith.constant 0.0 : f64
    %n = memref.dim %x, %c0 : memref<?x?xf64>
    %nd = memref.dim %x, %c1 : memref<?x?xf64>
    %nk = memref.dim %alpha, %c0 : memref<?xf64>
    %diag = memref.alloc(%nk, %nd) : memref<?x?xf64>
    %logdet = memref.alloc(%nk) : memref<?xf64>
    %centred = memref.alloc(%nd) : memref<?xf64>
    %beta = memref.alloc(%nk) : memref<?xf64>
    // Diagonals, determinants, the prior and the weights' normaliser.
    %prior, %norm = affine.for %k = 0 to %nk iter_args(%prior_in = %zero, %norm_in = %zero) -> (f64, f64) {
      %sq, %prior_1 = affine.for %r = 0 to %nd iter_args(%sq_in = %zero, %prior_in_1 = %prior_in) -> (f64, f64) {
        %qr = affine.load %q[%k, %r] : memref<?x?xf64>
        %e = math.exp %qr : f64
        affine.store %e, %diag[%k, %r] : memref<?x?xf64>
        %sq_1 = arith.addf %sq_in, %qr : f64
        %0 = arith.mulf %e, %e : f64
        %prior_2 = arith.addf %prior_in_1, %0 : f64
        %prior_3 = affine.for %c = 0 to affine_map<(r) -> (r)>(%r) iter_args(%prior_in_2 = %prior_2) -> (f64) {
          %1 = affine.load %lower[%k, %r, %c] : memref<?x?x?xf64>
          %2 = arith.mulf %1, %1 : f64
          %prior_4 = arith.addf %prior_in_2, %2 : f64
          affine.yield %prior_4 : f64
        }
        affine.yield %sq_1, %prior_3 : f64, f64
      }
      affine.store %sq, %logdet[%k] : memref<?xf64>
      %3 = affine.load %alpha[%k] : memref<?xf64>
      %4 = math.exp %3 : f64
      %norm_1 = arith.addf %norm_in, %4 : f64
      affine.yield %prior_1, %norm_1 : f64, f64
    }
    // The likelihood.
    %total = affine.for %i = 0 to %n iter_args(%total_in = %zero) -> (f64) {
      affine.for %k = 0 to %nk {
        affine.for %r = 0 to %nd {
          %5 = affine.load %x[%i, %r] : memref<?x?xf64>
          %6 = affine.load %mu[%k, %r] : memref<?x?xf64>
          %7 = arith.subf %5, %6 : f64
          affine.store %7, %centred[%r] : memref<?xf64>
        }
        %dist = affine.for %r = 0 to %nd iter_args(%dist_in = %zero) -> (f64) {
          %8 = affine.load %diag[%k, %r] : memref<?x?xf64>
          %9 = affine.load %centred[%r] : memref<?xf64>
          %y = arith.mulf %8, %9 : f64
          %y_1 = affine.for %c = 0 to affine_map<(r) -> (r)>(%r) iter_args(%y_in = %y) -> (f64) {
            %10 = affine.load %lower[%k, %r, %c] : memref<?x?x?xf64>
            %11 = affine.load %centred[%c] : memref<?xf64>
            %12 = arith.mulf %10, %11 : f64
            %y_2 = arith.addf %y_in, %12 : f64
            affine.yield %y_2 : f64
          }
          %13 = arith.mulf %y_1, %y_1 : f64
          %dist_1 = arith.addf %dist_in, %13 : f64
          affine.yield %dist_1 : f64
        }
        %14 = affine.load %alpha[%k] : memref<?xf64>
        %15 = affine.load %logdet[%k] : memref<?xf64>
        %16 = arith.addf %14, %15 : f64
        %17 = arith.mulf %half, %dist : f64
        %18 = arith.subf %16, %17 : f64
        affine.store %18, %beta[%k] : memref<?xf64>
      }
      %top = affine.for %k = 0 to %nk iter_args(%top_in = %lowest) -> (f64) {
        %19 = affine.load %beta[%k] : memref<?xf64>
        %top_1 = arith.maximumf %top_in, %19 : f64
        affine.yield %top_1 : f64
      }
      %s = affine.for %k = 0 to %nk iter_args(%s_in = %zero) -> (f64) {
        %20 = affine.load %beta[%k] : memref<?xf64>
        %21 = arith.subf %20, %top : f64
        %22 = math.exp %21 : f64
        %s_1 = arith.addf %s_in, %22 : f64
        affine.yield %s_1 : f64
      }
      %23 = math.log %s : f64
      %24 = arith.addf %top, %23 : f64
      %total_1 = arith.addf %total_in, %24 : f64
      affine.yield %total_1 : f64
    }
    %25 = arith.index_cast %n : index to i64
    %26 = arith.sitofp %25 : i64 to f64
    %27 = math.log %norm : f64
    %28 = arith.mulf %26, %27 : f64
    %29 = arith.subf %total, %28 : f64
    %30 = arith.mulf %half, %prior : f64
    %31 = arith.subf %29, %30 : f64
    affine.store %31, %loss[] : memref<f64>
    memref.dealloc %diag : memref<?x?xf64>
    memref.dealloc %logdet : memref<?xf64>
    memref.dealloc %centred : memref<?xf64>
    memref.dealloc %beta : memref<?xf64>
    return
  }

  func.func @gmm_grad(
      %alpha: memref<?xf64> {llvm.noalias},
      %d_alpha: memref<?xf64> {llvm.noalias},
      %mu: memref<?x?xf64> {llvm.noalias},
      %d_mu: memref<?x?xf64> {llvm.noalias},
      %q: memref<?x?xf64> {llvm.noalias},
      %d_q: memref<?x?xf64> {llvm.noalias},
      %lower: memref<?x?x?xf64> {llvm.noalias},
      %d_lower: memref<?x?x?xf64> {llvm.noalias},
      %x: memref<?x?xf64> {llvm.noalias},
      %loss: memref<f64> {llvm.noalias},
      %d_loss: memref<f64> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    enzyme.autodiff @gmm(%alpha, %d_alpha, %mu, %d_mu, %q, %d_q, %lower, %d_lower, %x, %loss, %d_loss) {
      activity = [#enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_const>,
                  #enzyme<activity enzyme_dup>],
      ret_activity = []
    } : (memref<?xf64>, memref<?xf64>, memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, memref<?x?x?xf64>, memref<?x?x?xf64>, memref<?x?xf64>, memref<f64>, memref<f64>) -> ()
    return
  }
}
