// Kernels whose threads work together. Each writes one row of 140 results, for 2 blocks of 70.
!row = memref<140xi64>
!shared = memref<70xi64, #gpu.address_space<workgroup>>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    func.func @thread() -> index {
      %x = gpu.thread_id x
      %y = gpu.thread_id y
      %number = affine.apply affine_map<(x, y) -> (x + y * 10)>(%x, %y)
      return %number : index
    }
    func.func @put(%out: !row, %value: i64) {
      %block = gpu.block_id z
      %thread = func.call @thread() : () -> index
      %at = affine.apply affine_map<(b, t) -> (b * 70 + t)>(%block, %thread)
      memref.store %value, %out[%at] : !row
      return
    }
    func.func @own() -> i64 {
      %block = gpu.block_id z
      %thread = func.call @thread() : () -> index
      %seed = affine.apply affine_map<(b, t) -> ((b * 70 + t) * 37 mod 101)>(%block, %thread)
      %value = arith.index_cast %seed : index to i64
      return %value : i64
    }
    // The value of the next thread, with barriers in a function that returns from two places.
    func.func @rotate(%shared: !shared, %value: i64, %skip: i1) -> i64 {
      cf.cond_br %skip, ^same, ^exchange
    ^same:
      return %value : i64
    ^exchange:
      %thread = func.call @thread() : () -> index
      %next = affine.apply affine_map<(t) -> ((t + 1) mod 70)>(%thread)
      memref.store %value, %shared[%thread] : !shared
      gpu.barrier
      %other = memref.load %shared[%next] : !shared
      gpu.barrier
      return %other : i64
    }

    // Rotates in a while loop, in a branch and in an affine loop; private memory sums the steps.
    gpu.func @rotations(%out: !row) workgroup(%shared : !shared)
        private(%sum : memref<i64, #gpu.address_space<private>>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %block = gpu.block_id z
      %trips = arith.addi %block, %c2 : index
      %first = func.call @own() : () -> i64
      memref.store %first, %sum[] : memref<i64, #gpu.address_space<private>>
      %end:2 = scf.while (%trip = %c0, %value = %first) : (index, i64) -> (index, i64) {
        %more = arith.cmpi sle, %trip, %trips : index
        scf.condition(%more) %trip, %value : index, i64
      } do {
      ^bb0(%trip: index, %value: i64):
        %skip = arith.cmpi eq, %trip, %c1 : index
        %moved = func.call @rotate(%shared, %value, %skip) : (!shared, i64, i1) -> i64
        %old = memref.load %sum[] : memref<i64, #gpu.address_space<private>>
        %new = arith.addi %old, %moved : i64
        memref.store %new, %sum[] : memref<i64, #gpu.address_space<private>>
        %following = arith.addi %trip, %c1 : index
        scf.yield %following, %moved : index, i64
      }
      %total = memref.load %sum[] : memref<i64, #gpu.address_space<private>>
      %is_second = arith.cmpi eq, %block, %c1 : index
      %result = scf.if %is_second -> i64 {
        %false = arith.constant false
        %twice = affine.for %i = 0 to 2 iter_args(%value = %total) -> i64 {
          %moved = func.call @rotate(%shared, %value, %false) : (!shared, i64, i1) -> i64
          affine.yield %moved : i64
        }
        scf.yield %twice : i64
      } else {
        scf.yield %total : i64
      }
      func.call @put(%out, %result) : (!row, i64) -> ()
      gpu.return
    }

    // The first 8 lanes of each full warp swap with a neighbor, and then all its lanes shift.
    gpu.func @shuffles(%out: !row) kernel {
      %c8 = arith.constant 8 : index
      %c64 = arith.constant 64 : index
      %one = arith.constant 1 : i32
      %three = arith.constant 3 : i32
      %eight = arith.constant 8 : i32
      %all = arith.constant 32 : i32
      %missing = arith.constant -1 : i64
      %own = func.call @own() : () -> i64
      %thread = func.call @thread() : () -> index
      %is_full = arith.cmpi ult, %thread, %c64 : index
      %result = scf.if %is_full -> i64 {
        %lane = gpu.lane_id
        %is_early = arith.cmpi ult, %lane, %c8 : index
        %swapped = scf.if %is_early -> i64 {
          %other, %_ = gpu.shuffle xor %own, %one, %eight : i64
          scf.yield %other : i64
        } else {
          scf.yield %own : i64
        }
        %up, %has_up = gpu.shuffle up %swapped, %three, %all : i64
        %marked = arith.select %has_up, %up, %missing : i64
        %down, %has_down = gpu.shuffle down %marked, %one, %all : i64
        %picked, %has_picked = gpu.shuffle idx %own, %three, %all : i64
        %both = arith.addi %down, %picked : i64
        scf.yield %both : i64
      } else {
        scf.yield %own : i64
      }
      func.call @put(%out, %result) : (!row, i64) -> ()
      gpu.return
    }

    // Twice: add the block's sum and subtract its maximum. Then add a maximum of halves.
    gpu.func @reductions(%out: !row) kernel {
      %own = func.call @own() : () -> i64
      %last = affine.for %i = 0 to 2 iter_args(%value = %own) -> i64 {
        %sum = gpu.all_reduce add %value uniform {} : (i64) -> i64
        %top = gpu.all_reduce %value {
        ^bb0(%a: i64, %b: i64):
          %is_less = arith.cmpi slt, %a, %b : i64
          cf.cond_br %is_less, ^second, ^first
        ^first:
          gpu.yield %a : i64
        ^second:
          gpu.yield %b : i64
        } : (i64) -> i64
        %more = arith.addi %value, %sum : i64
        %next = arith.subi %more, %top : i64
        affine.yield %next : i64
      }
      %real = arith.sitofp %own : i64 to f16
      %greatest = gpu.all_reduce maximumf %real {} : (f16) -> f16
      %whole = arith.fptosi %greatest : f16 to i64
      %result = arith.addi %last, %whole : i64
      func.call @put(%out, %result) : (!row, i64) -> ()
      gpu.return
    }

    // Counts the values by their remainder. Odd threads leave before the barrier.
    gpu.func @histogram(%out: !row) kernel {
      %one = arith.constant 1 : i64
      %c16 = arith.constant 16 : index
      %own = func.call @own() : () -> i64
      %position = arith.index_cast %own : i64 to index
      %bin = arith.remui %position, %c16 : index
      %old = memref.atomic_rmw addi %one, %out[%bin] : (i64, !row) -> i64
      %x = gpu.global_id x
      %is_odd = arith.index_cast %x : index to i1
      cf.cond_br %is_odd, ^done, ^even
    ^even:
      gpu.barrier
      %before = memref.generic_atomic_rmw %out[%c16] : !row {
      ^bb0(%count: i64):
        %more = arith.addi %count, %own : i64
        memref.atomic_yield %more : i64
      }
      cf.br ^done
    ^done:
      gpu.return
    }
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c7 = arith.constant 7 : index
    %c10 = arith.constant 10 : index
    %zero = arith.constant 0 : i64
    %out = gpu.alloc () : !row
    gpu.launch_func @kernels::@rotations blocks in (%c1, %c1, %c2) threads in (%c10, %c7, %c1) args(%out : !row)
    call @show(%out) : (!row) -> ()
    gpu.launch_func @kernels::@shuffles blocks in (%c1, %c1, %c2) threads in (%c10, %c7, %c1) args(%out : !row)
    call @show(%out) : (!row) -> ()
    gpu.launch_func @kernels::@reductions blocks in (%c1, %c1, %c2) threads in (%c10, %c7, %c1) args(%out : !row)
    call @show(%out) : (!row) -> ()
    gpu.memset %out, %zero : !row, i64
    gpu.launch_func @kernels::@histogram blocks in (%c1, %c1, %c2) threads in (%c10, %c7, %c1) args(%out : !row)
    call @show(%out) : (!row) -> ()
    gpu.dealloc %out : !row
    return
  }

  func.func private @show(%out: !row) {
    %copy = memref.alloca() : !row
    gpu.memcpy %copy, %out : !row, !row
    affine.for %i = 0 to 140 {
      %value = affine.load %copy[%i] : !row
      vector.print %value : i64
    }
    return
  }
}
