"""gpu: what threads run, and what the host asks of the CUDA driver."""

from pyopt.backend.rules.gpu import device, host  # noqa: F401  (they register)
