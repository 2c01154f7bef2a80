"""What compiled code needs while it runs: heap, checks, printing, threads and the JIT."""
