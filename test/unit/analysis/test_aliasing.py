import pytest

from pyopt.analysis.memory.aliasing import Aliases, Origin, lies_within, must_alias
from pyopt.syntax import parse_module

SOURCE = """
!m = memref<8xf32>
!half = memref<4xf32, strided<[1], offset: 4>>
memref.global @g : !m = uninitialized
memref.global @h : !m = uninitialized
memref.global constant @k : !m = dense<1.0>
func.func private @opaque(!m) -> !m

func.func @f(%a: !m, %b: !m, %own: !m {llvm.noalias}, %box: memref<!m>,
             %flag: i1, %n: index) -> !m {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %g = memref.get_global @g : !m
  %g_again = memref.get_global @g : !m
  %h = memref.get_global @h : !m
  %k = memref.get_global @k : !m
  %local = memref.alloc() : !m
  %passed = memref.alloc() : !m
  %stored = memref.alloc() : !m
  %returned = memref.alloc() : !m
  %addressed = memref.alloc() : !m
  %ping = memref.alloca() : !m
  %pong = memref.alloca() : !m
  %cast = memref.cast %local : !m to memref<?xf32>
  %half = memref.subview %local[4] [4] [1] : !m to !half
  %half_again = memref.subview %local[4] [4] [1] : !m to !half
  %a_half = memref.subview %a[4] [4] [1] : !m to !half
  %rewound = memref.reinterpret_cast %a_half to offset: [0], sizes: [8], strides: [1] : !half to !m
  %first, %second = memref.distinct_objects %a, %b : !m, !m
  %either = arith.select %flag, %local, %own : !m
  %given = call @opaque(%passed) : (!m) -> !m
  memref.store %stored, %box[] : memref<!m>
  %loaded = memref.load %box[] : memref<!m>
  %address = memref.extract_aligned_pointer_as_index %addressed : !m -> index
  %swapped, %other = scf.for %i = %c0 to %n step %c1 iter_args(%x = %ping, %y = %pong) -> (!m, !m) {
    memref.copy %x, %g : !m to !m
    scf.yield %y, %x : !m, !m
  }
  cf.cond_br %flag, ^exit(%ping : !m), ^exit(%h : !m)
^exit(%merged: !m):
  return %returned : !m
}
"""


@pytest.fixture(scope="module")
def named():
    ops = parse_module(SOURCE).walk()
    blocks = [block for op in ops for region in op.regions for block in region.blocks]
    values = [*(r for op in ops for r in op.results), *(a for b in blocks for a in b.arguments)]
    return {value.name: value for value in values}


def pairs(text):
    return [pair.split() for pair in text.split(",")]


@pytest.mark.parametrize(
    ("a", "b"),
    pairs("""a b, a g, g g_again, local half, either own, either cast, given passed, given a,
    loaded stored, given addressed, swapped ping, swapped pong, x y,
    merged h, first a, rewound b"""),
)
def test_may_alias(named, a, b):
    assert Aliases().may_alias(named[a], named[b])
    assert Aliases().may_alias(named[b], named[a])


@pytest.mark.parametrize(
    ("a", "b"),
    pairs("""a own, own g, g h, a local, a passed, local passed, given local, given own,
    given returned, first second, either a, swapped local, merged pong, merged g"""),
)
def test_cannot_alias(named, a, b):
    assert not Aliases().may_alias(named[a], named[b])
    assert not Aliases().may_alias(named[b], named[a])


def test_must_alias(named):
    for a, b in pairs("local cast, half half_again, g g_again"):
        assert must_alias(named[a], named[b])
    for a, b in pairs("local half, half a_half, g h, either local, a b"):
        assert not must_alias(named[a], named[b])


def test_containment(named):
    assert lies_within(named["half"], named["cast"])
    assert lies_within(named["a_half"], named["a"])
    assert not lies_within(named["local"], named["half"])
    assert not lies_within(named["rewound"], named["a_half"])


def test_roots(named):
    assert Aliases().roots(named["either"]) == {
        named["local"]: Origin.ALLOCATION,
        named["own"]: Origin.NOALIAS_ARGUMENT,
    }


def test_escape(named):
    buffers = ["local", "half", "swapped", "passed", "stored", "returned", "addressed"]
    assert [name for name in buffers if Aliases().escapes(named[name])] == buffers[3:]


def test_effects(named):
    aliases = Aliases()
    buffers = ["a", "own", "g", "k", "local", "passed", "returned", "pong"]

    def written(op):
        return [name for name in buffers if aliases.may_write(named[op].defining_op, named[name])]

    assert written("given") == ["a", "g", "passed"]
    assert written("swapped") == ["a", "g"]
