// Heat spreads through a plate whose conductivity varies from cell to cell. @misfit says how far a
// simulation with a guessed conductivity ends from an observed temperature, and @misfit_grad gives
// the derivative of that with respect to every cell's conductivity.

#last = affine_map<()[n] -> (n - 1)>

// Advances %u by %steps explicit steps. The border keeps its temperature.
func.func @simulate(
    %u: memref<?x?xf64> {llvm.noalias},
    %conductivity: memref<?x?xf64> {llvm.noalias},
    %steps: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %four = arith.constant 4.0 : f64
  %rows = memref.dim %u, %c0 : memref<?x?xf64>
  %columns = memref.dim %u, %c1 : memref<?x?xf64>
  %next = memref.alloc(%rows, %columns) : memref<?x?xf64>
  affine.for %t = 0 to %steps {
    affine.for %i = 1 to #last()[%rows] {
      affine.for %j = 1 to #last()[%columns] {
        %here = affine.load %u[%i, %j] : memref<?x?xf64>
        %north = affine.load %u[%i - 1, %j] : memref<?x?xf64>
        %south = affine.load %u[%i + 1, %j] : memref<?x?xf64>
        %west = affine.load %u[%i, %j - 1] : memref<?x?xf64>
        %east = affine.load %u[%i, %j + 1] : memref<?x?xf64>
        %vertical = arith.addf %north, %south : f64
        %horizontal = arith.addf %west, %east : f64
        %around = arith.addf %vertical, %horizontal : f64
        %centre = arith.mulf %four, %here : f64
        %laplacian = arith.subf %around, %centre : f64
        %k = affine.load %conductivity[%i, %j] : memref<?x?xf64>
        %change = arith.mulf %k, %laplacian : f64
        %new = arith.addf %here, %change : f64
        affine.store %new, %next[%i, %j] : memref<?x?xf64>
      }
    }
    affine.for %i = 1 to #last()[%rows] {
      affine.for %j = 1 to #last()[%columns] {
        %new = affine.load %next[%i, %j] : memref<?x?xf64>
        affine.store %new, %u[%i, %j] : memref<?x?xf64>
      }
    }
  }
  memref.dealloc %next : memref<?x?xf64>
  return
}

// The sum of the squared differences between the simulated and the observed final temperature.
func.func @misfit(
    %conductivity: memref<?x?xf64> {llvm.noalias},
    %initial: memref<?x?xf64> {llvm.noalias},
    %observed: memref<?x?xf64> {llvm.noalias},
    %steps: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %rows = memref.dim %initial, %c0 : memref<?x?xf64>
  %columns = memref.dim %initial, %c1 : memref<?x?xf64>
  %u = memref.alloc(%rows, %columns) : memref<?x?xf64>
  memref.copy %initial, %u : memref<?x?xf64> to memref<?x?xf64>
  call @simulate(%u, %conductivity, %steps) : (memref<?x?xf64>, memref<?x?xf64>, index) -> ()
  %total = affine.for %i = 0 to %rows iter_args(%outer = %zero) -> f64 {
    %row = affine.for %j = 0 to %columns iter_args(%sum = %outer) -> f64 {
      %simulated = affine.load %u[%i, %j] : memref<?x?xf64>
      %wanted = affine.load %observed[%i, %j] : memref<?x?xf64>
      %error = arith.subf %simulated, %wanted : f64
      %square = arith.mulf %error, %error : f64
      %more = arith.addf %sum, %square : f64
      affine.yield %more : f64
    }
    affine.yield %row : f64
  }
  memref.dealloc %u : memref<?x?xf64>
  return %total : f64
}

// Gives the misfit, and adds its derivative to %gradient.
func.func @misfit_grad(
    %conductivity: memref<?x?xf64> {llvm.noalias},
    %gradient: memref<?x?xf64> {llvm.noalias},
    %initial: memref<?x?xf64> {llvm.noalias},
    %observed: memref<?x?xf64> {llvm.noalias},
    %steps: index) -> f64 {
  %seed = arith.constant 1.0 : f64
  %misfit = enzyme.autodiff @misfit(%conductivity, %gradient, %initial, %observed, %steps, %seed) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_const>,
                #enzyme<activity enzyme_const>, #enzyme<activity enzyme_const>],
    ret_activity = [#enzyme<activity enzyme_active>]
  } : (memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, index, f64) -> f64
  return %misfit : f64
}
