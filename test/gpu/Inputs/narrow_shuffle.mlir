// A whole warp meets a shuffle of 8 lanes. Then it reverses the results, and scales them by a view
// of a table that the host reads too.
!shared = memref<32xi32, #gpu.address_space<workgroup>>
!middle = memref<2xi32, strided<[1], offset: 1>>
memref.global "private" constant @table : memref<4xi32> = dense<[10, 20, 30, 40]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c31 = arith.constant 31 : index
  %c32 = arith.constant 32 : index
  %one = arith.constant 1 : i32
  %missing = arith.constant -1 : i32
  %width = arith.constant 8 : i32
  %out = gpu.alloc host_shared () : memref<32xi32>
  %table = memref.get_global @table : memref<4xi32>
  %middle = memref.subview %table[1] [2] [1] : memref<4xi32> to !middle
  %factors = vector.load %middle[%c0] : !middle, vector<2xi32>
  vector.print %factors : vector<2xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1)
             workgroup(%shared : !shared) {
    %lane = arith.index_cast %tx : index to i32
    %other, %valid = gpu.shuffle up %lane, %one, %width : i32
    %marked = arith.select %valid, %other, %missing : i32
    memref.store %marked, %shared[%tx] : !shared
    gpu.barrier
    %opposite = arith.subi %c31, %tx : index
    %reversed = memref.load %shared[%opposite] : !shared
    %own_table = memref.get_global @table : memref<4xi32>
    %own_middle = memref.subview %own_table[1] [2] [1] : memref<4xi32> to !middle
    %parity = arith.andi %tx, %c1 : index
    %factor = memref.load %own_middle[%parity] : !middle
    %scaled = arith.muli %reversed, %factor : i32
    memref.store %scaled, %out[%tx] : memref<32xi32>
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<32xi32>, vector<32xi32>
  vector.print %all : vector<32xi32>
  gpu.dealloc %out : memref<32xi32>
  return
}
