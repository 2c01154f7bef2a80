// Copies and fills on several streams, through a loop, a call and strided views.
!grid = memref<4x5xf64>
!column = memref<4xf64, strided<[5], offset: 2>>

func.func private @fill_after(%after: !gpu.async.token, %column: !column) -> !gpu.async.token {
  %nine = arith.constant 9.0 : f64
  %done = gpu.memset async [%after] %column, %nine : !column, f64
  return %done : !gpu.async.token
}

func.func private @show(%grid: !grid) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %row = vector.load %grid[%c3, %c0] : !grid, vector<5xf64>
  vector.print %row : vector<5xf64>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %half = arith.constant 0.5 : f64
  %two = arith.constant 2.0 : f64
  %host = memref.alloc() : !grid
  %a, %has_a = gpu.alloc async () : !grid
  %b, %has_b = gpu.alloc async () : !grid
  %shared = gpu.alloc host_shared () : !grid
  %empty = gpu.alloc (%c0) : memref<?xf64>
  gpu.memset %empty, %two : memref<?xf64>, f64

  %set_a = gpu.memset async [%has_a] %a, %half : !grid, f64
  %set_b = gpu.memset async [%has_b] %b, %two : !grid, f64
  %first_a = memref.subview %a[0, 0] [4, 2] [1, 1] : !grid to memref<4x2xf64, strided<[5, 1]>>
  %last_b = memref.subview %b[0, 3] [4, 2] [1, 1] : !grid to memref<4x2xf64, strided<[5, 1], offset: 3>>
  %mixed = gpu.memcpy async [%set_a, %set_b] %first_a, %last_b
      : memref<4x2xf64, strided<[5, 1]>>, memref<4x2xf64, strided<[5, 1], offset: 3>>
  %column = memref.subview %a[0, 2] [4, 1] [1, 1] : !grid to !column
  %last = scf.for %i = %c0 to %c3 step %c1 iter_args(%token = %mixed) -> !gpu.async.token {
    %fresh = gpu.wait async
    %joined = gpu.wait async [%fresh, %token]
    %next = func.call @fill_after(%joined, %column) : (!gpu.async.token, !column) -> !gpu.async.token
    scf.yield %next : !gpu.async.token
  }
  gpu.memcpy [%last] %host, %a : !grid, !grid
  call @show(%host) : (!grid) -> ()

  %copied = gpu.memcpy async %shared, %b : !grid, !grid
  %freed_b = gpu.dealloc async [%copied] %b : !grid
  %freed_a = gpu.dealloc async %a : !grid
  gpu.wait [%freed_a, %freed_b]
  call @show(%shared) : (!grid) -> ()
  gpu.dealloc %shared : !grid
  gpu.dealloc %empty : memref<?xf64>
  memref.dealloc %host : !grid
  return
}
