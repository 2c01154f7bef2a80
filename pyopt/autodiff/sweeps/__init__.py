"""Forward and reverse mode: the walks that apply the rules to a function."""
