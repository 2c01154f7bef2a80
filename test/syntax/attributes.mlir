// Builtin types and attributes read back as they were printed, and print as in mlir-opt.
// RUN: pyopt %s --allow-unregistered-dialect -o %t
// RUN: filecheck %s < %t
// RUN: pyopt %t --allow-unregistered-dialect | diff %t -
// RUN: %if mlir %{ mlir-opt %s --allow-unregistered-dialect | diff %t - %}

#rows = affine_map<(i, j)[n] -> (j + i * n, (i * 6 + 4) floordiv 2, i - (i floordiv 8) * 8)>
!grid = memref<4 x ? x f32, strided<[?, 1], offset: 3>, 2>

// CHECK: #map = affine_map<(d0, d1)[s0] -> (d1 + d0 * s0, d0 * 3 + 2, d0 mod 8)>
// CHECK: #set = affine_set<(d0)[s0] : (-d0 + s0 >= 0, d0 mod 2 == 0)>
// CHECK: {map = #map, set = #set}
"x.affine"() {map = #rows, set = affine_set<(i)[n] : (i <= n, i mod 2 == 0)>} : () -> ()

// CHECK: {a = -1 : i8, b = 255 : ui8, c = true, d = 16 : index, e = -170141183460469231731687303715884105728 : i128}
"x.integers"() {a = 255 : i8, b = 255 : ui8, c = 1 : i1, d = 0x10 : index,
                e = 0x80000000000000000000000000000000 : i128} : () -> ()

// CHECK: [1.000000e-01, 0.30000000000000004, 1.000000e-01 : f32, 3.14159274 : f32, -0.000000e+00,
// CHECK-SAME: 0x7FC00001 : f32, 0x4B800001 : f32, 4.940660e-324, 6.550400e+04 : f16, 4.480000e+02 : f8E4M3FN]
"x.floats"() {a = [0.1, 0.30000000000000004, 0.1 : f32, 3.14159265 : f32, -0.0, 0x7FC00001 : f32,
                   16777218.0 : f32, 4.9e-324, 65504.0 : f16, 448.0 : f8E4M3FN]} : () -> ()

// CHECK: {a = "tab\09\22\\\C3\A9\FF", "not bare", s = @outer::@"in ner"}
"x.strings"() {a = "tab\t\"\\é\FF", "not bare" = unit, s = @outer::@"in ner"} : () -> ()

// CHECK: hex = dense<[1, 513]> : tensor<2xi16>
// CHECK-SAME: huge = dense<1.500000e+00> : tensor<1000000x1000000xf64>
// CHECK-SAME: none = dense<> : tensor<0x3xf32>
// CHECK-SAME: same = dense<7> : vector<2x2xi32>
// CHECK-SAME: sparse = sparse<{{\[\[}}0, 1], [2, 0]], [1, 2]> : tensor<3x2xi8>
"x.elements"() {hex = dense<"0x01000102"> : tensor<2xi16>, none = dense<> : tensor<0x3xf32>,
                huge = dense<1.5> : tensor<1000000x1000000xf64>,
                same = dense<[[7, 7], [7, 7]]> : vector<2x2xi32>,
                sparse = sparse<[[0, 1], [2, 0]], [1, 2]> : tensor<3x2xi8>} : () -> ()

// CHECK: (memref<4x?xf32, strided<[?, 1], offset: 3>, 2>, memref<2xf32>, vector<2x[4]xi1>, tensor<0x4xf32, "e">,
// CHECK-SAME: tuple<i1, tuple<>>, (i32) -> (() -> ()), !x.t<a, [b]>)
%t:7 = "x.types"() : () -> (!grid, memref<2xf32, affine_map<(i) -> (i)>, 0>, vector<2x[4]xi1>,
    tensor<0x4xf32, "e">, tuple<i1, tuple<>>, (i32) -> (() -> ()), !x.t<a, [b]>)

// CHECK: dense_resource<weights> : tensor<2xi32>
// CHECK: weights: "0x040000000100000002000000"
"x.resource"() {a = dense_resource<weights> : tensor<2xi32>} : () -> ()

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000100000002000000"
    }
  }
#-}
