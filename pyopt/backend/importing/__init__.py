"""Reads the IR that LLVM prints into ops of the llvm dialect.

It takes what the rules write and what LLVM's optimizer makes of that. Metadata is left out.
"""
