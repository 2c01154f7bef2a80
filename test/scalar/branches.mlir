// RUN: pyopt %s --canonicalize | filecheck %s
// RUN: pyopt %s --run | filecheck %s --check-prefix=PRINTS
// RUN: pyopt %s --canonicalize --run | filecheck %s --check-prefix=PRINTS
// RUN: not pyopt %s --run --entry-point=failing 2>&1 | filecheck %s --check-prefix=FAILS

// CHECK-LABEL: @diamond
// CHECK-NEXT: arith.select %arg0, %arg1, %arg2
// CHECK-NEXT: return
func.func @diamond(%c: i1, %a: i7, %b: i7) -> i7 {
  cf.cond_br %c, ^left, ^right(%b : i7)
^left:
  cf.br ^join(%a : i7)
^right(%x: i7):
  cf.br ^join(%x : i7)
^join(%y: i7):
  return %y : i7
}

// CHECK-LABEL: @tested_twice
// CHECK: cf.cond_br
// CHECK-NOT: cf.
func.func @tested_twice(%c: i1, %a: i7, %b: i7) -> i7 {
  cf.cond_br %c, ^again, ^other
^again:
  cf.assert %c, "known by now"
  cf.cond_br %c, ^first, ^other
^first:
  return %a : i7
^other:
  return %b : i7
}

// CHECK-LABEL: @switched_twice
// CHECK: cf.switch
// CHECK-NEXT: default:
// CHECK-NEXT: 1:
// CHECK-NEXT: ]
// CHECK: cf.switch
// CHECK-NEXT: default:
// CHECK-NEXT: 127:
// CHECK-NEXT: ]
// CHECK-NOT: cf.switch
func.func @switched_twice(%x: i7) -> i32 {
  %ten = arith.constant 10 : i32
  %twenty = arith.constant 20 : i32
  %thirty = arith.constant 30 : i32
  cf.switch %x : i7, [default: ^rest, 1: ^one]
^one:
  cf.switch %x : i7, [default: ^exit(%thirty : i32), 1: ^exit(%ten : i32)]
^rest:
  cf.switch %x : i7, [
    default: ^exit(%thirty : i32), 1: ^exit(%twenty : i32), -1: ^exit(%twenty : i32),
    2: ^exit(%thirty : i32)
  ]
^exit(%result: i32):
  return %result : i32
}

// CHECK-LABEL: @endless
// CHECK: cf.br
func.func @endless() {
  cf.br ^ping
^ping:
  cf.br ^pong
^pong:
  cf.br ^ping
}

func.func @main() {
  %one = arith.constant 1 : i7
  %least = arith.constant -1 : i7
  %three = arith.constant 3 : i7
  cf.br ^loop(%least : i7)
^loop(%x: i7):
  %is_one = arith.cmpi eq, %x, %one : i7
  %0 = call @diamond(%is_one, %three, %x) : (i1, i7, i7) -> i7
  %1 = call @tested_twice(%is_one, %0, %least) : (i1, i7, i7) -> i7
  %2 = call @switched_twice(%x) : (i7) -> i32
  vector.print %0 : i7 punctuation <comma>
  vector.print %1 : i7 punctuation <comma>
  vector.print %2 : i32
  %next = arith.addi %x, %one : i7
  %goes_on = arith.cmpi slt, %next, %three : i7
  cf.cond_br %goes_on, ^loop(%next : i7), ^done
^done:
  return
}
// PRINTS: -1, -1, 20
// PRINTS-NEXT: 0, -1, 30
// PRINTS-NEXT: 3, 3, 10
// PRINTS-NEXT: 2, -1, 30

// FAILS: it does not hold
func.func @failing() {
  %false = arith.constant false
  cf.assert %false, "it does not hold"
  return
}
