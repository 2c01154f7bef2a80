// Each function gives a weighted sum of what its kernels make of 80 numbers and a factor.
!all = memref<80xf64>
!tile = memref<5x8xf64, #gpu.address_space<workgroup>>
!own = memref<2xf64, #gpu.address_space<private>>

module attributes {gpu.container_module} {
gpu.module @kernels {
  func.func @damp(%v: f64) -> f64 {
    %s = math.sin %v : f64
    return %s : f64
  }

  // In place, and with a branch out of the kernel.
  gpu.func @step(%x: !all, %factor: f64) kernel {
    %i = gpu.global_id x
    %c77 = arith.constant 77 : index
    %is_inside = arith.cmpi ult, %i, %c77 : index
    cf.cond_br %is_inside, ^work, ^done
  ^work:
    %v = memref.load %x[%i] : !all
    %scaled = arith.mulf %v, %factor : f64
    %new = func.call @damp(%scaled) : (f64) -> f64
    memref.store %new, %x[%i] : !all
    gpu.return
  ^done:
    gpu.return
  }
}

func.func private @weigh(%y: !all) -> f64 {
  %host = memref.alloc() : !all
  gpu.memcpy %host, %y : !all, !all
  gpu.dealloc %y : !all
  %zero = arith.constant 0.0 : f64
  %total = affine.for %i = 0 to 80 iter_args(%sum = %zero) -> f64 {
    %n = arith.index_cast %i : index to i32
    %weight = arith.sitofp %n : i32 to f64
    %v = affine.load %host[%i] : !all
    %more = math.fma %weight, %v, %sum : f64
    affine.yield %more : f64
  }
  memref.dealloc %host : !all
  return %total : f64
}

func.func @steps(%given: !all, %factor: f64) -> f64 {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c40 = arith.constant 40 : index
  %start = gpu.wait async
  %x, %made = gpu.alloc async [%start] () : !all
  %copied = gpu.memcpy async [%made] %x, %given : !all, !all
  %end = affine.for %n = 0 to 3 iter_args(%t = %copied) -> !gpu.async.token {
    %next = gpu.launch_func async [%t] @kernels::@step blocks in (%c2, %c1, %c1)
        threads in (%c40, %c1, %c1) args(%x : !all, %factor : f64)
    affine.yield %next : !gpu.async.token
  }
  gpu.wait [%end]
  %r = call @weigh(%x) : (!all) -> f64
  return %r : f64
}

// Threads multiply by their neighbours in workgroup memory, three times.
func.func @neighbours(%given: !all, %factor: f64) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c5 = arith.constant 5 : index
  %c8 = arith.constant 8 : index
  %x = gpu.alloc () : !all
  %y = gpu.alloc () : !all
  gpu.memcpy %x, %given : !all, !all
  gpu.memset %y, %factor : !all, f64
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
      threads(%column, %row, %tz) in (%sx = %c8, %sy = %c5, %sz = %c1)
      workgroup(%tile : !tile) private(%own : !own) {
    %i = affine.apply affine_map<()[b, r, c] -> (b * 40 + r * 8 + c)>()[%b, %row, %column]
    %next = affine.apply affine_map<()[c] -> ((c + 1) mod 8)>()[%column]
    %v = memref.load %x[%i] : !all
    memref.store %v, %own[%c1] : !own
    scf.for %n = %c0 to %c3 step %c1 {
      %mine = memref.load %own[%c1] : !own
      memref.store %mine, %tile[%row, %column] : !tile
      gpu.barrier
      %other = memref.load %tile[%row, %next] : !tile
      %first = memref.load %tile[%c0, %c0] : !tile
      %new = math.fma %mine, %other, %first : f64
      memref.store %new, %own[%c1] : !own
      gpu.barrier
    }
    %last = memref.load %own[%c1] : !own
    %old = memref.atomic_rmw addf %last, %y[%column] : (f64, !all) -> f64
    gpu.terminator
  }
  gpu.dealloc %x : !all
  %r = call @weigh(%y) : (!all) -> f64
  return %r : f64
}

// Shuffles and reductions, on a buffer of the host. All threads of a block store its sum.
func.func @collectives(%given: !all, %factor: f64) -> f64 {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c40 = arith.constant 40 : index
  %one = arith.constant 1 : i32
  %six = arith.constant 6 : i32
  %x = memref.alloc() : !all
  memref.copy %given, %x : !all to !all
  %y = gpu.alloc () : !all
  gpu.memcpy %y, %given : !all, !all
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
      threads(%t, %ty, %tz) in (%sx = %c40, %sy = %c1, %sz = %c1) {
    %i = gpu.global_id x
    %v = memref.load %x[%i] : !all
    %up, %valid = gpu.shuffle up %v, %one, %six : f64
    %second, %too = gpu.shuffle idx %v, %one, %six : f64
    %largest = gpu.all_reduce maximumf %v {} : (f64) -> f64
    %a = math.fma %up, %largest, %second : f64
    %term = math.fma %a, %v, %factor : f64
    %sum = gpu.all_reduce add %term {} : (f64) -> f64
    memref.store %sum, %y[%b] : !all
    gpu.terminator
  }
  memref.dealloc %x : !all
  %r = call @weigh(%y) : (!all) -> f64
  return %r : f64
}
}
