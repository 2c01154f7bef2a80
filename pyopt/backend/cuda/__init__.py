"""The CUDA target: kernels as PTX, and host code that calls the driver API."""
