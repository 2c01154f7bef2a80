"""Builds a function of loops from Python, and shows and pins the schedules of its nests."""
