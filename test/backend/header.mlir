// RUN: pyopt %s --emit=header --memref-abi=bare -o %t.h
// RUN: filecheck %s < %t.h
// RUN: pyopt %s --emit=obj --memref-abi=bare -g -o %t.o
// RUN: cc -std=gnu11 -Wall -Werror -include %t.h %S/Inputs/odd-names.c %t.o -o %t && %t
// RUN: cc -x c++ -Wall -Werror -fsyntax-only -include %t.h %S/Inputs/odd-names.c

// CHECK: extern const int16_t table[2][1];
memref.global constant @table : memref<2x1xi16> = dense<[[3], [4]]>

// CHECK: void scale(float *__restrict x, int64_t x_size0, float factor, bool arg0);
func.func @scale(%x: memref<?x4xf32> {llvm.noalias}, %factor: f32, %0: i1) {
  return
}

// CHECK: int64_t class_(int64_t int_, int64_t a_b, int64_t a_b_, int64_t arg_LINE___) __asm__("class");
func.func @class(%int: index, %a.b: index, %a_b: index, %__LINE__: index) -> index {
  return %a_b : index
}

// CHECK: int32_t a_b(void) __asm__("a.b");
func.func @"a.b"() -> i32 {
  %seven = arith.constant 7 : i32
  return %seven : i32
}

// CHECK: /* "wide\052\057\042" is left out: C has no type for i200. */
func.func @"wide*/\""(%x: i200) {
  return
}

// CHECK-NOT: hidden
func.func private @hidden() {
  return
}
