"""NumPy's arrays: where their elements are, views of them, and loops over them."""
