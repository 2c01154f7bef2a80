"""The Loop IR, its dependences, a cost model, schedules, and their expansion to scf and vector."""

from pyopt.build.accesses import Buffer, LocalVariable
from pyopt.build.scalars import Scalar
from pyopt.loops.analysis.dependences import Dependence, dependences
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.building.kernel import KernelBuilder
from pyopt.loops.building.nests import LoopNest, loop_nests
from pyopt.loops.codegen.emitter import emit
from pyopt.loops.modeling.cost import CostModel
from pyopt.loops.parallelism import Parallelism, loop_parallelism
from pyopt.loops.reading.outside import UnsupportedError
from pyopt.loops.reading.reader import Nest, read_nest
from pyopt.loops.regions import replace_nest
from pyopt.loops.schedule import Schedule, Step
from pyopt.target.machines import Target
from pyopt.target.selection import target_of

__all__ = [
    "Buffer",
    "CostModel",
    "Dependence",
    "KernelBuilder",
    "LocalVariable",
    "LoopNest",
    "Nest",
    "Parallelism",
    "Scalar",
    "Schedule",
    "ScheduleError",
    "Step",
    "Target",
    "UnsupportedError",
    "dependences",
    "emit",
    "loop_nests",
    "loop_parallelism",
    "read_nest",
    "replace_nest",
    "target_of",
]
