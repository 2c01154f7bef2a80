"""The numbers of Python and NumPy: their types, and arithmetic on them."""
