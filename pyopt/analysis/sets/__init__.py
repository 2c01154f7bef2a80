"""Questions about sets of integer points: the one bridge to isl, with a limit on its work."""

from pyopt.analysis.sets.formulas import (
    Formula,
    TooComplexError,
    all_of,
    any_of,
    equal,
    exists,
    indices_in,
    negation,
    precedes,
)
from pyopt.analysis.sets.questions import (
    ANY_SIGN,
    EQUAL,
    NEGATIVE,
    POSITIVE,
    Signs,
    connected,
    implies,
    is_satisfiable,
    load_isl,
    projection,
    sign_patterns,
)
