"""The steps of a schedule. Each takes a loop and what stands around it, and gives a new node.

A step that cannot be taken, or would change the result, raises ScheduleError with the reason.
"""
