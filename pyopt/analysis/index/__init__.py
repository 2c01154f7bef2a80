"""The one algebra of indices, sizes and bounds, and the one reader from SSA values into it."""

from pyopt.analysis.index.algebra import (
    ONE,
    ZERO,
    Index,
    Leaf,
    Nonlinear,
    Size,
    Term,
    Variable,
    evaluate,
    evaluate_map,
    maximum,
    minimum,
    product,
)
from pyopt.analysis.index.axes import Axis
from pyopt.analysis.index.queries import (
    apply_map,
    as_index,
    as_indices,
    axes_of,
    index_of,
    is_natural,
    known_divisor,
    most_trips,
    size_of,
    sizes_of,
)
from pyopt.analysis.index.reader import IndexReader, is_modest
