"""The host target: the meaning of gpu ops, as plain code for the CPU."""
