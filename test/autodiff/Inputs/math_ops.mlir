// One output per elementary function. Forward mode prints each derivative alone; reverse mode
// prints their weighted sum.
// EXPECT: 1.4918247 0.914613188 1.4918247 2.5 3.6067376 1.0857362 0.714285714 0.790569415
// EXPECT: -1.97642354 0.61400525 0.921060994 -0.389418342 1.17875411 1.09108945 -1.09108945
// EXPECT: 0.862068966 1.08107237 0.410752326 0.855638786 0.928476691 1.19047619 0.961541299
// EXPECT: -0.961541299 0 0 0.363696484 0.491803279 0.798644794 0.48 2.9 -3.5 1
// EXPECT: 203.175894 52.9675077
// EXPECT: 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0

func.func private @f(%x: f64, %y: f64, %out: memref<32xf64>) {
  %c3 = arith.constant 3 : i32
  %exp = math.exp %x : f64
  %exp2 = math.exp2 %x : f64
  %expm1 = math.expm1 %x : f64
  %log = math.log %x : f64
  %log2 = math.log2 %x : f64
  %log10 = math.log10 %x : f64
  %log1p = math.log1p %x : f64
  %sqrt = math.sqrt %x : f64
  %rsqrt = math.rsqrt %x : f64
  %cbrt = math.cbrt %x : f64
  %sin = math.sin %x : f64
  %cos = math.cos %x : f64
  %tan = math.tan %x : f64
  %asin = math.asin %x : f64
  %acos = math.acos %x : f64
  %atan = math.atan %x : f64
  %sinh = math.sinh %x : f64
  %cosh = math.cosh %x : f64
  %tanh = math.tanh %x : f64
  %asinh = math.asinh %x : f64
  %atanh = math.atanh %x : f64
  %erf = math.erf %x : f64
  %erfc = math.erfc %x : f64
  %floor = math.floor %x : f64
  %round = math.round %x : f64
  %acosh = math.acosh %y : f64
  %atan2 = math.atan2 %x, %y : f64
  %powf = math.powf %x, %y : f64
  %fpowi = math.fpowi %x, %c3 : f64, i32
  %fma = math.fma %x, %y, %x : f64
  %remf = arith.remf %y, %x : f64
  %minnumf = arith.minnumf %x, %y : f64
  affine.store %exp, %out[0] : memref<32xf64>
  affine.store %exp2, %out[1] : memref<32xf64>
  affine.store %expm1, %out[2] : memref<32xf64>
  affine.store %log, %out[3] : memref<32xf64>
  affine.store %log2, %out[4] : memref<32xf64>
  affine.store %log10, %out[5] : memref<32xf64>
  affine.store %log1p, %out[6] : memref<32xf64>
  affine.store %sqrt, %out[7] : memref<32xf64>
  affine.store %rsqrt, %out[8] : memref<32xf64>
  affine.store %cbrt, %out[9] : memref<32xf64>
  affine.store %sin, %out[10] : memref<32xf64>
  affine.store %cos, %out[11] : memref<32xf64>
  affine.store %tan, %out[12] : memref<32xf64>
  affine.store %asin, %out[13] : memref<32xf64>
  affine.store %acos, %out[14] : memref<32xf64>
  affine.store %atan, %out[15] : memref<32xf64>
  affine.store %sinh, %out[16] : memref<32xf64>
  affine.store %cosh, %out[17] : memref<32xf64>
  affine.store %tanh, %out[18] : memref<32xf64>
  affine.store %asinh, %out[19] : memref<32xf64>
  affine.store %atanh, %out[20] : memref<32xf64>
  affine.store %erf, %out[21] : memref<32xf64>
  affine.store %erfc, %out[22] : memref<32xf64>
  affine.store %floor, %out[23] : memref<32xf64>
  affine.store %round, %out[24] : memref<32xf64>
  affine.store %acosh, %out[25] : memref<32xf64>
  affine.store %atan2, %out[26] : memref<32xf64>
  affine.store %powf, %out[27] : memref<32xf64>
  affine.store %fpowi, %out[28] : memref<32xf64>
  affine.store %fma, %out[29] : memref<32xf64>
  affine.store %remf, %out[30] : memref<32xf64>
  affine.store %minnumf, %out[31] : memref<32xf64>
  return
}

func.func private @print_32(%m: memref<32xf64>) {
  affine.for %i = 0 to 32 {
    %v = affine.load %m[%i] : memref<32xf64>
    vector.print %v : f64
  }
  return
}

memref.global "private" @out1 : memref<32xf64> = dense<[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]>
memref.global "private" @dout1 : memref<32xf64> = dense<[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]>
memref.global "private" @out2 : memref<32xf64> = dense<[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]>
memref.global "private" @dout2 : memref<32xf64> = dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0, 13.0, 14.0, 15.0, 16.0, 17.0, 18.0, 19.0, 20.0, 21.0, 22.0, 23.0, 24.0, 25.0, 26.0, 27.0, 28.0, 29.0, 30.0, 31.0, 32.0]>

func.func @main() {
  %x1 = arith.constant 0.4 : f64
  %dx1 = arith.constant 1.0 : f64
  %y1 = arith.constant 1.7 : f64
  %dy1 = arith.constant 0.5 : f64
  %out1 = memref.get_global @out1 : memref<32xf64>
  %dout1 = memref.get_global @dout1 : memref<32xf64>
  enzyme.fwddiff @f(%x1, %dx1, %y1, %dy1, %out1, %dout1) {
    activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dupnoneed>],
    ret_activity = []
  } : (f64, f64, f64, f64, memref<32xf64>, memref<32xf64>) -> ()
  call @print_32(%dout1) : (memref<32xf64>) -> ()

  %x2 = arith.constant 0.4 : f64
  %y2 = arith.constant 1.7 : f64
  %out2 = memref.get_global @out2 : memref<32xf64>
  %dout2 = memref.get_global @dout2 : memref<32xf64>
  %r2:2 = enzyme.autodiff @f(%x2, %y2, %out2, %dout2) {
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>, #enzyme<activity enzyme_dupnoneed>],
    ret_activity = []
  } : (f64, f64, memref<32xf64>, memref<32xf64>) -> (f64, f64)
  vector.print %r2#0 : f64
  vector.print %r2#1 : f64
  call @print_32(%dout2) : (memref<32xf64>) -> ()
  return
}
