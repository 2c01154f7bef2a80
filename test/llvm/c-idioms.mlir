// What clang writes for `double a[4] = {0}` and for a product of complex numbers.
// RUN: pyopt %s --run | filecheck %s

llvm.func @__muldc3(f64, f64, f64, f64) -> !llvm.struct<(f64, f64)>

// a[0] = a[1] = x; memset(&a[1], 0, 16); return x * (a[0] + a[1] + a[2]);
llvm.func @square(%x: f64) -> f64 {
  %one = llvm.mlir.constant(1 : i32) : i32
  %byte = llvm.mlir.constant(0 : i8) : i8
  %length = llvm.mlir.constant(16 : i64) : i64
  %a0 = llvm.alloca %one x !llvm.array<3 x f64> : (i32) -> !llvm.ptr
  %a1 = llvm.getelementptr %a0[1] : (!llvm.ptr) -> !llvm.ptr, f64
  %a2 = llvm.getelementptr %a0[2] : (!llvm.ptr) -> !llvm.ptr, f64
  llvm.store %x, %a0 : f64, !llvm.ptr
  llvm.store %x, %a1 : f64, !llvm.ptr
  "llvm.intr.memset"(%a1, %byte, %length) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
  %0 = llvm.load %a0 : !llvm.ptr -> f64
  %1 = llvm.load %a1 : !llvm.ptr -> f64
  %2 = llvm.load %a2 : !llvm.ptr -> f64
  %two = llvm.fadd %0, %1 : f64
  %all = llvm.fadd %two, %2 : f64
  %y = llvm.fmul %x, %all : f64
  llvm.return %y : f64
}

func.func @main() {
  %one = arith.constant 1.0 : f64
  %x = arith.constant 3.0 : f64
  %slope = enzyme.autodiff @square(%x, %one) {
    activity = [#enzyme<activity enzyme_active>], ret_activity = [#enzyme<activity enzyme_activenoneed>]
  } : (f64, f64) -> f64
  // CHECK: {{^}}6{{$}}
  vector.print %slope : f64
  %product = llvm.call @__muldc3(%x, %one, %x, %one) : (f64, f64, f64, f64) -> !llvm.struct<(f64, f64)>
  %real = llvm.extractvalue %product[0] : !llvm.struct<(f64, f64)>
  // CHECK-NEXT: {{^}}8{{$}}
  vector.print %real : f64
  return
}
