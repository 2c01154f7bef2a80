"""Gives each tensor a buffer, which it shares with its predecessor wherever that is safe."""

from pyopt.memory.bufferize.rules import Use, bufferizers, decompositions, operand_uses

__all__ = ["Use", "bufferizers", "decompositions", "operand_uses"]
