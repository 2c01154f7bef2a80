// REQUIRES: mlir
// The built-in support functions print what those of mlir-runner's libraries print.
// RUN: pyopt %s --run | sed 's/0x[0-9a-f]*//' > %t.ours
// RUN: pyopt %s --run --shared-libs=%mlir_lib/libmlir_runner_utils.so.22.1,%mlir_lib/libmlir_c_runner_utils.so.22.1 \
// RUN:   | sed 's/0x[0-9a-f]*//' > %t.theirs
// RUN: diff %t.ours %t.theirs
// RUN: filecheck %s < %t.ours

func.func private @printMemrefF64(memref<*xf64>)
func.func private @printMemrefI64(memref<*xi64>) attributes {llvm.emit_c_interface}
func.func private @printMemrefBF16(memref<*xbf16>) attributes {llvm.emit_c_interface}
func.func private @printMemrefShapeF64(memref<*xf64>) attributes {llvm.emit_c_interface}
func.func private @printMemref1dF64(memref<?xf64>) attributes {llvm.emit_c_interface}
func.func private @printF32(f32)
func.func private @printI64(i64)
func.func private @printComma()
func.func private @printNewline()
func.func private @rtclock() -> f64

memref.global "private" @cube : memref<2x2x2xf64> = dense<[[[1.5, 2.0], [3.0e9, -4.0]], [[5.0, 6.0], [7.0, 0.1]]]>
memref.global "private" @scalar : memref<i64> = dense<-3>
memref.global "private" @halves : memref<3x1xbf16> = dense<[[1.5], [2.0], [-0.25]]>

func.func @main() -> f32 {
  %start = func.call @rtclock() : () -> f64
  %cube = memref.get_global @cube : memref<2x2x2xf64>
  %any_cube = memref.cast %cube : memref<2x2x2xf64> to memref<*xf64>
  func.call @printMemrefF64(%any_cube) : (memref<*xf64>) -> ()
  func.call @printMemrefShapeF64(%any_cube) : (memref<*xf64>) -> ()
  %flat = memref.collapse_shape %cube [[0, 1, 2]] : memref<2x2x2xf64> into memref<8xf64>
  %row = memref.cast %flat : memref<8xf64> to memref<?xf64>
  func.call @printMemref1dF64(%row) : (memref<?xf64>) -> ()
  %scalar = memref.get_global @scalar : memref<i64>
  %any_scalar = memref.cast %scalar : memref<i64> to memref<*xi64>
  func.call @printMemrefI64(%any_scalar) : (memref<*xi64>) -> ()
  %halves = memref.get_global @halves : memref<3x1xbf16>
  %any_halves = memref.cast %halves : memref<3x1xbf16> to memref<*xbf16>
  func.call @printMemrefBF16(%any_halves) : (memref<*xbf16>) -> ()
  %end = func.call @rtclock() : () -> f64
  %is_ordered = arith.cmpf ole, %start, %end : f64
  %one = arith.extui %is_ordered : i1 to i64
  %tenth = arith.constant 0.1 : f32
  // CHECK: 0.1, 1
  func.call @printF32(%tenth) : (f32) -> ()
  func.call @printComma() : () -> ()
  func.call @printI64(%one) : (i64) -> ()
  func.call @printNewline() : () -> ()
  // CHECK-NEXT: 1.000000e-01
  return %tenth : f32
}
