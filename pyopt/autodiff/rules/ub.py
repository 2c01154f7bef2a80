"""A poison memref may stand where an active one does, and then has a poison shadow."""

from pyopt.autodiff.sweeps.forward import linear_tangent, tangent_rule
from pyopt.autodiff.sweeps.reverse import adjoint_rules
from pyopt.dialects import ub

tangent_rule(ub.PoisonOp)(linear_tangent)
adjoint_rules.add(ub.PoisonOp, lambda op, sweep: None)
