"""Makes a derivative of width 1 into one of any width, with loops over the lanes."""
