"""What is legal: integer sets, ranges of loops, dependences and the checks that rest on them."""
