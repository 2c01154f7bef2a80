// RUN: pyopt %s --gpu-target=host --threads=2 --run | filecheck %s
// RUN: pyopt %s --emit=ptx | filecheck %s --check-prefix=PTX

// Launches that run at once do not see each other's workgroup memory.
// CHECK: wrong: 0
// PTX: .shared .align 16 .b8 {{.*}}[320];
// PTX-NOT: .shared .align
// PTX: st.shared
// PTX: bar.sync
// PTX: ld.shared
!shared = memref<40xindex, #gpu.address_space<workgroup>>
memref.global "private" @shared : !shared = uninitialized

func.func private @read(%at: index) -> index {
  %shared = memref.get_global @shared : !shared
  %value = memref.load %shared[%at] : !shared
  return %value : index
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c39 = arith.constant 39 : index
  %c40 = arith.constant 40 : index
  %launches = arith.constant 40000 : index
  %none = arith.constant 0 : i32
  %wrong = gpu.alloc host_shared () : memref<i32>
  memref.store %none, %wrong[] : memref<i32>
  scf.parallel (%launch) = (%c0) to (%launches) step (%c1) {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c40, %sy = %c1, %sz = %c1) {
      %shared = memref.get_global @shared : !shared
      memref.store %launch, %shared[%tx] : !shared
      gpu.barrier
      %opposite = arith.subi %c39, %tx : index
      %found = func.call @read(%opposite) : (index) -> index
      %differs = arith.cmpi ne, %found, %launch : index
      scf.if %differs {
        %one = arith.constant 1 : i32
        %before = memref.atomic_rmw addi %one, %wrong[] : (i32, memref<i32>) -> i32
      }
      gpu.terminator
    }
  }
  %count = memref.load %wrong[] : memref<i32>
  vector.print str "wrong: "
  vector.print %count : i32
  gpu.dealloc %wrong : memref<i32>
  return
}
