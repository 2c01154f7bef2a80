// RUN: pyopt %s --load-plugin=%S/Inputs/first_element.py --run | filecheck %s

func.func @main() {
  %c0 = arith.constant 0 : index
  %x = arith.constant 1 : i32
  %y = arith.constant 2 : i32
  %old = tensor.splat %x : tensor<4xi32>
  %new = tensor.insert %y into %old[%c0] : tensor<4xi32>
  %a = "demo.first_element"(%old) : (tensor<4xi32>) -> i32
  %b = "demo.first_element"(%new) : (tensor<4xi32>) -> i32
  // CHECK: 1
  vector.print %a : i32
  // CHECK-NEXT: 2
  vector.print %b : i32
  return
}
