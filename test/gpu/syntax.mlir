// Every form of every gpu op is read and printed as mlir-opt does.
// REQUIRES: mlir
// RUN: pyopt --allow-unregistered-dialect %s > %t.ours
// RUN: mlir-opt --allow-unregistered-dialect %s | diff - %t.ours
// RUN: pyopt --allow-unregistered-dialect %s --mlir-print-op-generic | mlir-opt --allow-unregistered-dialect | diff - %t.ours

#map = affine_map<(d0)[s0] -> (d0 + s0)>
module attributes {gpu.container_module} {
  gpu.module @m attributes {a} {
    gpu.func @k(%arg0: f32 {x.y}, %arg1: memref<4xf32>) workgroup(%arg2 : memref<4xf32, #gpu.address_space<workgroup>> {a.b}) private(%arg3 : memref<4xf32, 5>, %arg4 : memref<4xf32, 5>) kernel attributes {known_block_size = array<i32: 1, 2, 3>} {
      %thread_id_x = gpu.thread_id  x upper_bound 4 {extra}
      %block_id_y = gpu.block_id  y
      %block_dim_y = gpu.block_dim  y
      %grid_dim_y = gpu.grid_dim  y
      %global_id_y = gpu.global_id  y
      %0 = gpu.lane_id upper_bound 3
      %c1_i32 = arith.constant 1 : i32
      %1 = gpu.all_reduce  add %arg0 uniform {
      } : (f32) -> f32
      %2 = gpu.all_reduce  %arg0 {
      ^bb0(%arg5: f32, %arg6: f32):
        gpu.yield %arg5 : f32
      } {extra} : (f32) -> f32
      %shuffleResult, %valid = gpu.shuffle  xor %arg0, %c1_i32, %c1_i32 {extra} : f32
      gpu.printf "a\0A" {extra}
      gpu.printf "a%f", %arg0, %c1_i32 : f32, i32
      gpu.barrier {extra}
      %lanes = gpu.subgroup_size : index
      %warp = gpu.subgroup_id upper_bound 4 {extra} : index
      %warps = gpu.num_subgroups : index
      %bytes = gpu.dynamic_shared_memory {extra} : memref<?xi8, #gpu.address_space<workgroup>>
      %sum = gpu.subgroup_reduce  add %arg0 : (f32) -> f32
      %pairs = gpu.subgroup_reduce  xor %c1_i32 cluster(size = 2) : (i32) -> i32
      %most = gpu.subgroup_reduce  maxnumf %arg0 uniform cluster(size = 4, stride = 2) {extra} : (f32) -> f32
      gpu.return
    }
    gpu.func @d() -> f32 {
      %cst = arith.constant 1.000000e+00 : f32
      gpu.return %cst : f32
    }
  }
  func.func @f(%arg0: index, %arg1: f32, %arg2: memref<4xf32>, %arg3: i32, %arg4: memref<*xf32>) {
    %0 = gpu.wait async
    %1 = gpu.wait async [%0] {extra}
    gpu.wait
    gpu.wait [%0]
    %memref, %asyncToken = gpu.alloc async [%0] (%arg0) : memref<?xf32>
    %memref_0 = gpu.alloc  host_shared () {extra} : memref<4xf32>
    %memref_1 = gpu.alloc  ()[%arg0] : memref<4xf32, #map>
    %2 = gpu.dealloc async [%asyncToken] %memref : memref<?xf32>
    gpu.dealloc  %memref_0 : memref<4xf32>
    gpu.memcpy  %arg2, %memref_0 : memref<4xf32>, memref<4xf32> {extra}
    %3 = gpu.memset async %arg2, %arg1 : memref<4xf32>, f32 {extra}
    gpu.host_register %arg4 {extra} : memref<*xf32>
    gpu.launch_func  @m::@k blocks in (%arg0, %arg0, %arg0) threads in (%arg0, %arg0, %arg0)  args(%arg1 : f32, %arg2 : memref<4xf32>)
    %4 = gpu.launch_func async [%0] @m::@k clusters in (%arg3, %arg3, %arg3) blocks in (%arg3, %arg3, %arg3) threads in (%arg3, %arg3, %arg3) : i32 dynamic_shared_memory_size %arg3 args(%arg1 : f32, %arg2 : memref<4xf32>) {extra}
    gpu.launch_func <%arg3 : i32> @m::@k blocks in (%arg0, %arg0, %arg0) threads in (%arg0, %arg0, %arg0)  args(%arg1 : f32, %arg2 : memref<4xf32>)
    %5 = gpu.launch async [%0] clusters(%arg17, %arg18, %arg19) in (%arg20 = %arg0, %arg21 = %arg0, %arg22 = %arg0) blocks(%arg5, %arg6, %arg7) in (%arg11 = %arg0, %arg12 = %arg0, %arg13 = %arg0) threads(%arg8, %arg9, %arg10) in (%arg14 = %arg0, %arg15 = %arg0, %arg16 = %arg0) dynamic_shared_memory_size %arg3 module(@a) function(@b) workgroup(%arg23 : memref<4xf32, 3>) private(%arg24 : memref<4xf32, 5>) {
      "test.use"(%arg17, %arg20, %arg5, %arg11, %arg8, %arg14) : (index, index, index, index, index, index) -> ()
      gpu.terminator
    } {extra}
    gpu.launch blocks(%arg5, %arg6, %arg7) in (%arg11 = %arg0, %arg12 = %arg0, %arg13 = %arg0) threads(%arg8, %arg9, %arg10) in (%arg14 = %arg0, %arg15 = %arg0, %arg16 = %arg0) {
      gpu.terminator
    }
    "test.mappings"() {a = [#gpu.thread<x>, #gpu.block<linear_dim_9>, #gpu.warp<y>, #gpu.warpgroup<x>, #gpu.lane<linear_dim_0>, #gpu.memory_space<workgroup>, #gpu.mask<51>]} : () -> ()
    return
  }
}

