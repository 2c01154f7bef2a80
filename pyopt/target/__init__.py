"""One description of the machine that code is made for, and of what an operation costs on it."""
