"""Rewrites of a graph of linalg ops, after which it passes over less memory."""
