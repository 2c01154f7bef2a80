"""Gives the reverse sweep the primal values it uses: recomputed, reloaded, or from a tape."""

from pyopt.autodiff.tape.mirrors import Mirror
from pyopt.autodiff.tape.plan import TapePlan

__all__ = ["Mirror", "TapePlan"]
