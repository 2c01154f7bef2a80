"""Custom syntax of the bufferization dialect."""

from pyopt.dialects import bufferization
from pyopt.syntax import op_format, print_cast, shape

shape("CAST_OP", bufferization.CloneOp)(print_cast)
op_format(
    "BUFFERIZATION_ALLOC_OP",
    bufferization.AllocTensorOp,
    "($dynamic_sizes){ copy($copy)}{ size_hint=$size_hint}$attrs : type($result)",
)
op_format(
    "BUFFERIZATION_TO_TENSOR_OP",
    bufferization.ToTensorOp,
    " $buffer{ $restrict}{ $writable}$attrs : type($buffer) to type($result)",
)
op_format(
    "BUFFERIZATION_TO_BUFFER_OP",
    bufferization.ToBufferOp,
    " $tensor{ $read_only}$attrs : type($tensor) to type($result)",
)
op_format(
    "BUFFERIZATION_MATERIALIZE_OP",
    bufferization.MaterializeInDestinationOp,
    " $source in{ $restrict}{ $writable} $dest$attrs : type($op)",
)
