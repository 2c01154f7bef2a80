"""What a request for a derivative asks for, and the signature that follows from it."""

from __future__ import annotations

from typing import Literal, NamedTuple

from pyopt.ir import (
    ANY_MEMREF,
    ComplexType,
    EnumAttr,
    FloatType,
    FunctionType,
    MemRefType,
    TensorType,
    Type,
    UnrankedType,
    element_type,
)

Mode = Literal["forward", "reverse"]

ACTIVE = ("enzyme_active", "enzyme_activenoneed")
DUPLICATED = ("enzyme_dup", "enzyme_dupnoneed")
CONSTANT = ("enzyme_const", "enzyme_constnoneed")


class ActivityAttr(EnumAttr):
    mnemonic = "enzyme.activity"
    cases = (*ACTIVE, *DUPLICATED, *CONSTANT)


def holds_floats(type_: Type) -> bool:
    """Whether it is a float or a complex number of them, or a container of those at any depth."""
    while (element := element_type(type_)) is not type_:
        type_ = element
    return isinstance(type_.element if isinstance(type_, ComplexType) else type_, FloatType)


def is_returned(activity: str) -> bool:
    """Whether the derivative gives back the primal value of a result with this activity."""
    return not activity.endswith("noneed")


def widened(type_: Type, width: int) -> Type:
    """The type that holds `width` derivatives of a value."""
    if width == 1:
        return type_
    if isinstance(type_, UnrankedType):
        raise ValueError(f"cannot give the unranked '{type_}' a width; cast it to a ranked type")
    if isinstance(type_, MemRefType):
        return MemRefType((width, *type_.shape), type_.element, None, type_.memory_space)
    if isinstance(type_, TensorType):
        return TensorType((width, *type_.shape), type_.element)
    return TensorType((width,), type_)


class Request(NamedTuple):
    """Everything that determines a derivative, but for the function."""

    mode: Mode
    activity: tuple[str, ...]
    ret_activity: tuple[str, ...]
    width: int = 1
    strong_zero: bool = False
    atomic_add: bool = False
    in_kernel: bool = False  # whether the function is one thread of a GPU kernel

    def derivative_type(self, primal: FunctionType) -> FunctionType:
        """Raises ValueError if the activities do not suit the function."""
        self._check(primal)
        inputs: list[Type] = []
        results: list[Type] = []
        gradients: list[Type] = []
        for type_, activity in zip(primal.inputs, self.activity, strict=True):
            inputs.append(type_)
            if activity not in CONSTANT:
                (gradients if activity in ACTIVE else inputs).append(widened(type_, self.width))
        for type_, activity in zip(primal.results, self.ret_activity, strict=True):
            if is_returned(activity):
                results.append(type_)
            if activity not in CONSTANT:
                (inputs if activity in ACTIVE else results).append(widened(type_, self.width))
        return FunctionType(tuple(inputs), (*results, *gradients))

    def _check(self, primal: FunctionType) -> None:
        if self.width < 1:
            raise ValueError(f"width must be positive, not {self.width}")
        for what, name, activities, types in (
            ("argument", "activity", self.activity, primal.inputs),
            ("result", "ret_activity", self.ret_activity, primal.results),
        ):
            if len(activities) != len(types):
                raise ValueError(
                    f"'{name}' has {len(activities)} entries, but needs one for each {what} "
                    f"of the function, which has {len(types)}"
                )
            for index, (activity, type_) in enumerate(zip(activities, types, strict=True)):
                if advice := self._objection(activity, type_, what):
                    raise ValueError(
                        f"{what} #{index} of type '{type_}' cannot be {activity}: {advice}"
                    )

    def _objection(self, activity: str, type_: Type, what: str) -> str | None:
        is_memref = isinstance(type_, ANY_MEMREF)
        if activity in CONSTANT:
            return None
        if "!llvm." in str(type_):
            return "a raw pointer or a struct has no shadow; pass a memref, or use enzyme_const"
        if self.mode == "forward":
            return "forward mode takes enzyme_dup or enzyme_const" if activity in ACTIVE else None
        if what == "result" and is_memref:
            return "reverse mode has no seed for it; write to an enzyme_dup argument instead"
        if activity in DUPLICATED:
            return "use enzyme_active and pass a seed" if what == "result" else None
        if is_memref:
            return "use enzyme_dup and pass a shadow"
        return None if holds_floats(type_) else "only floats have derivatives; use enzyme_const"
