"""The Loop IR and its scheduler."""
