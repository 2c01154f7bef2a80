"""`--check-gradients` and `--check-passes`: running the user's program to catch wrong numbers."""

from __future__ import annotations

from pyopt.dialects.builtin import ModuleOp
from pyopt.driver.checks.gradients import check_gradients
from pyopt.driver.checks.inputs import InputMaker
from pyopt.driver.checks.passes import check_passes
from pyopt.driver.job import Job


def run_check(job: Job, module: ModuleOp) -> int:
    """Prints a report, and gives the exit status."""
    inputs = InputMaker(module, job.check_inputs, job.check_sizes, job.check_seed)
    check = check_gradients if job.action == "check-gradients" else check_passes
    return 0 if check(job, module, inputs) else 1
