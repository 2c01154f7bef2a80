"""Finds the schedule that the cost model likes best."""
