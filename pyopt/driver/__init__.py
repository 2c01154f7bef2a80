"""The standard pipelines, the Python API and the command line."""
