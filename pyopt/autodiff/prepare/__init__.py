"""Brings a copy of the primal function to the form that the rules expect."""
