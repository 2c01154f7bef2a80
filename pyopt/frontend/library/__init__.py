"""The functions and methods of Python and NumPy that translated code may call."""
