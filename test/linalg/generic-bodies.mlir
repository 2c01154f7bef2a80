// RUN: pyopt %s | pyopt | filecheck %s

// The name implies no body on vector elements, so the custom form could not be read back.
// CHECK: "linalg.add"
// CHECK: arith.addf {{.*}} : vector<2xf32>
func.func @vector_elements(%a: memref<4xvector<2xf32>>) {
  "linalg.add"(%a, %a, %a) <{operandSegmentSizes = array<i32: 2, 1>}> ({
  ^bb0(%x: vector<2xf32>, %y: vector<2xf32>, %old: vector<2xf32>):
    %sum = arith.addf %x, %y : vector<2xf32>
    linalg.yield %sum : vector<2xf32>
  }) : (memref<4xvector<2xf32>>, memref<4xvector<2xf32>>, memref<4xvector<2xf32>>) -> ()
  return
}
