"""Text to op graph: the lexer, Lark's table and runtime, and the state of a parse."""
