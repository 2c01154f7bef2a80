"""Runs the independent iterations of a loop, its *items*, side by side: each in a lane of its own.

It works on ops, and so takes the bodies that the Loop IR cannot describe or would take too long on.
"""
