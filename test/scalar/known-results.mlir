// The ops that have no fold, on each float type.
// RUN: sed s/FLOAT/f16/g %s | pyopt --run | filecheck %s
// RUN: sed s/FLOAT/bf16/g %s | pyopt --run | filecheck %s
// RUN: sed s/FLOAT/f32/g %s | pyopt --run | filecheck %s
// RUN: sed s/FLOAT/f64/g %s | pyopt -O2 --run | filecheck %s

!float = FLOAT
!grid = vector<2x2xFLOAT>

func.func @main() {
  %x = arith.constant 4.0 : !float
  %v = arith.constant dense<[[0.25, 1.0], [4.0, 16.0]]> : !grid
  %xs = vector.broadcast %x : !float to !grid
  %ones = arith.constant dense<1.0> : !grid

  // CHECK: 20
  %fma = math.fma %x, %x, %x : !float
  vector.print %fma : !float
  // CHECK-NEXT: ( ( 2, 5 ), ( 17, 65 ) )
  %fmas = math.fma %v, %xs, %ones : !grid
  vector.print %fmas : !grid
  // CHECK-NEXT: ( ( 2, 5 ), ( 17, 65 ) )
  %fused = vector.fma %v, %xs, %ones : !grid
  vector.print %fused : !grid

  // CHECK-NEXT: 0.5
  %rsqrt = math.rsqrt %x : !float
  vector.print %rsqrt : !float
  // CHECK-NEXT: ( ( 2, 1 ), ( 0.5, 0.25 ) )
  %rsqrts = math.rsqrt %v : !grid
  vector.print %rsqrts : !grid

  // CHECK-NEXT: 4
  %clamp = math.clampf %fma to [%rsqrt, %x] : !float
  vector.print %clamp : !float
  // CHECK-NEXT: ( ( 1, 1 ), ( 4, 4 ) )
  %clamps = math.clampf %v to [%ones, %xs] : !grid
  vector.print %clamps : !grid

  // CHECK-NEXT: 0.0625
  %n = arith.constant -2 : i7
  %power = math.fpowi %x, %n : !float, i7
  vector.print %power : !float
  // CHECK-NEXT: ( ( 16, 1 ), ( 64, 1 ) )
  %ns = arith.constant dense<[[-2, 4000000000], [3, 0]]> : vector<2x2xi64>
  %powers = math.fpowi %v, %ns : !grid, vector<2x2xi64>
  vector.print %powers : !grid

  // CHECK-NEXT: -0.75
  // CHECK-NEXT: -0.65
  %sin, %cos = math.sincos %x : !float
  vector.print %sin : !float
  vector.print %cos : !float
  // CHECK-NEXT: ( ( 0.24{{.*}}, 0.8{{.*}} ), ( -0.75{{.*}}, -0.28{{.*}} ) )
  // CHECK-NEXT: ( ( 0.96{{.*}}, 0.5{{.*}} ), ( -0.65{{.*}}, -0.95{{.*}} ) )
  %sins, %coss = math.sincos %v : !grid
  vector.print %sins : !grid
  vector.print %coss : !grid

  // CHECK-NEXT: ( ( 0.25, 1 ), ( 1, 1 ) )
  %less = arith.cmpf olt, %v, %xs : !grid
  %chosen = arith.select %less, %v, %ones : vector<2x2xi1>, !grid
  vector.print %chosen : !grid
  // CHECK-NEXT: ( ( 1, 1 ), ( 1, 1 ) )
  %poison = ub.poison : !grid
  %true = index.bool.constant true
  %defined = arith.select %true, %ones, %poison : !grid
  vector.print %defined : !grid

  // CHECK-NEXT: 67
  %bits = index.sizeof
  %three = index.constant 3
  %sum = index.add %bits, %three
  vector.print %sum : index
  return
}
