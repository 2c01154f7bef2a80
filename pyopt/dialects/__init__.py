"""One package per dialect: its ops, and beside them `folds` and `patterns`, loaded on demand."""
