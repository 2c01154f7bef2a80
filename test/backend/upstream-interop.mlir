// REQUIRES: mlir
// Each side is compiled once by upstream's pipeline and once by pyopt, and runs with the other.
// DEFINE: %{lower} = mlir-opt --expand-strided-metadata --lower-affine --convert-vector-to-scf --convert-scf-to-cf \
// DEFINE:   --convert-to-llvm --reconcile-unrealized-casts
// DEFINE: %{run} = mlir-runner --entry-point-result=void \
// DEFINE:   --shared-libs=%mlir_lib/libmlir_c_runner_utils.so.22.1
// RUN: pyopt %S/Inputs/library.mlir -O2 --emit=shared -o %t.ours.so
// RUN: %{lower} %s | %{run},%t.ours.so | filecheck %s

// RUN: %{lower} %S/Inputs/library.mlir | %{run} -e nothing --dump-object-file --object-filename=%t.o
// RUN: cc -shared %t.o -o %t.theirs.so
// RUN: pyopt %s --run --shared-libs=%t.theirs.so | filecheck %s

!view = memref<?xf32, strided<[?], offset: ?>>
func.func private @rest(!view) -> (!view, f32, f32)
func.func private @erase_rank(!view) -> memref<*xf32>
func.func private @last(!view, i1) -> f32 attributes {llvm.emit_c_interface}
func.func private @twice(vector<2x2xf32>) -> vector<2x2xf32>
func.func private @swap_rows(vector<2x4xf32>) -> vector<2x4xf32> attributes {llvm.emit_c_interface}
func.func private @negated(i24, i7, i1) -> (i24, i7, i1)
func.func private @pair(f32, i40) -> (i40, f32) attributes {llvm.emit_c_interface}

memref.global "private" @numbers : memref<8xf32> = dense<[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %true = arith.constant true
  %numbers = memref.get_global @numbers : memref<8xf32>
  %odd = memref.subview %numbers[1] [4] [2] : memref<8xf32> to memref<4xf32, strided<[2], offset: 1>>
  %view = memref.cast %odd : memref<4xf32, strided<[2], offset: 1>> to !view
  %rest, %first, %second = func.call @rest(%view) : (!view) -> (!view, f32, f32)
  %unranked = func.call @erase_rank(%rest) : (!view) -> memref<*xf32>
  %ranked = memref.cast %unranked : memref<*xf32> to !view
  %head = memref.load %ranked[%c0] : !view
  %last = func.call @last(%ranked, %true) : (!view, i1) -> f32
  %all = vector.from_elements %first, %second, %head, %last : vector<4xf32>
  // CHECK: ( 1, 3, 3, -7 )
  vector.print %all : vector<4xf32>
  %square = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : vector<2x2xf32>
  %doubled = func.call @twice(%square) : (vector<2x2xf32>) -> vector<2x2xf32>
  // CHECK-NEXT: 8
  %corner = vector.extract %doubled[1, 1] : f32 from vector<2x2xf32>
  vector.print %corner : f32
  %rows = arith.constant dense<[[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]> : vector<2x4xf32>
  %swapped = func.call @swap_rows(%rows) : (vector<2x4xf32>) -> vector<2x4xf32>
  %lower = vector.extract %swapped[1] : vector<4xf32> from vector<2x4xf32>
  // CHECK-NEXT: ( 1, 2, 3, 4 )
  vector.print %lower : vector<4xf32>
  %a = arith.constant 25 : i24
  %b = arith.constant -3 : i7
  %n:3 = func.call @negated(%a, %b, %true) : (i24, i7, i1) -> (i24, i7, i1)
  // CHECK-NEXT: -25
  vector.print %n#0 : i24
  // CHECK-NEXT: {{^}}3
  vector.print %n#1 : i7
  // CHECK-NEXT: {{^}}0
  vector.print %n#2 : i1
  %wide = arith.constant -77 : i40
  %p:2 = func.call @pair(%corner, %wide) : (f32, i40) -> (i40, f32)
  // CHECK-NEXT: -77
  vector.print %p#0 : i40
  // CHECK-NEXT: 8
  vector.print %p#1 : f32
  return
}
