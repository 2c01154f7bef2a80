// RUN: pyopt %s --gpu-kernel-outlining | filecheck %s --check-prefix=IR
// RUN: pyopt %s --gpu-kernel-outlining | pyopt --gpu-target=host --run | filecheck %s

memref.global "private" constant @table : memref<2xi32> = dense<[10, 20]>
memref.global "private" @state : memref<2xi32> = dense<1>

func.func private @lookup() -> i32 {
  %i = gpu.thread_id x
  %table = memref.get_global @table : memref<2xi32>
  %v = memref.load %table[%i] : memref<2xi32>
  return %v : i32
}

// Constants and callees are copied. A global that can change is passed.
// IR: gpu.launch_func @main_kernel::@main_kernel {{.*}} args(%{{.*}} : memref<2xi32>)
// IR: gpu.module @main_kernel
// IR-NEXT: gpu.func @main_kernel(%{{.*}}: memref<2xi32>) kernel attributes {known_block_size = array<i32: 2, 1, 1>
// IR: arith.constant 100
// IR: func.func private @lookup
// IR: memref.global "private" constant @table
// IR-NOT: @state
// CHECK: ( 110, 120 )
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %base = arith.constant 100 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %v = func.call @lookup() : () -> i32
    cf.br ^store(%v : i32)
  ^store(%found: i32):
    %sum = arith.addi %found, %base : i32
    %state = memref.get_global @state : memref<2xi32>
    memref.store %sum, %state[%tx] : memref<2xi32>
    gpu.terminator
  }
  %state = memref.get_global @state : memref<2xi32>
  %both = vector.load %state[%c0] : memref<2xi32>, vector<2xi32>
  vector.print %both : vector<2xi32>
  return
}
