"""Every linalg op is compiled and compared with NumPy: as it is, generalized, and tiled."""

import math
import re
from typing import NamedTuple

import numpy as np
import pytest
from support import mlir_opt, needs_mlir

import pyopt
from pyopt.ir import UNIT, all_op_classes

RNG = np.random.default_rng(0)
NAMES = [name.partition(".")[2] for name in all_op_classes() if name.startswith("linalg.")]
ELEMENTS = {"float64": "f64", "float32": "f32", "int32": "i32", "int8": "i8", "bool": "i1"}
EXTENTS = dict(
    zip("bnfcgmkdhwMNKDHW", [2, 2, 3, 2, 2, 3, 4, 3, 3, 5, 2, 3, 2, 2, 3, 2], strict=True)
)


class Case(NamedTuple):
    """`text` has INS and OUTS for the operands, which are %a0, %a1... and then the output."""

    text: str
    arrays: list
    expected: np.ndarray

    def function(self, name):
        types = [type_of(array) for array in self.arrays]
        *inputs, output = names = [f"%a{n}" for n in range(len(types))]
        text = self.text.replace("INS", f"ins({', '.join(inputs)} : {', '.join(types[:-1])})")
        text = text.replace("OUTS", f"outs({output} : {types[-1]})")
        text = text.replace("FIRST", types[0]).replace("RESULT", types[-1])
        parameters = ", ".join(f"{n}: {t}" for n, t in zip(names, types, strict=True))
        return (
            f"func.func @{name}({parameters}) -> {types[-1]} {{\n"
            f"%r = linalg.{text}\nreturn %r : {types[-1]}\n}}\n"
        )


def type_of(array):
    element = ELEMENTS[array.dtype.name]
    return (
        f"tensor<{''.join(f'{n}x' for n in array.shape)}{element}>"
        if isinstance(array, np.ndarray)
        else element
    )


def floats(*shape, low=-3.0):
    return RNG.uniform(low, 3.0, shape)


def integers(*shape, dtype=np.int32):
    return (RNG.integers(1, 100, shape) * RNG.choice([-1, 1], shape)).astype(dtype)


def named(name, inputs, output, expected):
    return Case(f"{name} INS OUTS -> RESULT", [*inputs, output], expected)


def pointwise(name, twin, *inputs):
    expected = np.asarray(twin(*inputs))
    return named(name, inputs, np.zeros_like(expected), expected)


def unsigned(twin):
    return lambda *arrays: twin(*(a.view(np.uint32) for a in arrays)).view(np.int32)


def elementwise_cases():
    unary = {
        **{name: getattr(np, name) for name in ("abs", "ceil", "exp", "floor", "square", "tanh")},
        "erf": np.vectorize(math.erf),
        "negf": np.negative,
        "reciprocal": np.reciprocal,
        "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    }
    positive = {"log": np.log, "sqrt": np.sqrt, "rsqrt": lambda x: x**-0.5}
    for name, twin in (unary | positive).items():
        yield pointwise(name, twin, floats(3, 5, low=0.1 if name in positive else -3))
    binary = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "max": np.maximum,
        "min": np.minimum,
    }
    for name, twin in binary.items():
        yield pointwise(name, twin, floats(3, 5), floats(3, 5))
        yield pointwise(name, twin, integers(3, 5), integers(3, 5))
    bits = integers(3, 5) > 0
    yield pointwise("add", np.logical_or, bits, integers(3, 5) > 0)
    yield pointwise("div", np.divide, floats(3, 5), floats(3, 5))
    yield pointwise("div", lambda a, b: np.trunc(a / b).astype(np.int32), integers(5), integers(5))
    yield pointwise("div_unsigned", unsigned(np.floor_divide), integers(3, 5), integers(3, 5))
    yield pointwise("powf", np.power, floats(3, 5, low=0.1), floats(3, 5))
    yield pointwise("select", np.where, bits, floats(3, 5), floats(3, 5))
    yield pointwise("copy", lambda x: x.astype(np.int32), floats(3, 5))
    as_unsigned = "copy {cast = #linalg.type_fn<cast_unsigned>}"
    yield pointwise(as_unsigned, lambda x: x.view(np.uint8) * 1.0, integers(7, dtype=np.int8))
    kind = "elementwise kind=#linalg.elementwise_kind"
    yield pointwise(f"{kind}<min_unsigned>", unsigned(np.minimum), integers(4), integers(4))
    maps = affine_maps("ij", "ji", "j", "ij")
    yield pointwise(f"{kind}<sub> {maps}", lambda a, b: a.T - b, floats(5, 3), floats(5))
    yield named("fill", [np.float64(2.5)], floats(3, 5), np.full((3, 5), 2.5))


