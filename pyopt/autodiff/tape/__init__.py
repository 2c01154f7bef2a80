"""Gives the reverse sweep the primal values it uses: recomputed, reloaded, or from a tape."""

from pyopt.autodiff.tape.plan import TapePlan
from pyopt.autodiff.tape.recipes import Mirror

__all__ = ["Mirror", "TapePlan"]
