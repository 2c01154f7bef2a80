"""pack and unpack: conversions between a tensor and the same elements grouped in tiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt.dialects.linalg.primitives import is_permutation
from pyopt.dialects.linalg.structured import element_of, shape_of
from pyopt.ir import (
    I64_ARRAY,
    INDEX,
    STATIC_INDICES,
    TENSOR,
    Attr,
    DestinationStyle,
    Mixed,
    NoEffect,
    Operand,
    Operands,
    OptionalAttr,
    OptionalOperand,
    Result,
    TensorType,
    Value,
    constant_int,
    join_mixed,
    shapes_are_compatible,
    split_mixed,
)


class RelayoutOp(DestinationStyle, NoEffect):
    """The packed tensor has one outer dimension for each plain one, and then a tile's."""

    source = Operand(TENSOR)
    dest = Operand(TENSOR)
    outer_dims_perm = OptionalAttr(I64_ARRAY)
    inner_dims_pos = Attr(I64_ARRAY)
    static_inner_tiles = Attr(STATIC_INDICES)
    result = Result(TENSOR)

    def __init__(
        self,
        source: Value,
        dest: Value,
        inner_dims_pos: Sequence[int],
        tiles: Sequence[Mixed],
        outer_dims_perm: Sequence[int] | None = None,
        **fields: Any,
    ) -> None:
        static, dynamic = split_mixed(tiles)
        super().__init__(
            source=source,
            dest=dest,
            outer_dims_perm=outer_dims_perm,
            inner_dims_pos=inner_dims_pos,
            static_inner_tiles=static,
            inner_tiles=dynamic,
            result=dest.type,
            **fields,
        )

    @property
    def destination_indices(self) -> Sequence[int]:
        return (1,)

    @property
    def plain(self) -> Value:
        return self.source if isinstance(self, PackOp) else self.dest

    @property
    def packed(self) -> Value:
        return self.dest if isinstance(self, PackOp) else self.source

    @property
    def _dynamic_tiles(self) -> Sequence[Value]:
        return self.schema.operands[-1].values(self)

    @property
    def tiles(self) -> list[Mixed]:
        return join_mixed(self.static_inner_tiles, self._dynamic_tiles)

    @property
    def tile_of_dim(self) -> dict[int, Mixed]:
        """By dimension of the plain tensor, in the order of the packed one's inner dimensions."""
        return dict(zip(self.inner_dims_pos, self.tiles, strict=True))

    @property
    def outer_order(self) -> Sequence[int]:
        """The plain dimension behind each outer dimension of the packed tensor."""
        return self.outer_dims_perm or range(len(shape_of(self.plain)))

    def packed_shape(self, plain: Sequence[int | None]) -> tuple[int | None, ...]:
        outer = list(plain)
        for dim, tile in zip(self.inner_dims_pos, self.static_inner_tiles, strict=True):
            size = outer[dim]
            outer[dim] = None if size is None or tile is None else -(-size // tile)
        return (*(outer[dim] for dim in self.outer_order), *self.static_inner_tiles)

    def verify(self) -> None:
        plain, packed = shape_of(self.plain), shape_of(self.packed)
        rank, positions = len(plain), self.inner_dims_pos
        if self.result.type is not self.dest.type:
            raise self.error("failed to verify that result type matches type of dest")
        if self.static_inner_tiles.count(None) != len(self._dynamic_tiles):
            raise self.error("expected one operand for each dynamic tile size")
        if any((size := constant_int(tile)) is not None and size <= 0 for tile in self.tiles):
            raise self.error("invalid zero tile factor")
        if len(set(positions)) != len(positions) or not all(0 <= dim < rank for dim in positions):
            raise self.error("invalid inner_dims_pos vector")
        if len(self.outer_order) != rank or not is_permutation(self.outer_order):
            raise self.error("outer_dims_perm must be a permutation or empty")
        if len(self.tiles) != len(positions):
            raise self.error("tiling factors must equal the number of dimensions to tile")
        if len(packed) != rank + len(positions):
            raise self.error(
                "packed rank != (unpacked rank + num tiling factors), "
                f"got {len(packed)} != {rank + len(positions)}"
            )
        if packed[rank:] != self.static_inner_tiles:
            raise self.error(
                "mismatch in inner tile sizes specified and shaped of tiled dimension in the "
                "packed type"
            )
        if not shapes_are_compatible(expected := self.packed_shape(plain), packed):
            wanted = self.packed.type_as(TensorType).replace(shape=expected)
            raise self.error(
                f"expected '{wanted}' for the packed domain value, got '{self.packed.type}'"
            )


class PackOp(RelayoutOp, name="linalg.pack"):
    """Cuts dimensions into tiles, padding the last ones, and moves the tiles innermost."""

    padding_value = OptionalOperand()
    inner_tiles = Operands(INDEX)

    @property
    def has_partial_tile(self) -> bool:
        """Whether the types show that some tile reaches beyond the source."""
        plain = shape_of(self.source)
        counts = dict(zip(self.outer_order, shape_of(self.dest), strict=False))
        for dim, tile in self.tile_of_dim.items():
            size, divisor = plain[dim], constant_int(tile) or counts[dim]
            if size is not None and divisor and size % divisor:
                return True
        return False

    def verify(self) -> None:
        if self.padding_value is None:
            if self.has_partial_tile:
                raise self.error(
                    "invalid tile factor or output size provided. Only full tiles are supported "
                    "when padding_value is not set"
                )
        elif self.padding_value.type is not element_of(self.source):
            raise self.error(
                f"expected padding_value has '{element_of(self.source)}' "
                f"but got: '{self.padding_value.type}'"
            )


class UnPackOp(RelayoutOp, name="linalg.unpack"):
    """Undoes a pack, and drops the padding."""

    inner_tiles = Operands(INDEX)
