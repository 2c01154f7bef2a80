// RUN: pyopt %s --run | filecheck %s --match-full-lines
// RUN: pyopt %s --run -O1 -g --sanitize | filecheck %s --match-full-lines

func.func private @collatz_steps(%start: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  cf.br ^test(%start, %c0 : i32, i32)
^step:
  %next_count = arith.addi %count, %c1 : i32
  %parity = arith.andi %n, %c1 : i32
  %half = arith.shrui %n, %c1 : i32
  %triple = arith.muli %n, %c3 : i32
  %odd = arith.addi %triple, %c1 : i32
  cf.switch %parity : i32, [default: ^test(%odd, %next_count : i32, i32),
                            0: ^test(%half, %next_count : i32, i32)]
^test(%n: i32, %count: i32):
  %done = arith.cmpi eq, %n, %c1 : i32
  cf.cond_br %done, ^exit, ^step
^unreachable:
  cf.br ^exit
^exit:
  return %count : i32
}

func.func private @pick(%first: i1, %a: f16, %b: f16) -> (f16, i1) {
  cf.cond_br %first, ^join(%a : f16), ^join(%b : f16)
^join(%picked: f16):
  return %picked, %first : f16, i1
}

func.func @main() {
  %c0 = index.constant 0
  %c1 = index.constant 1
  %c4 = index.constant 4
  %minus7 = index.constant -7
  %false = index.bool.constant false

  // CHECK: 111
  %c27 = arith.constant 27 : i32
  %collatz = func.constant @collatz_steps : (i32) -> i32
  %steps = func.call_indirect %collatz(%c27) : (i32) -> i32
  vector.print %steps : i32

  // CHECK-NEXT: 2.5
  %unused = ub.poison : f16
  %half = arith.constant 2.5 : f16
  %picked:2 = func.call @pick(%false, %unused, %half) : (i1, f16, f16) -> (f16, i1)
  vector.print %picked#0 : f16

  // The step past the end does not fit the counter's type.
  // CHECK-NEXT: 100
  // CHECK-NEXT: 120
  // CHECK-NEXT: 100
  // CHECK-NEXT: -56
  %c20 = arith.constant 20 : i8
  %c100 = arith.constant 100 : i8
  %c127 = arith.constant 127 : i8
  %c250 = arith.constant 250 : i8
  scf.for %i = %c100 to %c127 step %c20 : i8 {
    vector.print %i : i8
  }
  scf.for unsigned %i = %c100 to %c250 step %c100 : i8 {
    vector.print %i : i8
  }

  // CHECK-NEXT: 64
  %bits = index.sizeof
  %power = scf.while (%x = %c1) : (index) -> index {
    %below = index.cmp ult(%x, %bits)
    scf.condition(%below) %x : index
  } do {
  ^bb0(%x: index):
    %next = index.shl %x, %c1
    scf.yield %next : index
  }
  vector.print %power : index

  // CHECK-NEXT: -2
  // CHECK-NEXT: -1
  // CHECK-NEXT: -3
  affine.for %i = 0 to 3 {
    %result = scf.index_switch %i -> index
    case 1 {
      %up = index.ceildivs %minus7, %c4
      scf.yield %up : index
    }
    case 0 {
      %down = index.floordivs %minus7, %c4
      scf.yield %down : index
    }
    default {
      %rest = scf.execute_region -> index {
        cf.cond_br %false, ^no, ^yes
      ^no:
        scf.yield %c0 : index
      ^yes:
        %remainder = index.rems %minus7, %c4
        scf.yield %remainder : index
      }
      scf.yield %rest : index
    }
    %signed = index.casts %result : index to i16
    vector.print %signed : i16
  }

  // CHECK-NEXT: ( -3, -2, 2, -3, 0, 1, -7 )
  %floor = affine.apply affine_map<(d) -> (d floordiv 3)>(%minus7)
  %ceil = affine.max affine_map<(d) -> (d ceildiv 3, d)>(%minus7)
  %mod = affine.min affine_map<(d)[s] -> (d mod 3, s)>(%minus7)[%c4]
  %digits:3 = affine.delinearize_index %minus7 into (3, %c1) : index, index, index
  %d:2 = affine.delinearize_index %minus7 into (%c4) : index, index
  %back = affine.linearize_index [%d#0, %d#1] by (4) : index
  %all = vector.from_elements %floor, %ceil, %mod, %digits#0, %digits#2, %d#1, %back : vector<7xindex>
  %all_signed = arith.index_cast %all : vector<7xindex> to vector<7xi32>
  vector.print %all_signed : vector<7xi32>

  // CHECK-NEXT: 8
  // CHECK-NEXT: 3
  %sum, %largest = affine.parallel (%i, %j) = (0, 0) to (4, min(3, symbol(%c4))) step (1, 2)
      reduce ("addi", "maximumf") -> (i64, f32) {
    %term = affine.if affine_set<(i, j) : (i - 1 >= 0, j == 0)>(%i, %j) -> index {
      affine.yield %i : index
    } else {
      %on_diagonal = index.cmp eq(%i, %j)
      %extra = arith.select %on_diagonal, %i, %c0 : index
      affine.yield %extra : index
    }
    %number = index.castu %term : index to i64
    %float = arith.uitofp %number : i64 to f32
    affine.yield %number, %float : i64, f32
  }
  vector.print %sum : i64
  vector.print %largest : f32
  return
}
