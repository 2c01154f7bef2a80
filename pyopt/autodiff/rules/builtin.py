"""Derivatives of the builtin dialect: the shadow of a view is that view of the shadow."""

from pyopt.autodiff.sweeps.forward import linear_tangent, tangent_rule
from pyopt.autodiff.sweeps.reverse import adjoint_rules
from pyopt.dialects import builtin

tangent_rule(builtin.PartsCastOp)(linear_tangent)
adjoint_rules.add(builtin.PartsCastOp, lambda op, sweep: None)
