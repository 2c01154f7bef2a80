// Launches with arguments of each kind: twice with threads, and once without.
func.func @run(%blocks: index, %flag: i1, %small: i16, %real: f32) attributes {no_inline} {
  %c1 = arith.constant 1 : index
  %bytes = arith.constant 128 : i32
  %whole = gpu.alloc () : memref<8xf32>
  %part = memref.subview %whole[3] [2] [2] : memref<8xf32> to memref<2xf32, strided<[2], offset: 3>>
  %host = memref.alloc() : memref<2x3xf32>
  %any = memref.cast %host : memref<2x3xf32> to memref<*xf32>
  gpu.host_register %any : memref<*xf32>
  %done = gpu.launch async blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %blocks, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) dynamic_shared_memory_size %bytes {
    gpu.printf "block %lld: %d %d %.1f\n", %by, %flag, %small, %real : index, i1, i16, f32
    memref.store %real, %part[%by] : memref<2xf32, strided<[2], offset: 3>>
    gpu.terminator
  }
  gpu.wait [%done]
  gpu.host_unregister %any : memref<*xf32>
  gpu.dealloc %whole : memref<8xf32>
  memref.dealloc %host : memref<2x3xf32>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %small = arith.constant -2 : i16
  %real = arith.constant 1.5 : f32
  call @run(%c1, %true, %small, %real) : (index, i1, i16, f32) -> ()
  call @run(%c0, %true, %small, %real) : (index, i1, i16, f32) -> ()
  call @run(%c1, %true, %small, %real) : (index, i1, i16, f32) -> ()
  return
}
