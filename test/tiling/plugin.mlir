// RUN: pyopt %s --load-plugin=%S/Inputs/reverse.py --tile-and-fuse=tile-sizes=2 -o %t
// RUN: filecheck %s < %t
// RUN: pyopt %s --load-plugin=%S/Inputs/reverse.py --lower-reverse --run | filecheck %s --check-prefix=OUT
// RUN: pyopt %t --load-plugin=%S/Inputs/reverse.py --lower-reverse --run | filecheck %s --check-prefix=OUT

// A plug-in's op is fused both as a producer and as a consumer.
// CHECK: scf.for
// CHECK: "demo.reverse"
// CHECK: linalg.sub
// CHECK: "demo.reverse"
// CHECK: scf.yield
// OUT: -31
// OUT-NEXT: 31
func.func @main() {
  %x = arith.constant dense<[1, 2, 4, 8, 16, 32]> : tensor<6xi32>
  %e = tensor.empty() : tensor<6xi32>
  %y = "demo.reverse"(%x, %e) : (tensor<6xi32>, tensor<6xi32>) -> tensor<6xi32>
  %d = linalg.sub {tile_root} ins(%y, %x : tensor<6xi32>, tensor<6xi32>) outs(%e : tensor<6xi32>) -> tensor<6xi32>
  %r = "demo.reverse"(%d, %e) : (tensor<6xi32>, tensor<6xi32>) -> tensor<6xi32>
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %first = tensor.extract %r[%c0] : tensor<6xi32>
  %last = tensor.extract %r[%c5] : tensor<6xi32>
  vector.print %first : i32
  vector.print %last : i32
  return
}