def affine_maps(loops, *rows):
    maps = (f"affine_map<({', '.join(loops)}) -> ({', '.join(row)})>" for row in rows)
    return f"indexing_maps = [{', '.join(maps)}]"


def contraction(name, einsum, make=floats):
    a, b, c = (make(*map(EXTENTS.get, row)) for row in re.split(",|->", einsum))
    c = np.array(c, np.float64)
    return named(name, [a, b], c, c + np.einsum(einsum, a * 1.0, b * 1.0))


def contraction_cases():
    yield contraction("dot", "k,k->")
    yield contraction("matvec", "mk,k->m")
    yield contraction("vecmat", "k,kn->n")
    yield contraction("matmul", "mk,kn->mn")
    yield contraction("matmul", "mk,kn->mn", lambda *shape: integers(*shape, dtype=np.int8))
    yield contraction(f"matmul {affine_maps('mnk', 'km', 'nk', 'mn')}", "km,nk->mn")
    yield contraction("batch_matvec", "bmk,bk->bm")
    yield contraction("batch_vecmat", "bk,bkn->bn")
    yield contraction("batch_matmul", "bmk,bkn->bmn")
    yield contraction(f"batch_matmul {affine_maps('bmnk', 'mk', 'bnk', 'bmn')}", "mk,bnk->bmn")
    yield contraction("batch_reduce_matmul", "bmk,bkn->mn")
    yield contraction("mmt4d", "MKmk,NKnk->MNmn")
    yield contraction("batch_mmt4d", "bMKmk,bNKnk->bMNmn")
    yield contraction(f"contract {affine_maps('wkmc', 'kmc', 'cwk', 'wm')}", "kmc,cwk->wm")


def window_case(name):
    """The layouts come from the op's name alone."""
    words = name.split("_")
    is_pooling, is_plain = words[0] == "pooling", len(words) == 2
    if is_plain:
        image = kernel = "dhw"[-int(words[1][0]) :]
    elif is_pooling:
        image, kernel = words[1], re.sub("[nc]", "", words[1])
    else:
        image, kernel = words[-2:]
    result = image.replace("c", "f") if "f" in kernel else image + "m" * ("m" in kernel)
    spatial = [x for x in image if x in "dhw"]
    kernel = "".join(x.upper() if x in spatial else x for x in kernel)
    strides = dict(zip(spatial, [1] * 3 if is_plain else [2, 1, 3], strict=False))
    dilations = dict(zip(spatial, [1] * 3 if is_plain else [3, 2, 1], strict=False))
    reach = {x: (EXTENTS[x.upper()] - 1) * dilations[x] + 1 for x in spatial}
    shape = [
        (EXTENTS[x] - 1) * strides[x] + reach[x] if x in spatial else EXTENTS[x] for x in image
    ]
    x, w, out = integers(*shape), *(integers(*map(EXTENTS.get, row)) for row in (kernel, result))
    views = np.lib.stride_tricks.sliding_window_view(
        x, [*reach.values()], [*map(image.index, spatial)]
    )
    steps = [strides.get(axis, 1) for axis in image] + [*dilations.values()]
    views = views[tuple(slice(None, None, step) for step in steps)]
    if is_pooling:
        combine = {"sum": np.add, "max": np.maximum, "min": np.minimum}[words[2]]
        axes = tuple(range(len(image), views.ndim))

        def pool(views, out):
            return combine(combine.reduce(views, axes, views.dtype), out)

        expected = (unsigned(pool) if words[-1] == "unsigned" else pool)(views, out)
    else:
        expected = out + np.einsum(
            f"{image}{''.join(spatial).upper()},{kernel}->{result}", views, w
        )
    steps = (
        f"{key} = dense<{[*values.values()]}> : tensor<{len(spatial)}xi64>"
        for key, values in (("strides", strides), ("dilations", dilations))
    )
    return named(name if is_plain else f"{name} {{{', '.join(steps)}}}", [x, w], out, expected)


