"""How the ops of each dialect become LLVM IR: one module for each, loaded on first use."""
