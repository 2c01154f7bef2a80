"""The one way to write arithmetic, loops and accesses, in a pass or in a kernel."""
