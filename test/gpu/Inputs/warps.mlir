// Each of 8 x 5 threads prints what it learns of its warp, and what its mirror image has left in
// more dynamic shared memory than a kernel gets without asking.
!bytes = memref<?xi8, #gpu.address_space<workgroup>>
!tile = memref<40xi32, #gpu.address_space<workgroup>>
!table = memref<40xvector<9xi32>>

func.func @main() {
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %c8 = arith.constant 8 : index
  %size = arith.constant 60160 : i32
  %table = memref.alloc() : !table
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%x, %y, %z) in (%sx = %c8, %sy = %c5, %sz = %c1) dynamic_shared_memory_size %size {
    %c0 = arith.constant 0 : index
    %one = arith.constant 1 : i32
    %full = arith.constant 32 : i32
    %thread = affine.apply affine_map<(x, y) -> (x + y * 8)>(%x, %y)
    %own = arith.index_cast %thread : index to i32
    %bytes = gpu.dynamic_shared_memory : !bytes
    %length = memref.dim %bytes, %c0 : !bytes
    %start = affine.apply affine_map<(n) -> (n - 160)>(%length)
    %tile = memref.view %bytes[%start][] : !bytes to !tile
    memref.store %own, %tile[%thread] : !tile
    gpu.barrier
    %mirror = affine.apply affine_map<(t) -> (39 - t)>(%thread)
    %mirrored = memref.load %tile[%mirror] : !tile
    %warp = gpu.subgroup_id : index
    %warps = gpu.num_subgroups : index
    %lanes = gpu.subgroup_size : index
    %shape = affine.apply affine_map<(a, b, c) -> (a * 1000 + b * 100 + c)>(%warp, %warps, %lanes)
    %told = arith.index_cast %shape : index to i32
    %given = arith.index_cast %length : index to i32
    %sum = gpu.subgroup_reduce add %own uniform : (i32) -> i32
    %pair = vector.from_elements %own, %mirrored : vector<2xi32>
    %most = gpu.subgroup_reduce maxsi %pair cluster(size = 4, stride = 4) : (vector<2xi32>) -> vector<2xi32>
    %most_own = vector.extract %most[0] : i32 from vector<2xi32>
    %most_mirrored = vector.extract %most[1] : i32 from vector<2xi32>
    %next, %valid = gpu.shuffle down %own, %one, %full : i32
    %has_next = arith.extui %valid : i1 to i32
    %cell = memref.alloca() : memref<40xi32>
    memref.store %own, %cell[%mirror] : memref<40xi32>
    %old = memref.atomic_rmw muli %own, %cell[%mirror] : (i32, memref<40xi32>) -> i32
    %square = memref.load %cell[%mirror] : memref<40xi32>
    %row = vector.from_elements %mirrored, %told, %given, %sum, %most_own, %most_mirrored, %next, %has_next, %square : vector<9xi32>
    memref.store %row, %table[%thread] : !table
    gpu.terminator
  }
  affine.for %i = 0 to 40 {
    %row = affine.load %table[%i] : !table
    vector.print %row : vector<9xi32>
  }
  memref.dealloc %table : !table
  return
}
