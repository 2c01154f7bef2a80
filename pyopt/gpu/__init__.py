"""GPU kernels: outlining, mapping loops to a grid, and the host target."""
