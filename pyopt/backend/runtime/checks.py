"""Run-time checks, which report a failure at the op's place in the source and end the process."""

from __future__ import annotations

from pyopt.backend.llvm.code import Code, Parts, Range
from pyopt.backend.llvm.types import size_of
from pyopt.backend.llvm.values import NULL, Val, index, int32
from pyopt.backend.runtime import quarantine
from pyopt.backend.runtime.printing import printf
from pyopt.backend.translation.extents import reinterpreted_buffer
from pyopt.backend.translation.translator import Translator
from pyopt.backend.translation.views import View, byte_count
from pyopt.ir import MemRefType, Operation, Value, row_major_strides

_STDERR = int32(2)


def require(t: Translator, op: Operation, holds: Val, message: str, *numbers: Val) -> None:
    """`message` is a printf format with one `%lld` for each of `numbers`."""
    failure, after = t.fork(holds), t.current
    t.start(failure)
    fail(t, t.unit.string(str(op.loc)), message, *numbers)
    t.current = after


def fail(code: Code, place: Val, message: str, *arguments: Val) -> None:
    """Reports an error at `place`, and ends the process or the kernel."""
    text = f"%s: error: {message}\n"
    if code.unit.target.is_device:
        printf(code, text, place, *arguments)
        code.intrinsic("trap", result="void")
    else:
        code.library_call("fflush", "i32", NULL)
        report = code.unit.library_function("dprintf", "i32", "i32, ptr, ...")
        code.call("i32 (i32, ptr, ...)", report, _STDERR, code.unit.string(text), place, *arguments)
        # Not `exit`: its handlers would run beside the other threads of a parallel loop.
        code.library_call("_exit", "void", int32(1))
    code.emit("unreachable")


def check_index(t: Translator, op: Operation, position: Val, size: Val, dim: int) -> None:
    message = f"'{op.name}' index %lld is out of bounds for dimension {dim} of size %lld"
    require(t, op, t.compare("ult", position, size), message, position, size)


def check_access(t: Translator, op: Operation, view: View, indices: Parts, lanes: int = 1) -> None:
    """Of `lanes` elements in a row."""
    if t.options.sanitize:
        for dim, (position, size) in enumerate(zip(indices, view.sizes, strict=True)):
            check_index(t, op, position, size, dim)
        if lanes > 1:
            _check_distance(t, op, view, indices, index(lanes - 1))
        _check_elements(t, op, view, indices, index(0), lanes)


def check_lanes(
    t: Translator, op: Operation, view: View, indices: Parts, mask: Val, distances: Val
) -> None:
    """Of the elements that lie `distances` from `indices`, where `mask` is set."""

    def check_lane(lane: Val) -> None:
        with t.when(t.extract(mask, lane)):
            for dim, position in enumerate(indices[:-1]):
                check_index(t, op, position, view.sizes[dim], dim)
            _check_distance(t, op, view, indices, distance := t.extract(distances, lane))
            _check_elements(t, op, view, indices, distance, 1)

    if t.options.sanitize:
        t.repeat(Range(index(0), index(mask.lanes)), check_lane)


def _check_distance(
    t: Translator, op: Operation, view: View, indices: Parts, distance: Val
) -> None:
    """A vector may run on into the next row, where rows follow each other without a gap."""
    type_ = view.type
    dense = row_major_strides(type_.shape)
    strides = type_.strided_layout.strides if type_.strided_layout else None
    if type_.layout is not None and (strides != dense or None in dense) and indices:
        check_index(t, op, t.add(indices[-1], distance), view.sizes[-1], type_.rank - 1)
        return
    position, size = distance, t.product(view.sizes)
    for coordinate, stride in zip(indices, view.strides, strict=True):
        position = t.add(position, t.multiply(coordinate, stride))
    message = f"'{op.name}' element %lld is out of bounds for a memref of %lld elements"
    require(t, op, t.compare("ult", position, size), message, position, size)


def _check_elements(
    t: Translator, op: Operation, view: View, indices: Parts, distance: Val, count: int
) -> None:
    accessed = [value for value in op.operands if isinstance(value.type, MemRefType)][-1]
    start = view.address(t, [*indices[:-1], t.add(indices[-1], distance)] if indices else [])
    check_bytes(t, op, accessed, start, index(count * size_of(view.type.element)))


def check_bytes(t: Translator, op: Operation, accessed: Value, start: Val, count: Val) -> None:
    """That the buffer behind a memref is not freed, and holds `count` bytes from `start`."""
    if not t.options.sanitize:
        return
    check_live(t, op, t.view(accessed).allocated)
    buffer = reinterpreted_buffer(accessed)
    if buffer is not None and buffer in t.values:  # an outlined loop may not have received it
        whole = t.view(buffer)
        first = t.subtract(*(t.cast("ptrtoint", at, "i64") for at in (start, whole.base(t))))
        end, size = t.add(first, count), byte_count(t, whole)
        fits = t.binary("and", t.compare("ule", first, end), t.compare("ule", end, size))
        message = f"'{op.name}' bytes %lld to %lld are out of bounds for a buffer of size %lld"
        require(t, op, t.binary("or", fits, t.compare("eq", count, 0)), message, first, end, size)


def check_live(t: Translator, op: Operation, allocated: Val) -> None:
    if quarantine.is_kept(t):
        require(t, op, quarantine.is_live(t, allocated), f"'{op.name}' uses a freed buffer")


def check_slice(t: Translator, op: Operation, source: View, slice_: list[Parts]) -> None:
    """`slice_` holds the offsets, the sizes and the steps."""
    if t.options.sanitize:
        for dim, (first, size, step) in enumerate(zip(*slice_, strict=True)):
            check_size(t, op, size)
            with t.when(t.compare("ne", size, 0)):
                last = t.add(first, t.multiply(t.subtract(size, index(1)), step))
                check_index(t, op, first, source.sizes[dim], dim)
                check_index(t, op, last, source.sizes[dim], dim)


def check_size(t: Translator, op: Operation, size: Val) -> None:
    if t.options.sanitize and size.number is None:
        require(t, op, t.compare("sge", size, 0), f"'{op.name}' size %lld is negative", size)


def check_equal(t: Translator, op: Operation, what: str, found: Parts, expected: Parts) -> None:
    if t.options.sanitize:
        for ours, theirs in zip(found, expected, strict=True):
            if ours != theirs:
                message = f"'{op.name}' {what} %lld does not match %lld"
                require(t, op, t.compare("eq", ours, theirs), message, ours, theirs)


def check_divisor(t: Translator, op: Operation, divisor: Val) -> None:
    if t.options.sanitize:
        is_zero = t.any_lane(t.compare("eq", divisor, 0))
        require(t, op, t.binary("xor", is_zero, 1), f"'{op.name}' divides by zero")


def check_allocation(t: Translator, op: Operation, pointer: Val, size: Val) -> None:
    if t.options.sanitize:
        holds = t.binary("or", t.compare("ne", pointer, NULL), t.compare("eq", size, 0))
        require(t, op, holds, f"'{op.name}' cannot allocate %lld bytes", size)
