"""From affine and scf ops to the Loop IR."""
