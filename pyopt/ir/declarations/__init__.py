"""What an op's class is made of: fields, their constraints, traits and interfaces."""
