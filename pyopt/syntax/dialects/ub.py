"""Custom syntax of the ub dialect."""

from pyopt.dialects import ub
from pyopt.syntax import op_format

op_format("UB_POISON_OP", ub.PoisonOp, "$attrs{ <$value>} : type($result)")
