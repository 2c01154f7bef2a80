"""Writes LLVM IR as text, and has LLVM optimize and compile it."""
