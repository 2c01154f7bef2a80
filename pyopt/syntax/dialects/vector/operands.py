"""Helpers that the rules of the vector dialect share."""

from __future__ import annotations

from pyopt.ir import Type, Value, VectorType
from pyopt.syntax import Reader, Token, expect_type


def expect_vector(type_: Type) -> VectorType:
    return expect_type(type_, VectorType, "vector type")


def optional_use(r: Reader, name: Token | None, type_: Type) -> Value | None:
    return None if name is None else r.use(name, type_)
