"""Where paths meet: after a branch, at the head of a loop, and at a call that is not inlined.

A *form* says what the things that arrive in one variable have in common, and so which values of IR
must carry the rest. `widen` finds it, `pack` takes a thing apart, and `unpack` puts one together.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from pyopt.analysis.index import ZERO, Index
from pyopt.build.buffers import allocate
from pyopt.dialects import arith
from pyopt.dialects.arrays import cast_to
from pyopt.frontend.arrays.elementwise import fill
from pyopt.frontend.arrays.shapes import as_memref, filled, has_plain_layout, is_row_major, stand_in
from pyopt.frontend.arrays.storage import (
    NdArray,
    computed,
    copied,
    is_small,
    of_memref,
    positions,
    uninitialized,
)
from pyopt.frontend.facts import is_known_in
from pyopt.frontend.interface import CollectionType, DType, NDArrayType, NumberType, element_of
from pyopt.frontend.language.scopes import (
    UNBOUND,
    Conflict,
    Maybe,
    State,
    container_type,
    items_of,
    parts_of,
)
from pyopt.frontend.numbers.types import (
    STATIC_NUMBERS,
    DynamicNumber,
    common_type,
    convert,
    describe,
    is_number,
    number_type,
    register_type,
    require_fit,
)
from pyopt.frontend.writer import AliasClass, Dynamic, Thing, Writer
from pyopt.ir import I1, Type, Value

DEAD = object()  # what arrives on a path along which the variable is not read


@dataclass(frozen=True)
class ArrayForm:
    dtype: DType
    shape: tuple[Index | None, ...]
    is_plain: bool  # in its layout
    is_row_major: bool  # in NumPy, which decides whether its `ravel` is a view
    is_writable: bool
    list_depth: int
    is_listed: bool
    is_shared: bool  # with another variable, or with the caller
    memories: frozenset[AliasClass]  # those from before the join that it may share
    is_new: bool = True  # on each path through the branch or the loop's body
    is_computed: bool = False  # on one of them, and not just passed on


@dataclass(frozen=True)
class ContainerForm:
    kind: CollectionType  # without items
    items: tuple[Form, ...]
    is_own: bool = True  # made in this function, and held by one variable


@dataclass(frozen=True)
class MaybeForm:
    present: Form
    otherwise: object


@dataclass(frozen=True)
class Same:
    """One thing on all paths, which needs no value."""

    identity: Hashable
    thing: Thing = field(compare=False)
    form: Form = field(compare=False)  # for when another arrives


Form: TypeAlias = NumberType | ArrayForm | ContainerForm | MaybeForm | Same | Conflict | None


def _identity(thing: Thing) -> Hashable:
    return repr(thing) if isinstance(thing, (*STATIC_NUMBERS, str, np.dtype)) else id(thing)


def _describe(form: Form) -> str:
    match form:
        case ArrayForm():
            return "a list" if form.list_depth else f"a {len(form.shape)}-D array"
        case ContainerForm():
            return f"a {form.kind.container.__name__} of {len(form.items)}"
        case Same():
            return describe(form.thing)
    return "a number" if isinstance(form, NumberType) else "None"


def _are_alike(form: ArrayForm, array: NdArray) -> bool:
    """Whether to promote them changes no more than the rounding of what follows."""
    return form.dtype == array.dtype or {form.dtype.kind, array.dtype.kind} <= {"f", "c"}


def array_forms(forms: Iterable[Form]) -> Iterator[ArrayForm]:
    for form in forms:
        match form:
            case ArrayForm():
                yield form
            case ContainerForm(_, items):
                yield from array_forms(items)
            case MaybeForm(present):
                yield from array_forms([present])


class Join:
    """It is made just before its branch or loop is written. `before` is the state there.

    An array that no other variable holds may be copied. So may another, unless either is written
    later on; `shares` says that an earlier attempt has found this to be so.
    """

    def __init__(
        self, w: Writer, before: State, scope_born: int, key: Hashable, shares: bool
    ) -> None:
        self._w, self._scope_born, self._key, self._shares = w, scope_born, key, shares
        self.place = w.mark()
        self._outer = {id(part): part for thing in before.values() for part in parts_of(thing)}
        self._memory = AliasClass(self.place.time)  # of all that is shared and made within
        self._holders = Counter[AliasClass]()
        self._counts = Counter[int]()
        self._is_entry = self._is_loop = False
        self._sums = set[str]()
        self._has_homes = False
        self._homes: dict[int, NdArray] = {}

    # Finding the forms

    def widen(
        self,
        forms: Mapping[str, Form],
        state: State,
        names: Collection[str],
        is_entry: bool = False,
    ) -> dict[str, Form]:
        """The writer stands at the end of the path. `is_entry` if that leads into a loop."""
        parts = list(parts_of(state))
        self._counts = Counter(map(id, parts))
        arrays = (part for part in parts if isinstance(part, NdArray))
        self._holders = Counter(memory for array in arrays for memory in array.data.memories)
        self._is_entry, self._is_loop = is_entry, is_entry or self._is_loop
        if is_entry and not forms:
            self._sums = {name for name in names if isinstance(state.get(name), STATIC_NUMBERS)}
        widened = {}
        for name in names:
            form, thing = forms.get(name), state.get(name, DEAD)
            if name in self._sums and isinstance(form, NumberType) and isinstance(thing, NdArray):
                # As in `total = 0` before `total += row`. The number starts as an array.
                own = self._merge_array(None, thing)
                dtype = common_type(form, NumberType(own.dtype)).dtype
                if own.is_computed and None not in own.shape:
                    form = replace(own, dtype=dtype)
            widened[name] = self._widen(form, thing)
        return widened

    def _widen(self, form: Form, thing: Thing) -> Form:
        if thing is DEAD or isinstance(form, Conflict):
            return form
        if isinstance(thing, Conflict):
            return thing
        if form is None and self._is_outer(thing):
            return Same(_identity(thing), thing, self._merge(None, thing))
        if isinstance(form, Same):
            return form if form.identity == _identity(thing) else self._mixed(form, thing)
        return self._merge(form, thing)

    def _mixed(self, form: Same, thing: Thing) -> Form:
        if (thing is None or thing is UNBOUND) and not isinstance(form.form, MaybeForm):
            return MaybeForm(form, thing)
        return self._widen(form.form, thing)

    def _is_outer(self, thing: Thing) -> bool:
        is_made = (isinstance(part, Dynamic | list | dict) for part in parts_of(thing))
        return id(thing) in self._outer or not any(is_made)

    def _merge(self, form: Form, thing: Thing) -> Form:
        if thing is None or thing is UNBOUND or isinstance(thing, Maybe):
            present, otherwise = DEAD, thing
            if isinstance(thing, Maybe):
                present, otherwise = thing.thing, thing.otherwise
            if not isinstance(form, MaybeForm):
                return MaybeForm(self._widen(form, present), otherwise)
            if form.otherwise is otherwise:
                return MaybeForm(self._widen(form.present, present), otherwise)
            return Conflict("is None on one path and has no value on another")
        if isinstance(form, MaybeForm):
            return replace(form, present=self._widen(form.present, thing))
        if is_number(thing) and isinstance(form, NumberType | None):
            return common_type(number_type(thing), form or number_type(thing))
        if isinstance(thing, NdArray) and isinstance(form, ArrayForm | None):
            if form and not (self._is_loop or form.list_depth or _are_alike(form, thing)):
                return Conflict(f"holds {form.dtype} on one path and {thing.dtype} on another")
            if form is None or (len(form.shape), form.list_depth) == (thing.ndim, thing.list_depth):
                return self._merge_array(form, thing)
        elif (items := items_of(thing)) is not None and isinstance(form, ContainerForm | None):
            form = form or ContainerForm(container_type(thing), (None,) * len(items))
            if form.kind == container_type(thing) and len(form.items) == len(items):
                is_own = (
                    self._w.is_made_since(thing, self._scope_born) and self._counts[id(thing)] == 1
                )
                forms = tuple(map(self._widen, form.items, items))
                return ContainerForm(form.kind, forms, form.is_own and is_own)
        if form is None:
            return Conflict(f"is {describe(thing)} that differs from one path to another")
        return Conflict(f"is {_describe(form)} on one path and {describe(thing)} on another")

    def _merge_array(self, form: ArrayForm | None, array: NdArray) -> ArrayForm:
        memories, place = array.data.memories, self.place
        is_shared = any(m.born < self._scope_born or self._holders[m] > 1 for m in memories)
        is_new = array.data.is_allocation and all(m.born > place.time for m in memories)
        is_home = any(array.data is home.data for home in self._homes.values())
        known = (n if is_known_in(place.marker.block, n) else None for n in array.shape)
        own = ArrayForm(
            array.dtype,
            tuple(known),
            has_plain_layout(array),
            is_row_major(array),
            array.is_writable,
            array.list_depth,
            any(memory.is_listed for memory in memories),
            is_shared,
            frozenset(m for m in memories if is_shared and m.born <= place.time),
            is_new or is_home or self._is_entry,
            is_new and not is_home,
        )
        if form is None:
            return own
        sizes = zip(form.shape, array.shape, strict=True)
        return ArrayForm(
            np.promote_types(form.dtype, own.dtype),
            tuple(old if old and self._w.are_equal(old, new) else None for old, new in sizes),
            form.is_plain and own.is_plain,
            form.is_row_major and own.is_row_major,
            form.is_writable and own.is_writable,
            form.list_depth,
            form.is_listed or own.is_listed,
            form.is_shared or own.is_shared,
            form.memories | own.memories,
            form.is_new and own.is_new,
            form.is_computed or own.is_computed,
        )

    # Choosing how arrays pass

    def plan(self, forms: Iterable[Form]) -> None:
        """Large arrays get buffers of their own before the join, if each path computes them.

        Loops over those are analysed far better than loops over a memref that is passed along.
        """
        large = [form for form in array_forms(forms) if not self._is_in_registers(form)]
        self._homes = {}
        # To copy one that is only passed on, as in `old, u = u, step(u)`, costs no more than that.
        costs = [form.shape for form in large if form.is_new and form.is_computed]
        self._has_homes = bool(costs) and all(
            (form.is_new or form.shape in costs) and None not in form.shape and self._may_copy(form)
            for form in large
        )

    def _may_copy(self, form: ArrayForm) -> bool:
        return not (form.is_shared and self._shares)

    def _is_in_registers(self, form: ArrayForm) -> bool:
        return is_small(form.shape) and self._may_copy(form)

    def _home(self, form: ArrayForm) -> NdArray:
        if id(form) not in self._homes:
            with self._w.back_at(self.place):
                home = uninitialized(self._w, filter(None, form.shape), form.dtype)
            self._homes[id(form)] = self._as_copy(form, home)
        return self._homes[id(form)]

    def _as_copy(self, form: ArrayForm, array: NdArray) -> NdArray:
        if form.is_shared:
            array.data.memories |= {*form.memories, self._memory}
            self._w.expect_unwritten(array.data.memories, self._key, self.place.time)
        return self._dressed(form, array)

    def _dressed(self, form: ArrayForm, array: NdArray) -> NdArray:
        array.data.is_contiguous &= form.is_row_major
        if form.is_listed:
            self._w.expect_listed(array.data.memories)
        return replace(array, is_writable=form.is_writable, list_depth=form.list_depth)

    def _memref_type(self, form: ArrayForm) -> Type:
        return NDArrayType(
            form.dtype, tuple(n.static if n else None for n in form.shape), form.is_plain
        ).ir

    def types(self, forms: Iterable[Form]) -> Iterator[Type]:
        for form in forms:
            match form:
                case NumberType():
                    yield register_type(form)
                case ArrayForm() if self._is_in_registers(form):
                    yield from [element_of(form.dtype)] * len(self._positions(form))
                case ArrayForm() if not self._has_homes:
                    yield self._memref_type(form)
                case ContainerForm():
                    yield from self.types(form.items)
                case MaybeForm():
                    yield from (I1, *self.types([form.present]))

    @staticmethod
    def _positions(form: ArrayForm) -> list[tuple[Index, ...]]:
        return positions(list(filter(None, form.shape)))

    # Passing things

    def pack(self, forms: Mapping[str, Form], state: State) -> list[Value]:
        moves: list[tuple[NdArray, NdArray]] = []
        values = [v for n, f in forms.items() for v in self._pack(f, state.get(n, DEAD), moves)]
        for home, source in moves:  # each source is a formula, which a change of its home spares
            fill(self._w, home, source)
            home.data.note_change(self._w, is_mutation=False)
        return values

    def _pack(self, form: Form, thing: Thing, moves: list[tuple[NdArray, NdArray]]) -> list[Value]:
        w = self._w
        match form:
            case NumberType():
                require_fit(w, thing, form.dtype, ", which it is on another path; use int()")
                return [convert(w, 0 if thing is DEAD else thing, form.dtype, register_type(form))]
            case ArrayForm():
                return self._pack_array(form, thing, moves)
            case ContainerForm():
                if not form.is_own:
                    w.changeable.pop(id(thing), None)
                items = items_of(thing) or [DEAD] * len(form.items)
                pairs = zip(form.items, items, strict=True)
                return [value for pair in pairs for value in self._pack(*pair, moves)]
            case MaybeForm() if isinstance(thing, Maybe):
                return [thing.is_present, *self._pack(form.present, thing.thing, moves)]
            case MaybeForm():
                thing = DEAD if thing is form.otherwise else thing
                flag = arith.constant(w.b, I1, thing is not DEAD)
                return [flag, *self._pack(form.present, thing, moves)]
        return []

    def _pack_array(
        self, form: ArrayForm, array: Thing, moves: list[tuple[NdArray, NdArray]]
    ) -> list[Value]:
        w = self._w
        if is_number(array):
            if None in form.shape:
                raise w.error("a variable is a number before this loop and an array in it")
            array = filled(w, list(filter(None, form.shape)), array, form.dtype)
        if self._is_in_registers(form):
            places = self._positions(form)
            elements = (0 if array is DEAD else array.element(w, at) for at in places)
            return [convert(w, element, form.dtype) for element in elements]
        if self._has_homes:
            home = self._home(form)
            if array is not DEAD and array is not home:
                moves.append((home, copied(w, array)))
            return []
        if array is DEAD:
            sizes = [ZERO if n is None or n.terms else n for n in form.shape]
            buffer = allocate(w.b, sizes, element_of(form.dtype))
        else:
            if array.dtype != form.dtype:
                what = "a variable that changes its dtype"
                array = (
                    stand_in(w, array, what, form.dtype)
                    if form.is_shared
                    else copied(w, array, form.dtype)
                )
            buffer = as_memref(w, array)
            # It may be written under its new name.
            array.data.note_change(w, is_mutation=False)
        return [cast_to(w.b, buffer, self._memref_type(form))]

    def unpack(self, forms: Mapping[str, Form], values: Sequence[Value]) -> State:
        supply, state = iter(values), {}
        for name, form in forms.items():
            if form is not None:
                state[name] = self._unpack(form, supply, name if name.isidentifier() else None)
        return state

    def _unpack(self, form: Form, values: Iterator[Value], name: str | None) -> Thing:
        def take() -> Value:
            value = next(values)
            value.name = name
            return value

        w = self._w
        match form:
            case Same():
                return form.thing
            case NumberType():
                return DynamicNumber(take(), form)
            case ArrayForm() if self._is_in_registers(form):
                type_ = NumberType(form.dtype)
                elements = {at: DynamicNumber(take(), type_) for at in self._positions(form)}
                shape = filter(None, form.shape)
                return self._as_copy(
                    form, computed(w, shape, form.dtype, lambda at: elements[tuple(at)])
                )
            case ArrayForm() if self._has_homes:
                return self._home(form)
            case ArrayForm():
                memories = (
                    {*form.memories, self._memory} if form.is_shared else {AliasClass(w.now())}
                )
                return self._dressed(form, of_memref(take(), form.dtype, memories, form.shape))
            case ContainerForm():
                container = form.kind.assemble([self._unpack(f, values, name) for f in form.items])
                return w.own(container) if form.is_own else container
            case MaybeForm():
                is_present, present = next(values), self._unpack(form.present, values, name)
                if present is None or isinstance(present, Conflict):
                    return present or form.otherwise
                return Maybe(present, is_present, form.otherwise)
        return form
