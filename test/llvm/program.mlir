// RUN: pyopt %s --verify-roundtrip --run | filecheck %s
// RUN: pyopt %s -O3 --convert-to-llvm | pyopt --emit=obj -o %t.o
// RUN: cc %t.o -lm -o %t && %t | filecheck %s
// RUN: %if mlir %{ pyopt %s | mlir-opt | pyopt --convert-to-llvm | mlir-runner --entry-point-result=i32 | filecheck %s %}

// CHECK: sorted 1 2 3 5
// CHECK-NEXT: pair 7 2.5 second
// CHECK-NEXT: counter 3 then 9, swapped 1
// CHECK-NEXT: lanes 10 3, buffer 42

!pair = !llvm.struct<"pair", packed (i8, f64, ptr)>
#root = #llvm.tbaa_root<id = "root">
#int = #llvm.tbaa_type_desc<id = "int", members = {<#root, 0>}>
#tag = #llvm.tbaa_tag<base_type = #int, access_type = #int, offset = 0>

llvm.func @printf(!llvm.ptr {llvm.noundef}, ...) -> i32
llvm.func @qsort(!llvm.ptr, i64, i64, !llvm.ptr)
llvm.mlir.global private unnamed_addr constant @sorted("sorted %d %d %d %d\0A\00")
llvm.mlir.global internal constant @members("pair %d %g %s\0A\00")
llvm.mlir.global internal constant @atomics("counter %d then %d, swapped %d\0A\00")
llvm.mlir.global internal constant @vectors("lanes %d %d, buffer %d\0A\00")
llvm.mlir.global internal constant @words("first\00second\00")
llvm.mlir.global internal constant @unsorted(dense<[[5, 1], [3, 2]]> : tensor<2x2xi32>) : !llvm.array<2 x array<2 x i32>>
llvm.mlir.global weak @counter(0 : i32) {alignment = 4 : i64} : i32
llvm.mlir.global internal @table() : !llvm.array<2 x !pair> {
  %0 = llvm.mlir.zero : !llvm.array<2 x !pair>
  %seven = llvm.mlir.constant(7 : i8) : i8
  %number = llvm.mlir.constant(2.5 : f64) : f64
  %words = llvm.mlir.addressof @words : !llvm.ptr
  %second = llvm.getelementptr inbounds %words[6] : (!llvm.ptr) -> !llvm.ptr, i8
  %1 = llvm.insertvalue %seven, %0[1, 0] : !llvm.array<2 x !pair>
  %2 = llvm.insertvalue %number, %1[1, 1] : !llvm.array<2 x !pair>
  %3 = llvm.insertvalue %second, %2[1, 2] : !llvm.array<2 x !pair>
  llvm.return %3 : !llvm.array<2 x !pair>
}

llvm.mlir.global_ctors ctors = [@start], priorities = [65535 : i32], data = [#llvm.zero]
llvm.func internal @start() {
  %three = llvm.mlir.constant(3 : i32) : i32
  %counter = llvm.mlir.addressof @counter : !llvm.ptr
  llvm.store %three, %counter atomic release {alignment = 4 : i64} : i32, !llvm.ptr
  llvm.return
}

llvm.func internal @compare(%a: !llvm.ptr, %b: !llvm.ptr) -> i32 {
  %x = llvm.load %a {tbaa = [#tag]} : !llvm.ptr -> i32
  %y = llvm.load volatile %b : !llvm.ptr -> i32
  %order = llvm.intr.scmp(%x, %y) : (i32, i32) -> i32
  llvm.switch %order : i32, ^unlike(%order : i32) [
    0: ^alike
  ]
^unlike(%sign: i32):
  llvm.return %sign : i32
^alike:
  llvm.unreachable
}

llvm.func @main() -> i32 {
  %one = llvm.mlir.constant(1 : index) : i64
  %four = llvm.mlir.constant(4 : i64) : i64
  %bytes = llvm.mul %four, %four overflow<nsw, nuw> : i64
  %numbers = llvm.alloca %one x vector<4xi32> : (i64) -> !llvm.ptr
  %unsorted = llvm.mlir.addressof @unsorted : !llvm.ptr
  "llvm.intr.memcpy"(%numbers, %unsorted, %bytes) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
  %compare = llvm.mlir.addressof @compare : !llvm.ptr
  llvm.call @qsort(%numbers, %four, %four, %compare) : (!llvm.ptr, i64, i64, !llvm.ptr) -> ()
  %row = llvm.load %numbers : !llvm.ptr -> vector<4xi32>
  %n:4 = vector.to_elements %row : vector<4xi32>
  %sorted = llvm.mlir.addressof @sorted : !llvm.ptr
  llvm.call @printf(%sorted, %n#0, %n#1, %n#2, %n#3) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32, i32, i32, i32) -> i32

  %table = llvm.mlir.addressof @table : !llvm.ptr
  %entry = llvm.getelementptr %table[0, %one] : (!llvm.ptr, i64) -> !llvm.ptr, !llvm.array<2 x !pair>
  %pair = llvm.load %entry {alignment = 1 : i64} : !llvm.ptr -> !pair
  %byte = llvm.extractvalue %pair[0] : !pair
  %int = llvm.zext nneg %byte : i8 to i32
  %number = llvm.extractvalue %pair[1] : !pair
  %word = llvm.extractvalue %pair[2] : !pair
  %members = llvm.mlir.addressof @members : !llvm.ptr
  %printf = llvm.mlir.addressof @printf : !llvm.ptr
  llvm.call %printf(%members, %int, %number, %word) vararg(!llvm.func<i32 (ptr, ...)>) : !llvm.ptr, (!llvm.ptr, i32, f64, !llvm.ptr) -> i32

  %counter = llvm.mlir.addressof @counter : !llvm.ptr
  %nine = llvm.mlir.constant(9 : i32) : i32
  %old = llvm.atomicrmw add %counter, %n#1 seq_cst : !llvm.ptr, i32
  %outcome = llvm.cmpxchg %counter, %n#3, %nine acq_rel monotonic : !llvm.ptr, i32
  llvm.fence seq_cst
  %new = llvm.load %counter atomic acquire {alignment = 4 : i64} : !llvm.ptr -> i32
  %has_swapped = llvm.extractvalue %outcome[1] : !llvm.struct<(i32, i1)>
  %swapped = llvm.zext %has_swapped : i1 to i32
  %atomics = llvm.mlir.addressof @atomics : !llvm.ptr
  llvm.call @printf(%atomics, %old, %new, %swapped) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32, i32, i32) -> i32

  %upper = llvm.shufflevector %row, %row [3, 2, 1] : vector<4xi32>
  %sum = "llvm.intr.vector.reduce.add"(%upper) : (vector<3xi32>) -> i32
  %lane = llvm.extractelement %upper[%one : i64] : vector<3xi32>
  %buffer = memref.alloc() : memref<i32>
  memref.store %nine, %buffer[] : memref<i32>
  %address = memref.extract_aligned_pointer_as_index %buffer : memref<i32> -> index
  %bits = arith.index_cast %address : index to i64
  %pointer = llvm.inttoptr %bits : i64 to !llvm.ptr
  %answer = llvm.mlir.constant(42 : i32) : i32
  llvm.store %answer, %pointer : i32, !llvm.ptr
  %stored = memref.load %buffer[] : memref<i32>
  memref.dealloc %buffer : memref<i32>
  %vectors = llvm.mlir.addressof @vectors : !llvm.ptr
  llvm.call @printf(%vectors, %sum, %lane, %stored) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32, i32, i32) -> i32
  %zero = llvm.mlir.zero : i32
  llvm.return %zero : i32
}
