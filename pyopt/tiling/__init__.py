"""Tiling and fusion, composed from one interface.

Each function either makes its whole change or raises `Refusal` and leaves the meaning of the IR as
it was. Loops are changed in place, so a reference to one stays good.
"""

from pyopt.analysis.index import Index
from pyopt.tiling.consumers import fuse_consumer, fuse_consumers
from pyopt.tiling.interface import Dimension, Refusal, Span, Tile, Tiled, Tiler, tilers, whole
from pyopt.tiling.producers import fuse_into, fuse_producer, fuse_producers
from pyopt.tiling.tile import TiledNest, distribute, tile

__all__ = [
    "Dimension",
    "Index",
    "Refusal",
    "Span",
    "Tile",
    "Tiled",
    "TiledNest",
    "Tiler",
    "distribute",
    "fuse_consumer",
    "fuse_consumers",
    "fuse_into",
    "fuse_producer",
    "fuse_producers",
    "tile",
    "tilers",
    "whole",
]
