#map = affine_map<(d0, d1, d2) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
#map7 = affine_map<(d0, d1) -> (d0, d1)>
#map8 = affine_map<(d0, d1) -> (d1)>
#map9 = affine_map<(d0, d1) -> (d0)>
#map10 = affine_map<(d0, d1) -> (d0, 0)>
#map11 = affine_map<(d0) -> (d0)>
#map12 = affine_map<(d0) -> ()>
#map13 = affine_map<() -> ()>
module {
  func.func @main(%arg0: tensor<32x8xi64>, %arg1: tensor<32x8xi64>, %arg2: tensor<8x32xf32>, %arg3: tensor<10x32xf32>, %arg4: tensor<96x32xf32>, %arg5: tensor<64x32xf32>, %arg6: tensor<64xf32>, %arg7: tensor<32x64xf32>, %arg8: tensor<32xf32>, %arg9: tensor<10x32xf32>, %arg10: tensor<10xf32>) -> tensor<f32> {
    %c-100_i64 = arith.constant -100 : i64
    %c0_i64 = arith.constant 0 : i64
    %c10 = arith.constant 10 : index
    %cst = arith.constant 0.000000e+00 : f64
    %cst_0 = arith.constant 0.000000e+00 : f32
    %cst_1 = arith.constant 0xFF800000 : f32
    %true = arith.constant true
    %cst_2 = arith.constant 1.000000e+00 : f32
    %cst_3 = arith.constant 5.000000e-01 : f32
    %cst_4 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_5 = arith.constant dense<0.000000e+00> : tensor<32x2x8x8xf32>
    %cst_6 = arith.constant 0xFFF0000000000000 : f64
    %cst_7 = arith.constant 1.000000e-05 : f64
    %cst_8 = arith.constant 3.200000e+01 : f64
    %cst_9 = arith.constant 3.200000e+01 : f32
    %cst_10 = arith.constant 1.41421354 : f32
    %cst_11 = arith.constant dense<0> : tensor<i64>
    %0 = tensor.empty() : tensor<32x8x32xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<32x8xi64>) outs(%0 : tensor<32x8x32xf32>) {
    ^bb0(%in: i64, %out: f32):
      %115 = arith.index_cast %in : i64 to index
      %116 = linalg.index 2 : index
      %117 = arith.cmpi slt, %115, %c10 : index
      cf.assert %117, "index must be smaller than dim size"
      %118 = arith.cmpi sge, %in, %c0_i64 : i64
      cf.assert %118, "index must be larger or equal to 0"
      %extracted = tensor.extract %arg3[%115, %116] : tensor<10x32xf32>
      linalg.yield %extracted : f32
    } -> tensor<32x8x32xf32>
    %2 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %arg2 : tensor<32x8x32xf32>, tensor<8x32xf32>) outs(%0 : tensor<32x8x32xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.addf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x32xf32>
    %3 = tensor.empty() : tensor<32x8x32xf64>
    %4 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2 : tensor<32x8x32xf32>) outs(%3 : tensor<32x8x32xf64>) {
    ^bb0(%in: f32, %out: f64):
      %115 = arith.extf %in : f32 to f64
      linalg.yield %115 : f64
    } -> tensor<32x8x32xf64>
    %5 = tensor.empty() : tensor<32x8x1xf64>
    %6 = linalg.fill ins(%cst : f64) outs(%5 : tensor<32x8x1xf64>) -> tensor<32x8x1xf64>
    %7 = linalg.generic {indexing_maps = [#map1, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%4 : tensor<32x8x32xf64>) outs(%6 : tensor<32x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %115 = arith.addf %in, %out : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x1xf64>
    %8 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%7 : tensor<32x8x1xf64>) outs(%5 : tensor<32x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %115 = arith.divf %in, %cst_8 : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x1xf64>
    %9 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4, %8 : tensor<32x8x32xf64>, tensor<32x8x1xf64>) outs(%3 : tensor<32x8x32xf64>) {
    ^bb0(%in: f64, %in_39: f64, %out: f64):
      %115 = arith.subf %in, %in_39 : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x32xf64>
    %10 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%9, %9 : tensor<32x8x32xf64>, tensor<32x8x32xf64>) outs(%3 : tensor<32x8x32xf64>) {
    ^bb0(%in: f64, %in_39: f64, %out: f64):
      %115 = arith.mulf %in, %in_39 : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x32xf64>
    %11 = linalg.generic {indexing_maps = [#map1, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%10 : tensor<32x8x32xf64>) outs(%6 : tensor<32x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %115 = arith.addf %in, %out : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x1xf64>
    %12 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%11 : tensor<32x8x1xf64>) outs(%5 : tensor<32x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %115 = arith.divf %in, %cst_8 : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x1xf64>
    %13 = tensor.empty() : tensor<32x8x1xf32>
    %14 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%12 : tensor<32x8x1xf64>) outs(%13 : tensor<32x8x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %115 = arith.truncf %in : f64 to f32
      linalg.yield %115 : f32
    } -> tensor<32x8x1xf32>
    %15 = linalg.fill ins(%cst_0 : f32) outs(%13 : tensor<32x8x1xf32>) -> tensor<32x8x1xf32>
    %16 = linalg.generic {indexing_maps = [#map1, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%2 : tensor<32x8x32xf32>) outs(%15 : tensor<32x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.addf %in, %out : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x1xf32>
    %17 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%16 : tensor<32x8x1xf32>) outs(%13 : tensor<32x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.divf %in, %cst_9 : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x1xf32>
    %18 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%14 : tensor<32x8x1xf32>) outs(%13 : tensor<32x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.truncf %cst_7 : f64 to f32
      %116 = arith.addf %in, %115 : f32
      linalg.yield %116 : f32
    } -> tensor<32x8x1xf32>
    %19 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%18 : tensor<32x8x1xf32>) outs(%13 : tensor<32x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = math.rsqrt %in : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x1xf32>
    %20 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %17 : tensor<32x8x32xf32>, tensor<32x8x1xf32>) outs(%0 : tensor<32x8x32xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.subf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x32xf32>
    %21 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%20, %19 : tensor<32x8x32xf32>, tensor<32x8x1xf32>) outs(%0 : tensor<32x8x32xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.mulf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x32xf32>
    %22 = tensor.empty() : tensor<32x96xf32>
    %transposed = linalg.transpose ins(%arg4 : tensor<96x32xf32>) outs(%22 : tensor<32x96xf32>) permutation = [1, 0] 
    %collapsed = tensor.collapse_shape %21 [[0, 1], [2]] : tensor<32x8x32xf32> into tensor<256x32xf32>
    %23 = tensor.empty() : tensor<256x96xf32>
    %24 = linalg.fill ins(%cst_0 : f32) outs(%23 : tensor<256x96xf32>) -> tensor<256x96xf32>
    %25 = linalg.matmul ins(%collapsed, %transposed : tensor<256x32xf32>, tensor<32x96xf32>) outs(%24 : tensor<256x96xf32>) -> tensor<256x96xf32>
    %expanded = tensor.expand_shape %25 [[0, 1], [2, 3, 4]] output_shape [32, 8, 3, 2, 16] : tensor<256x96xf32> into tensor<32x8x3x2x16xf32>
    %26 = tensor.empty() : tensor<3x32x2x8x16xf32>
    %transposed_12 = linalg.transpose ins(%expanded : tensor<32x8x3x2x16xf32>) outs(%26 : tensor<3x32x2x8x16xf32>) permutation = [2, 0, 3, 1, 4] 
    %extracted_slice = tensor.extract_slice %transposed_12[0, 0, 0, 0, 0] [1, 32, 2, 8, 16] [1, 1, 1, 1, 1] : tensor<3x32x2x8x16xf32> to tensor<1x32x2x8x16xf32>
    %extracted_slice_13 = tensor.extract_slice %transposed_12[1, 0, 0, 0, 0] [1, 32, 2, 8, 16] [1, 1, 1, 1, 1] : tensor<3x32x2x8x16xf32> to tensor<1x32x2x8x16xf32>
    %extracted_slice_14 = tensor.extract_slice %transposed_12[2, 0, 0, 0, 0] [1, 32, 2, 8, 16] [1, 1, 1, 1, 1] : tensor<3x32x2x8x16xf32> to tensor<1x32x2x8x16xf32>
    %collapsed_15 = tensor.collapse_shape %extracted_slice [[0, 1], [2], [3], [4]] : tensor<1x32x2x8x16xf32> into tensor<32x2x8x16xf32>
    %collapsed_16 = tensor.collapse_shape %extracted_slice_13 [[0, 1], [2], [3], [4]] : tensor<1x32x2x8x16xf32> into tensor<32x2x8x16xf32>
    %27 = tensor.empty() : tensor<32x2x8x16xf32>
    %28 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%collapsed_15 : tensor<32x2x8x16xf32>) outs(%27 : tensor<32x2x8x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.mulf %in, %cst_3 : f32
      linalg.yield %115 : f32
    } -> tensor<32x2x8x16xf32>
    %29 = tensor.empty() : tensor<32x2x16x8xf32>
    %transposed_17 = linalg.transpose ins(%collapsed_16 : tensor<32x2x8x16xf32>) outs(%29 : tensor<32x2x16x8xf32>) permutation = [0, 1, 3, 2] 
    %30 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_17 : tensor<32x2x16x8xf32>) outs(%29 : tensor<32x2x16x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.mulf %in, %cst_3 : f32
      linalg.yield %115 : f32
    } -> tensor<32x2x16x8xf32>
    %collapsed_18 = tensor.collapse_shape %28 [[0, 1], [2], [3]] : tensor<32x2x8x16xf32> into tensor<64x8x16xf32>
    %collapsed_19 = tensor.collapse_shape %30 [[0, 1], [2], [3]] : tensor<32x2x16x8xf32> into tensor<64x16x8xf32>
    %31 = tensor.empty() : tensor<64x8x8xf32>
    %32 = linalg.fill ins(%cst_0 : f32) outs(%31 : tensor<64x8x8xf32>) -> tensor<64x8x8xf32>
    %33 = linalg.batch_matmul ins(%collapsed_18, %collapsed_19 : tensor<64x8x16xf32>, tensor<64x16x8xf32>) outs(%32 : tensor<64x8x8xf32>) -> tensor<64x8x8xf32>
    %expanded_20 = tensor.expand_shape %33 [[0, 1], [2], [3]] output_shape [32, 2, 8, 8] : tensor<64x8x8xf32> into tensor<32x2x8x8xf32>
    %34 = tensor.empty() : tensor<32x2x8xi64>
    %35 = linalg.fill ins(%c0_i64 : i64) outs(%34 : tensor<32x2x8xi64>) -> tensor<32x2x8xi64>
    %36 = tensor.empty() : tensor<32x2x8xf32>
    %37 = linalg.fill ins(%cst_1 : f32) outs(%36 : tensor<32x2x8xf32>) -> tensor<32x2x8xf32>
    %38:2 = linalg.generic {indexing_maps = [#map4, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%expanded_20 : tensor<32x2x8x8xf32>) outs(%37, %35 : tensor<32x2x8xf32>, tensor<32x2x8xi64>) {
    ^bb0(%in: f32, %out: f32, %out_39: i64):
      %115 = linalg.index 3 : index
      %116 = arith.index_cast %115 : index to i64
      %117 = arith.maximumf %in, %out : f32
      %118 = arith.cmpf ogt, %in, %out : f32
      %119 = arith.select %118, %116, %out_39 : i64
      linalg.yield %117, %119 : f32, i64
    } -> (tensor<32x2x8xf32>, tensor<32x2x8xi64>)
    %expanded_21 = tensor.expand_shape %38#0 [[0], [1], [2, 3]] output_shape [32, 2, 8, 1] : tensor<32x2x8xf32> into tensor<32x2x8x1xf32>
    %39 = tensor.empty() : tensor<32x2x8x8xf32>
    %40 = linalg.generic {indexing_maps = [#map4, #map6, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_20, %expanded_21 : tensor<32x2x8x8xf32>, tensor<32x2x8x1xf32>) outs(%39 : tensor<32x2x8x8xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.subf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<32x2x8x8xf32>
    %41 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%40 : tensor<32x2x8x8xf32>) outs(%39 : tensor<32x2x8x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = math.exp %in : f32
      linalg.yield %115 : f32
    } -> tensor<32x2x8x8xf32>
    %42 = tensor.empty() : tensor<32x2x8x1xf32>
    %43 = linalg.fill ins(%cst_0 : f32) outs(%42 : tensor<32x2x8x1xf32>) -> tensor<32x2x8x1xf32>
    %44 = linalg.generic {indexing_maps = [#map4, #map6], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%41 : tensor<32x2x8x8xf32>) outs(%43 : tensor<32x2x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.addf %in, %out : f32
      linalg.yield %115 : f32
    } -> tensor<32x2x8x1xf32>
    %45 = linalg.generic {indexing_maps = [#map4, #map6, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%41, %44 : tensor<32x2x8x8xf32>, tensor<32x2x8x1xf32>) outs(%39 : tensor<32x2x8x8xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.divf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<32x2x8x8xf32>
    %46 = tensor.empty() : tensor<32x2x8x8xi1>
    %47 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_20 : tensor<32x2x8x8xf32>) outs(%46 : tensor<32x2x8x8xi1>) {
    ^bb0(%in: f32, %out: i1):
      %115 = arith.extf %in : f32 to f64
      %116 = arith.cmpf oeq, %115, %cst_6 : f64
      linalg.yield %116 : i1
    } -> tensor<32x2x8x8xi1>
    %48 = tensor.empty() : tensor<32x2x8x1xi1>
    %49 = linalg.fill ins(%true : i1) outs(%48 : tensor<32x2x8x1xi1>) -> tensor<32x2x8x1xi1>
    %50 = linalg.generic {indexing_maps = [#map4, #map6], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%47 : tensor<32x2x8x8xi1>) outs(%49 : tensor<32x2x8x1xi1>) {
    ^bb0(%in: i1, %out: i1):
      %115 = arith.andi %in, %out : i1
      linalg.yield %115 : i1
    } -> tensor<32x2x8x1xi1>
    %51 = linalg.generic {indexing_maps = [#map6, #map4, #map4, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%50, %cst_5, %45 : tensor<32x2x8x1xi1>, tensor<32x2x8x8xf32>, tensor<32x2x8x8xf32>) outs(%39 : tensor<32x2x8x8xf32>) {
    ^bb0(%in: i1, %in_39: f32, %in_40: f32, %out: f32):
      %115 = arith.select %in, %in_39, %in_40 : f32
      linalg.yield %115 : f32
    } -> tensor<32x2x8x8xf32>
    %collapsed_22 = tensor.collapse_shape %51 [[0, 1], [2], [3]] : tensor<32x2x8x8xf32> into tensor<64x8x8xf32>
    %collapsed_23 = tensor.collapse_shape %extracted_slice_14 [[0, 1, 2], [3], [4]] : tensor<1x32x2x8x16xf32> into tensor<64x8x16xf32>
    %52 = tensor.empty() : tensor<64x8x16xf32>
    %53 = linalg.fill ins(%cst_0 : f32) outs(%52 : tensor<64x8x16xf32>) -> tensor<64x8x16xf32>
    %54 = linalg.batch_matmul ins(%collapsed_22, %collapsed_23 : tensor<64x8x8xf32>, tensor<64x8x16xf32>) outs(%53 : tensor<64x8x16xf32>) -> tensor<64x8x16xf32>
    %expanded_24 = tensor.expand_shape %54 [[0, 1], [2], [3]] output_shape [32, 2, 8, 16] : tensor<64x8x16xf32> into tensor<32x2x8x16xf32>
    %55 = tensor.empty() : tensor<32x8x2x16xf32>
    %transposed_25 = linalg.transpose ins(%expanded_24 : tensor<32x2x8x16xf32>) outs(%55 : tensor<32x8x2x16xf32>) permutation = [0, 2, 1, 3] 
    %collapsed_26 = tensor.collapse_shape %transposed_25 [[0], [1], [2, 3]] : tensor<32x8x2x16xf32> into tensor<32x8x32xf32>
    %56 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %collapsed_26 : tensor<32x8x32xf32>, tensor<32x8x32xf32>) outs(%0 : tensor<32x8x32xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.addf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x32xf32>
    %57 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%56 : tensor<32x8x32xf32>) outs(%3 : tensor<32x8x32xf64>) {
    ^bb0(%in: f32, %out: f64):
      %115 = arith.extf %in : f32 to f64
      linalg.yield %115 : f64
    } -> tensor<32x8x32xf64>
    %58 = linalg.generic {indexing_maps = [#map1, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%57 : tensor<32x8x32xf64>) outs(%6 : tensor<32x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %115 = arith.addf %in, %out : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x1xf64>
    %59 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%58 : tensor<32x8x1xf64>) outs(%5 : tensor<32x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %115 = arith.divf %in, %cst_8 : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x1xf64>
    %60 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%57, %59 : tensor<32x8x32xf64>, tensor<32x8x1xf64>) outs(%3 : tensor<32x8x32xf64>) {
    ^bb0(%in: f64, %in_39: f64, %out: f64):
      %115 = arith.subf %in, %in_39 : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x32xf64>
    %61 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%60, %60 : tensor<32x8x32xf64>, tensor<32x8x32xf64>) outs(%3 : tensor<32x8x32xf64>) {
    ^bb0(%in: f64, %in_39: f64, %out: f64):
      %115 = arith.mulf %in, %in_39 : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x32xf64>
    %62 = linalg.generic {indexing_maps = [#map1, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%61 : tensor<32x8x32xf64>) outs(%6 : tensor<32x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %115 = arith.addf %in, %out : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x1xf64>
    %63 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%62 : tensor<32x8x1xf64>) outs(%5 : tensor<32x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %115 = arith.divf %in, %cst_8 : f64
      linalg.yield %115 : f64
    } -> tensor<32x8x1xf64>
    %64 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%63 : tensor<32x8x1xf64>) outs(%13 : tensor<32x8x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %115 = arith.truncf %in : f64 to f32
      linalg.yield %115 : f32
    } -> tensor<32x8x1xf32>
    %65 = linalg.generic {indexing_maps = [#map1, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%56 : tensor<32x8x32xf32>) outs(%15 : tensor<32x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.addf %in, %out : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x1xf32>
    %66 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%65 : tensor<32x8x1xf32>) outs(%13 : tensor<32x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.divf %in, %cst_9 : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x1xf32>
    %67 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%64 : tensor<32x8x1xf32>) outs(%13 : tensor<32x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.truncf %cst_7 : f64 to f32
      %116 = arith.addf %in, %115 : f32
      linalg.yield %116 : f32
    } -> tensor<32x8x1xf32>
    %68 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%67 : tensor<32x8x1xf32>) outs(%13 : tensor<32x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = math.rsqrt %in : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x1xf32>
    %69 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%56, %66 : tensor<32x8x32xf32>, tensor<32x8x1xf32>) outs(%0 : tensor<32x8x32xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.subf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x32xf32>
    %70 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%69, %68 : tensor<32x8x32xf32>, tensor<32x8x1xf32>) outs(%0 : tensor<32x8x32xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.mulf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x32xf32>
    %collapsed_27 = tensor.collapse_shape %70 [[0, 1], [2]] : tensor<32x8x32xf32> into tensor<256x32xf32>
    %71 = tensor.empty() : tensor<32x64xf32>
    %transposed_28 = linalg.transpose ins(%arg5 : tensor<64x32xf32>) outs(%71 : tensor<32x64xf32>) permutation = [1, 0] 
    %72 = tensor.empty() : tensor<256x64xf32>
    %73 = linalg.fill ins(%cst_0 : f32) outs(%72 : tensor<256x64xf32>) -> tensor<256x64xf32>
    %74 = linalg.matmul ins(%collapsed_27, %transposed_28 : tensor<256x32xf32>, tensor<32x64xf32>) outs(%73 : tensor<256x64xf32>) -> tensor<256x64xf32>
    %75 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel"]} ins(%74, %arg6 : tensor<256x64xf32>, tensor<64xf32>) outs(%72 : tensor<256x64xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.addf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<256x64xf32>
    %expanded_29 = tensor.expand_shape %75 [[0, 1], [2]] output_shape [32, 8, 64] : tensor<256x64xf32> into tensor<32x8x64xf32>
    %76 = tensor.empty() : tensor<32x8x64xf32>
    %77 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_29 : tensor<32x8x64xf32>) outs(%76 : tensor<32x8x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.divf %in, %cst_10 : f32
      %116 = math.erf %115 : f32
      %117 = arith.addf %116, %cst_2 : f32
      %118 = arith.mulf %117, %cst_3 : f32
      %119 = arith.mulf %in, %118 : f32
      linalg.yield %119 : f32
    } -> tensor<32x8x64xf32>
    %collapsed_30 = tensor.collapse_shape %77 [[0, 1], [2]] : tensor<32x8x64xf32> into tensor<256x64xf32>
    %78 = tensor.empty() : tensor<64x32xf32>
    %transposed_31 = linalg.transpose ins(%arg7 : tensor<32x64xf32>) outs(%78 : tensor<64x32xf32>) permutation = [1, 0] 
    %79 = tensor.empty() : tensor<256x32xf32>
    %80 = linalg.fill ins(%cst_0 : f32) outs(%79 : tensor<256x32xf32>) -> tensor<256x32xf32>
    %81 = linalg.matmul ins(%collapsed_30, %transposed_31 : tensor<256x64xf32>, tensor<64x32xf32>) outs(%80 : tensor<256x32xf32>) -> tensor<256x32xf32>
    %82 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel"]} ins(%81, %arg8 : tensor<256x32xf32>, tensor<32xf32>) outs(%79 : tensor<256x32xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.addf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<256x32xf32>
    %expanded_32 = tensor.expand_shape %82 [[0, 1], [2]] output_shape [32, 8, 32] : tensor<256x32xf32> into tensor<32x8x32xf32>
    %83 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%56, %expanded_32 : tensor<32x8x32xf32>, tensor<32x8x32xf32>) outs(%0 : tensor<32x8x32xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.addf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<32x8x32xf32>
    %collapsed_33 = tensor.collapse_shape %83 [[0, 1], [2]] : tensor<32x8x32xf32> into tensor<256x32xf32>
    %84 = tensor.empty() : tensor<32x10xf32>
    %transposed_34 = linalg.transpose ins(%arg9 : tensor<10x32xf32>) outs(%84 : tensor<32x10xf32>) permutation = [1, 0] 
    %85 = tensor.empty() : tensor<256x10xf32>
    %86 = linalg.fill ins(%cst_0 : f32) outs(%85 : tensor<256x10xf32>) -> tensor<256x10xf32>
    %87 = linalg.matmul ins(%collapsed_33, %transposed_34 : tensor<256x32xf32>, tensor<32x10xf32>) outs(%86 : tensor<256x10xf32>) -> tensor<256x10xf32>
    %88 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel"]} ins(%87, %arg10 : tensor<256x10xf32>, tensor<10xf32>) outs(%85 : tensor<256x10xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.addf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<256x10xf32>
    %collapsed_35 = tensor.collapse_shape %arg1 [[0, 1]] : tensor<32x8xi64> into tensor<256xi64>
    %89 = tensor.empty() : tensor<256xi64>
    %90 = linalg.fill ins(%c0_i64 : i64) outs(%89 : tensor<256xi64>) -> tensor<256xi64>
    %91 = tensor.empty() : tensor<256xf32>
    %92 = linalg.fill ins(%cst_1 : f32) outs(%91 : tensor<256xf32>) -> tensor<256xf32>
    %93:2 = linalg.generic {indexing_maps = [#map7, #map9, #map9], iterator_types = ["parallel", "reduction"]} ins(%88 : tensor<256x10xf32>) outs(%92, %90 : tensor<256xf32>, tensor<256xi64>) {
    ^bb0(%in: f32, %out: f32, %out_39: i64):
      %115 = linalg.index 1 : index
      %116 = arith.index_cast %115 : index to i64
      %117 = arith.maximumf %in, %out : f32
      %118 = arith.cmpf ogt, %in, %out : f32
      %119 = arith.select %118, %116, %out_39 : i64
      linalg.yield %117, %119 : f32, i64
    } -> (tensor<256xf32>, tensor<256xi64>)
    %expanded_36 = tensor.expand_shape %93#0 [[0, 1]] output_shape [256, 1] : tensor<256xf32> into tensor<256x1xf32>
    %94 = linalg.generic {indexing_maps = [#map7, #map10, #map7], iterator_types = ["parallel", "parallel"]} ins(%88, %expanded_36 : tensor<256x10xf32>, tensor<256x1xf32>) outs(%85 : tensor<256x10xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.subf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<256x10xf32>
    %95 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%94 : tensor<256x10xf32>) outs(%85 : tensor<256x10xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = math.exp %in : f32
      linalg.yield %115 : f32
    } -> tensor<256x10xf32>
    %96 = tensor.empty() : tensor<256x1xf32>
    %97 = linalg.fill ins(%cst_0 : f32) outs(%96 : tensor<256x1xf32>) -> tensor<256x1xf32>
    %98 = linalg.generic {indexing_maps = [#map7, #map10], iterator_types = ["parallel", "reduction"]} ins(%95 : tensor<256x10xf32>) outs(%97 : tensor<256x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.addf %in, %out : f32
      linalg.yield %115 : f32
    } -> tensor<256x1xf32>
    %99 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%98 : tensor<256x1xf32>) outs(%96 : tensor<256x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = math.log %in : f32
      linalg.yield %115 : f32
    } -> tensor<256x1xf32>
    %100 = linalg.generic {indexing_maps = [#map7, #map10, #map7], iterator_types = ["parallel", "parallel"]} ins(%94, %99 : tensor<256x10xf32>, tensor<256x1xf32>) outs(%85 : tensor<256x10xf32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.subf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<256x10xf32>
    %101 = tensor.empty() : tensor<256xi1>
    %102 = linalg.generic {indexing_maps = [#map11, #map11], iterator_types = ["parallel"]} ins(%collapsed_35 : tensor<256xi64>) outs(%101 : tensor<256xi1>) {
    ^bb0(%in: i64, %out: i1):
      %115 = arith.cmpi ne, %in, %c-100_i64 : i64
      linalg.yield %115 : i1
    } -> tensor<256xi1>
    %103 = linalg.generic {indexing_maps = [#map11, #map11, #map12, #map11], iterator_types = ["parallel"]} ins(%102, %collapsed_35, %cst_11 : tensor<256xi1>, tensor<256xi64>, tensor<i64>) outs(%89 : tensor<256xi64>) {
    ^bb0(%in: i1, %in_39: i64, %in_40: i64, %out: i64):
      %115 = arith.select %in, %in_39, %in_40 : i64
      linalg.yield %115 : i64
    } -> tensor<256xi64>
    %expanded_37 = tensor.expand_shape %103 [[0, 1]] output_shape [256, 1] : tensor<256xi64> into tensor<256x1xi64>
    %104 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%expanded_37 : tensor<256x1xi64>) outs(%97 : tensor<256x1xf32>) {
    ^bb0(%in: i64, %out: f32):
      %115 = linalg.index 0 : index
      %116 = arith.index_cast %in : i64 to index
      %117 = arith.cmpi slt, %116, %c10 : index
      cf.assert %117, "index must be smaller than dim size"
      %118 = arith.cmpi sge, %in, %c0_i64 : i64
      cf.assert %118, "index must be larger or equal to 0"
      %extracted = tensor.extract %100[%115, %116] : tensor<256x10xf32>
      linalg.yield %extracted : f32
    } -> tensor<256x1xf32>
    %collapsed_38 = tensor.collapse_shape %104 [[0, 1]] : tensor<256x1xf32> into tensor<256xf32>
    %105 = linalg.generic {indexing_maps = [#map11, #map11], iterator_types = ["parallel"]} ins(%collapsed_38 : tensor<256xf32>) outs(%91 : tensor<256xf32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.negf %in : f32
      linalg.yield %115 : f32
    } -> tensor<256xf32>
    %106 = linalg.generic {indexing_maps = [#map11, #map11, #map12, #map11], iterator_types = ["parallel"]} ins(%102, %105, %cst_4 : tensor<256xi1>, tensor<256xf32>, tensor<f32>) outs(%91 : tensor<256xf32>) {
    ^bb0(%in: i1, %in_39: f32, %in_40: f32, %out: f32):
      %115 = arith.select %in, %in_39, %in_40 : f32
      linalg.yield %115 : f32
    } -> tensor<256xf32>
    %107 = tensor.empty() : tensor<i64>
    %108 = linalg.fill ins(%c0_i64 : i64) outs(%107 : tensor<i64>) -> tensor<i64>
    %109 = linalg.generic {indexing_maps = [#map11, #map12], iterator_types = ["reduction"]} ins(%102 : tensor<256xi1>) outs(%108 : tensor<i64>) {
    ^bb0(%in: i1, %out: i64):
      %115 = arith.extui %in : i1 to i64
      %116 = arith.addi %115, %out : i64
      linalg.yield %116 : i64
    } -> tensor<i64>
    %110 = tensor.empty() : tensor<f32>
    %111 = linalg.generic {indexing_maps = [#map13, #map13], iterator_types = []} ins(%109 : tensor<i64>) outs(%110 : tensor<f32>) {
    ^bb0(%in: i64, %out: f32):
      %115 = arith.sitofp %in : i64 to f32
      linalg.yield %115 : f32
    } -> tensor<f32>
    %112 = linalg.fill ins(%cst_0 : f32) outs(%110 : tensor<f32>) -> tensor<f32>
    %113 = linalg.generic {indexing_maps = [#map11, #map12], iterator_types = ["reduction"]} ins(%106 : tensor<256xf32>) outs(%112 : tensor<f32>) {
    ^bb0(%in: f32, %out: f32):
      %115 = arith.addf %in, %out : f32
      linalg.yield %115 : f32
    } -> tensor<f32>
    %114 = linalg.generic {indexing_maps = [#map13, #map13, #map13], iterator_types = []} ins(%113, %111 : tensor<f32>, tensor<f32>) outs(%110 : tensor<f32>) {
    ^bb0(%in: f32, %in_39: f32, %out: f32):
      %115 = arith.divf %in, %in_39 : f32
      linalg.yield %115 : f32
    } -> tensor<f32>
    return %114 : tensor<f32>
  }
}
