// RUN: pyopt %s --emit=ptx | filecheck %s --check-prefix=PTX
// RUN: pyopt %s --gpu-target=host --run | filecheck %s
// The device has no library to call for a power of ten.

// PTX: .entry
// CHECK: 1000
func.func @main() {
  %c1 = arith.constant 1 : index
  %three = arith.constant 3.0 : f32
  %cell = memref.alloca() : memref<f32>
  memref.store %three, %cell[] : memref<f32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %x = memref.load %cell[] : memref<f32>
    %y = llvm.intr.exp10(%x) : (f32) -> f32
    memref.store %y, %cell[] : memref<f32>
    gpu.terminator
  }
  %power = memref.load %cell[] : memref<f32>
  vector.print %power : f32
  return
}
