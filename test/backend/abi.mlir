// DEFINE: %{abi} = mlir
// DEFINE: %{check} = rm -rf %t && mkdir %t && \
// DEFINE:   pyopt %s --memref-abi=%{abi} --emit=header -o %t/abi.h && \
// DEFINE:   pyopt %s --memref-abi=%{abi} -O2 --emit=obj -o %t/abi.o && \
// DEFINE:   cc -std=c11 -Wall -Wextra -Werror -I%t %S/Inputs/call-%{abi}.c %t/abi.o -o %t/call && \
// DEFINE:   %t/call | filecheck %s --check-prefixes=CHECK,%{abi}
// RUN: %{check}
// REDEFINE: %{abi} = compact
// RUN: %{check}
// REDEFINE: %{abi} = bare
// RUN: %{check}

// Each caller holds 0, 1, ..., 19 as a 4x5 matrix, and passes rows 3 and 1 of columns 1 and 3.
!view = memref<?x2xf64, strided<[?, ?], offset: ?>>

// CHECK: weighed 16 18 6 8: 16180608
func.func @weigh(%m: !view {llvm.noalias}, %radix: f64) -> f64 attributes {llvm.emit_c_interface} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %rows = memref.dim %m, %c0 : !view
  %total = affine.for %k = 0 to affine_map<()[n] -> (2 * n)>()[%rows] iter_args(%sum = %zero) -> f64 {
    %x = affine.load %m[%k floordiv 2, %k mod 2] : !view
    %next = math.fma %sum, %radix, %x : f64
    affine.yield %next : f64
  }
  return %total : f64
}

// mlir-NEXT: offset 16, base holds 0
// compact-NEXT: offset 0, base holds 16
// bare-NEXT: offset 0, base holds 16
func.func @origin(%m: !view) -> (index, f64) {
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m
      : !view -> memref<f64>, index, index, index, index, index
  %start = memref.reinterpret_cast %m to offset: [0], sizes: [1], strides: [1] : !view to memref<1xf64>
  %x = affine.load %start[0] : memref<1xf64>
  return %offset, %x : index, f64
}

// CHECK-NEXT: copy of 2 rows: 16 18 6 8
func.func @copy(%m: !view) -> memref<?x2xf64> attributes {llvm.emit_c_interface} {
  %c0 = arith.constant 0 : index
  %rows = memref.dim %m, %c0 : !view
  %new = memref.alloc(%rows) {alignment = 128} : memref<?x2xf64>
  memref.copy %m, %new : !view to memref<?x2xf64>
  return %new : memref<?x2xf64>
}

// CHECK-NEXT: received 2 elements: 18 8
func.func private @receive(memref<?xf64, strided<[?], offset: ?>>)

func.func @send_column(%m: !view) {
  %c0 = arith.constant 0 : index
  %rows = memref.dim %m, %c0 : !view
  %column = memref.subview %m[0, 1] [%rows, 1] [1, 1] : !view to memref<?xf64, strided<[?], offset: ?>>
  func.call @receive(%column) : (memref<?xf64, strided<[?], offset: ?>>) -> ()
  return
}

// C packs these results into registers in another way than LLVM.
// CHECK-NEXT: swapped 2.5 1.5 -3
func.func @swap(%a: f32, %b: f32, %tag: i8) -> (f32, f32, i8) {
  return %b, %a, %tag : f32, f32, i8
}
