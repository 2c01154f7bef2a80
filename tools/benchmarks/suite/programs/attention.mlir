// One head of scaled dot-product attention, a query at a time.
// loss = |softmax(q k^T / sqrt(d)) v - y|^2
module {
  func.func @attention(
      %q: memref<?x?xf32> {llvm.noalias},
      %k: memref<?x?xf32> {llvm.noalias},
      %v: memref<?x?xf32> {llvm.noalias},
      %y: memref<?x?xf32> {llvm.noalias},
      %loss: memref<f32> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f32
    %lowest = arith.constant -1.0e+30 : f32
    %m = memref.dim %q, %c0 : memref<?x?xf32>
    %n = memref.dim %k, %c0 : memref<?x?xf32>
    %d = memref.dim %q, %c1 : memref<?x?xf32>
    %d_int = arith.index_cast %d : index to i32
    %d_float = arith.sitofp %d_int : i32 to f32
    %root = math.sqrt %d_float : f32
    %scores = memref.alloc(%n) : memref<?xf32>
    %weights = memref.alloc(%n) : memref<?xf32>
    %total = affine.for %i = 0 to %m iter_args(%total_in = %zero) -> (f32) {
      %top = affine.for %j = 0 to %n iter_args(%top_in = %lowest) -> (f32) {
        %dot = affine.for %c = 0 to %d iter_args(%dot_in = %zero) -> (f32) {
          %0 = affine.load %q[%i, %c] : memref<?x?xf32>
          %1 = affine.load %k[%j, %c] : memref<?x?xf32>
          %2 = arith.mulf %0, %1 : f32
          %3 = arith.addf %dot_in, %2 : f32
          affine.yield %3 : f32
        }
        %score = arith.divf %dot, %root : f32
        affine.store %score, %scores[%j] : memref<?xf32>
        %higher = arith.maximumf %top_in, %score : f32
        affine.yield %higher : f32
      }
      %norm = affine.for %j = 0 to %n iter_args(%norm_in = %zero) -> (f32) {
        %0 = affine.load %scores[%j] : memref<?xf32>
        %1 = arith.subf %0, %top : f32
        %weight = math.exp %1 : f32
        affine.store %weight, %weights[%j] : memref<?xf32>
        %2 = arith.addf %norm_in, %weight : f32
        affine.yield %2 : f32
      }
      %row = affine.for %c = 0 to %d iter_args(%row_in = %total_in) -> (f32) {
        %mix = affine.for %j = 0 to %n iter_args(%mix_in = %zero) -> (f32) {
          %0 = affine.load %weights[%j] : memref<?xf32>
          %1 = affine.load %v[%j, %c] : memref<?x?xf32>
          %2 = arith.mulf %0, %1 : f32
          %3 = arith.addf %mix_in, %2 : f32
          affine.yield %3 : f32
        }
        %out = arith.divf %mix, %norm : f32
        %wanted = affine.load %y[%i, %c] : memref<?x?xf32>
        %error = arith.subf %out, %wanted : f32
        %square = arith.mulf %error, %error : f32
        %sum = arith.addf %row_in, %square : f32
        affine.yield %sum : f32
      }
      affine.yield %row : f32
    }
    affine.store %total, %loss[] : memref<f32>
    memref.dealloc %weights : memref<?xf32>
    memref.dealloc %scores : memref<?xf32>
    return
  }

  func.func @attention_grad(
      %q: memref<?x?xf32> {llvm.noalias},
      %d_q: memref<?x?xf32> {llvm.noalias},
      %k: memref<?x?xf32> {llvm.noalias},
      %d_k: memref<?x?xf32> {llvm.noalias},
      %v: memref<?x?xf32> {llvm.noalias},
      %d_v: memref<?x?xf32> {llvm.noalias},
      %y: memref<?x?xf32> {llvm.noalias},
      %loss: memref<f32> {llvm.noalias},
      %d_loss: memref<f32> {llvm.noalias}) attributes {llvm.emit_c_interface} {
    enzyme.autodiff @attention(%q, %d_q, %k, %d_k, %v, %d_v, %y, %loss, %d_loss) {
      activity = [#enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_dup>,
                  #enzyme<activity enzyme_const>,
                  #enzyme<activity enzyme_dup>],
      ret_activity = []
    } : (memref<?x?xf32>, memref<?x?xf32>, memref<?x?xf32>, memref<?x?xf32>, memref<?x?xf32>, memref<?x?xf32>, memref<?x?xf32>, memref<f32>, memref<f32>) -> ()
    return
  }
}
