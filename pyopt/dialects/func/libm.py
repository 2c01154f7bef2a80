"""The functions of C's math library whose results depend on their arguments alone."""

from __future__ import annotations

from pyopt.ir import F32, F64, I32, I64, FloatType, FunctionLike, FunctionType, Type

# The arguments and then the result: `f` is the float type, `i` an int and `l` a long.
_NAMES_BY_SIGNATURE = {
    "ff": """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs
        floor j0 j1 lgamma log log10 log1p log2 logb nearbyint rint round roundeven sin sinh sqrt
        tan tanh tgamma trunc y0 y1""",
    "fff": "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder",
    "ffff": "fma",
    "fif": "ldexp scalbn",
    "iff": "jn yn",
    "fi": "ilogb",
    "fl": "llrint llround lrint lround",
}
_SIGNATURES = {name: code for code, names in _NAMES_BY_SIGNATURE.items() for name in names.split()}
_SUFFIXES = {F64: "", F32: "f"}
# From a symbol to its function, by the name for doubles, and its float type.
SYMBOLS = {name + end: (name, type_) for name in _SIGNATURES for type_, end in _SUFFIXES.items()}
# With one of these, the program says that the declaration stands for code of its own.
_OVERRIDES = ("enzyme.tangent", "enzyme.adjoint", "llvm.emit_c_interface")


def symbol_for(name: str, number: FloatType) -> str:
    return name + _SUFFIXES[number]


def type_of(symbol: str) -> FunctionType:
    name, number = SYMBOLS[symbol]
    types: dict[str, Type] = {"f": number, "i": I32, "l": I64}
    *inputs, result = (types[letter] for letter in _SIGNATURES[name])
    return FunctionType(tuple(inputs), (result,))


def declared_by(function: FunctionLike) -> str | None:
    """The function of libm that this declares, if any, by its name for doubles."""
    symbol = function.sym_name
    if symbol not in SYMBOLS or not function.is_declaration:
        return None
    is_overridden = any(key in function.attributes for key in _OVERRIDES)
    is_as_in_c = function.function_type is type_of(symbol)
    return SYMBOLS[symbol][0] if is_as_in_c and not is_overridden else None
