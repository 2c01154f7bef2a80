"""Python itself: its statements, expressions, scopes and calls."""
