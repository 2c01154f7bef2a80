"""The named ops that add up products of two inputs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import ClassVar

from pyopt.dialects.linalg import scalars
from pyopt.dialects.linalg.named import HasCast, HasStatedMaps, NamedOp, define
from pyopt.dialects.linalg.structured import PARALLEL, REDUCTION
from pyopt.ir import AffineMap, Builder, Value


@cache
def read_signature(signature: str) -> tuple[str, list[str]]:
    """`"mnk: mk, kn -> mn"` names the loops, and then the indices of each operand."""
    loops, _, operands = signature.replace(" ", "").partition(":")
    return loops, operands.replace("->", ",").split(",")


@cache
def _projections(signature: str) -> tuple[AffineMap, ...]:
    loops, operands = read_signature(signature)
    return tuple(AffineMap.projection(len(loops), map(loops.index, names)) for names in operands)


class MultiplyAccumulate(NamedOp):
    arity = 2

    def compute(self, b: Builder, *elements: Value) -> Value:
        *factors, total = elements
        unsigned = isinstance(self, HasCast) and self.cast == "cast_unsigned"
        factors = [scalars.convert(b, factor, total.type, unsigned) for factor in factors]
        return scalars.apply(b, "add", total, scalars.apply(b, "mul", *factors))


class NamedContraction(MultiplyAccumulate):
    signature: ClassVar[str]

    @property
    def indexing_maps(self) -> Sequence[AffineMap]:
        return _projections(self.signature)


class _Matmul(HasStatedMaps, HasCast, NamedContraction):
    """`variants` lists, for each operand, the indices that stated maps may give it."""

    variants: ClassVar[tuple[str, str, str]]

    @property
    def default_maps(self) -> Sequence[AffineMap]:
        return _projections(self.signature)

    @property
    def iterator_types(self) -> Sequence[str]:
        loops, operands = read_signature(self.signature)
        return [PARALLEL if loop in operands[-1] else REDUCTION for loop in loops]

    def verify(self) -> None:
        loops, _ = read_signature(self.signature)
        for number, (map_, allowed) in enumerate(
            zip(self.indexing_maps, self.variants, strict=True)
        ):
            if "".join(loops[loop] for loop in map_.dim_positions or ()) not in allowed.split():
                raise self.error(
                    f"unexpected result dim expression in indexing_map #{number}: with loops "
                    f"({', '.join(loops)}) it must be one of {allowed.replace(' ', ', ')}"
                )


class MatmulOp(_Matmul, name="linalg.matmul"):
    """Adds the product of two matrices to the output."""

    signature = "mnk: mk, kn -> mn"
    variants = ("mk km k", "kn nk k", "mn nm")


class BatchMatmulOp(_Matmul, name="linalg.batch_matmul"):
    """A matrix product for each index of the leading dimension."""

    signature = "bmnk: bmk, bkn -> bmn"
    variants = ("bmk bkm mk bk k", "bkn bnk kn bk k", "bmn")


class BatchReduceMatmulOp(_Matmul, name="linalg.batch_reduce_matmul"):
    """The sum of a batch of matrix products."""

    signature = "bmnk: bmk, bkn -> mn"
    variants = (*BatchMatmulOp.variants[:2], "mn")


class ContractOp(HasStatedMaps, HasCast, NamedContraction, name="linalg.contract"):
    """Sums products over the dimensions that both inputs have and the output lacks."""

    @property
    def default_maps(self) -> Sequence[AffineMap]:
        return ()

    def verify(self) -> None:
        positions = [map_.dim_positions for map_ in self.indexing_maps]
        if None in positions:
            raise self.error("provided affine_map is not a projected permutation")
        left, right, output = (set(dims or ()) for dims in positions)
        for loop in sorted((left ^ right) - output):
            raise self.error(
                f"iteration space dim at index {loop} is neither a contracting dim nor of "
                "parallel iteration type"
            )
        if not (left & right) - output:
            raise self.error("'indexing_maps' do not specify a contracting dimension")


_CONTRACTIONS = {
    "dot": ("k: k, k ->", "Adds the inner product of two vectors to the output."),
    "matvec": ("mk: mk, k -> m", "Adds a matrix times a vector to the output."),
    "vecmat": ("nk: k, kn -> n", "Adds a vector times a matrix to the output."),
    "batch_matvec": ("bmk: bmk, bk -> bm", "A matrix times a vector, for each of a batch."),
    "batch_vecmat": ("bnk: bk, bkn -> bn", "A vector times a matrix, for each of a batch."),
    "mmt4d": ("MNKmnk: MKmk, NKnk -> MNmn", "A tiled matrix times a tiled, transposed one."),
    "batch_mmt4d": ("bMNKmnk: bMKmk, bNKnk -> bMNmn", "An mmt4d for each of a batch."),
}
for _name, (_signature, _summary) in _CONTRACTIONS.items():
    define(_name, NamedContraction, _summary, signature=_signature)
