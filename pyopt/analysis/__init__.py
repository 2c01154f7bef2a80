"""Facts about a program that passes share: indices, integer sets and memory."""
