"""Lowers transfers to loads and stores: of rows where those are contiguous, else of elements."""

from __future__ import annotations

from pyopt.build.accesses import load_if
from pyopt.build.control import if_then
from pyopt.dialects import arith, memref, vector
from pyopt.dialects.arrays import size_of
from pyopt.dialects.vector.origins import Position, positions
from pyopt.ir import I1, Builder, MemRefType, Rewriter, Value, VectorType
from pyopt.lowering.vectors.movement import transposed
from pyopt.lowering.vectors.rows import assemble, converted, lowers, moved, part_at, row_type


class _Window:
    """What a transfer touches, with its dimensions in the order of the memref's."""

    def __init__(self, op: vector.TransferOp, b: Builder) -> None:
        base, whole = op.base.type_as(MemRefType), op.vector_type
        trailing = whole.shape[len(op.base_dims) :]
        if base.element is not (VectorType(trailing, whole.element) if trailing else whole.element):
            raise op.error(f"cannot move '{whole}' as elements of type '{base.element}'")
        self._op, self._b = op, b
        self._dims = sorted(dim for dim in op.base_dims if dim is not None)
        # The vector's dimension for each of the window's, and then for each of an element's.
        self.order = [*map(op.base_dims.index, self._dims), *range(len(op.base_dims), whole.rank)]
        self.type = whole.replace(shape=tuple(whole.shape[dim] for dim in self.order))
        ends_in_row = self._dims[-1:] == [base.rank - 1] and not trailing
        self.by_rows = ends_in_row and vector.has_contiguous_rows(base)
        # The number of dimensions that are stepped through one access at a time.
        self.depth = len(self._dims) - self.by_rows
        self._mask = self._combined_mask()

    def _combined_mask(self) -> Value | None:
        op, b = self._op, self._b
        along = self.order[: len(self._dims)]
        if all(op.in_bounds[dim] for dim in along):
            return op.mask
        bounds = []
        for base_dim, dim in zip(self._dims, along, strict=True):
            if op.in_bounds[dim]:
                bounds.append(arith.index_value(b, op.vector_type.shape[dim]))
            else:
                size = arith.index_value(b, size_of(b, op.base, base_dim))
                bounds.append(b.folded(arith.SubIOp(size, op.indices[base_dim])))
        inside = b.value(vector.CreateMaskOp(VectorType(self.type.shape[: len(along)], I1), bounds))
        return inside if op.mask is None else b.value(arith.AndIOp(inside, op.mask))

    def locate(self, position: Position) -> tuple[list[Value], Value | None]:
        """The indices of one access, and its mask or condition if it has one."""
        indices = moved(self._b, self._op.indices, self._dims, position)
        if self._mask is None:
            return indices, None
        return indices, part_at(self._b, self._mask, position if self._dims else [0])


@lowers(vector.TransferReadOp)
def lower_read(op: vector.TransferReadOp, b: Rewriter) -> None:
    window, whole = _Window(op, b), op.vector_type

    def read(position: Position) -> Value:
        (indices, mask), row = window.locate(position), row_type(window.type)
        if not window.by_rows:
            return load_if(b, mask, op.base, indices, op.padding)
        if mask is None:
            return b.value(vector.LoadOp(row, op.base, indices))
        padding = b.value(vector.BroadcastOp(op.padding, row))
        return b.value(vector.MaskedLoadOp(op.base, indices, mask, padding))

    order = [dim for dim in range(whole.rank) if dim not in window.order] + window.order
    repeated = whole.replace(shape=tuple(whole.shape[dim] for dim in order))
    value = converted(b, vector.BroadcastOp, assemble(b, window.type, window.depth, read), repeated)
    b.replace(op, transposed(b, value, [order.index(dim) for dim in range(whole.rank)]))


@lowers(vector.TransferWriteOp)
def lower_write(op: vector.TransferWriteOp, b: Rewriter) -> None:
    window = _Window(op, b)
    value = transposed(b, op.value_to_store, window.order)
    for position in positions(window.type.shape[: window.depth]):
        (indices, mask), part = window.locate(position), part_at(b, value, position)
        if not window.by_rows:
            (b if mask is None else if_then(b, mask)).insert(memref.StoreOp(part, op.base, indices))
        elif mask is None:
            b.insert(vector.StoreOp(part, op.base, indices))
        else:
            b.insert(vector.MaskedStoreOp(op.base, indices, mask, part))
    b.erase(op)
