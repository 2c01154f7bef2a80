"""Questions about the primal code: what is active, and what the reverse sweep can still read."""
