"""Op graph to text: the printer, and the names and aliases that it gives."""