def other_cases():
    x, y, line, cube = floats(4, 6), floats(4, 6), floats(4), floats(2, 3, 4)
    yield Case("map { arith.subf } INS OUTS", [x, y, y], x - y)
    yield Case("reduce { arith.subf } INS OUTS dimensions = [1]", [x, line], line - x.sum(1))
    yield Case("broadcast INS OUTS dimensions = [1]", [line, x], line[:, None] + 0 * x)
    turned = cube.transpose(2, 0, 1)
    yield Case("transpose INS OUTS permutation = [2, 0, 1]", [cube, 0 * turned], turned)
    powers = np.exp(cube)
    softmax = powers / powers.sum(2, keepdims=True)
    yield Case("softmax dimension(2) INS OUTS -> RESULT", [cube + 900, cube], softmax)
    yield Case(
        f"""generic {{{affine_maps("ij", ["3 - i", "j"], "ij")},
        iterator_types = ["parallel", "parallel"]}} INS OUTS {{
        ^bb0(%x: f64, %old: f64):
          %j = linalg.index 1 : index
          %n = arith.index_cast %j : index to i32
          %f = arith.sitofp %n : i32 to f64
          %y = arith.addf %x, %f : f64
          linalg.yield %y : f64
        }} -> RESULT""",
        [x, y],
        x[::-1] + np.arange(6),
    )
    plain, layout = (
        floats(5, 7),
        "outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [3, 2]",
    )
    packed = (
        np.pad(plain, [(0, 1), (0, 2)], constant_values=8).reshape(3, 2, 3, 3).transpose(2, 0, 3, 1)
    )
    text = f"pack %a0 padding_value(%a1 : f64) {layout} into %a2 : FIRST -> RESULT"
    yield Case(text, [plain, np.float64(8), 0 * packed], packed)
    yield Case(f"unpack %a0 {layout} into %a1 : FIRST -> RESULT", [packed, 0 * plain], plain)


CASES = [
    *elementwise_cases(),
    *contraction_cases(),
    *(window_case(name) for name in NAMES if "conv" in name or "pooling" in name),
    *other_cases(),
]
MODULE = "".join(case.function(f"f{n}") for n, case in enumerate(CASES))


def test_every_op_has_a_case():
    assert set(re.findall(r"(?<!#)linalg\.(\w+)", MODULE)) == set(NAMES)


def marked_as_roots():
    module = pyopt.parse(MODULE)
    for function in module.op.body.ops:
        function.body.entry.first.attributes["tile_root"] = UNIT
    return module


@pytest.mark.parametrize(
    "passes",
    [
        "",
        "linalg-generalize-named-ops,linalg-decompose,one-shot-bufferize,convert-linalg-to-loops",
        "tile-and-fuse{tile-sizes=2,2,0,2}",
    ],
)
def test_agrees_with_numpy(passes):
    library = pyopt.compile(marked_as_roots(), passes, opt_level=0)
    for n, case in enumerate(CASES):
        result = library[f"f{n}"](*(array.copy() for array in case.arrays))
        np.testing.assert_allclose(result, case.expected, 1e-11, 1e-11, err_msg=case.text)


@needs_mlir
def test_prints_as_mlir_opt_does():
    assert str(pyopt.parse(MODULE)).strip() == mlir_opt(MODULE).strip()


@needs_mlir
def test_named_ops_have_the_maps_and_bodies_of_mlir():
    ours = str(pyopt.run_passes(MODULE, "linalg-generalize-named-ops"))
    theirs = mlir_opt(MODULE, "--linalg-generalize-named-ops")
    assert mlir_opt(ours, "--canonicalize") == mlir_opt(theirs, "--canonicalize")


def test_pack_and_unpack_with_run_time_tiles():
    library = pyopt.compile("""
    func.func @f(%x: tensor<?x?xf64>, %p: tensor<?x?x?xf64>, %t: index, %pad: f64)
        -> (tensor<?x?x?xf64>, tensor<?x?xf64>) {
      %q = linalg.pack %x padding_value(%pad : f64) inner_dims_pos = [0] inner_tiles = [%t]
          into %p {tile_root} : tensor<?x?xf64> -> tensor<?x?x?xf64>
      %y = linalg.unpack %p inner_dims_pos = [0] inner_tiles = [%t]
          into %x {tile_root} : tensor<?x?x?xf64> -> tensor<?x?xf64>
      return %q, %y : tensor<?x?x?xf64>, tensor<?x?xf64>
    }""", "tile-and-fuse{tile-sizes=2,3}")  # fmt: skip
    x, packed = floats(7, 4), floats(3, 4, 3)
    q, y = library.f(x, packed, 3, 9.0)
    padded = np.pad(x, [(0, 2), (0, 0)], constant_values=9)
    np.testing.assert_array_equal(q, padded.reshape(3, 3, 4).transpose(0, 2, 1))
    np.testing.assert_array_equal(y, packed.transpose(0, 2, 1).reshape(9, 4)[:7])


def test_softmax_on_memrefs_in_place():
    text = """func.func @f(%x: memref<?x?xf64>) {
      linalg.softmax dimension(0) ins(%x : memref<?x?xf64>) outs(%x : memref<?x?xf64>)
      return
    }"""
    x = floats(4, 5)
    expected = np.exp(x) / np.exp(x).sum(0)
    pyopt.compile(text).f(x)
    np.testing.assert_allclose(x, expected, 1e-12)
