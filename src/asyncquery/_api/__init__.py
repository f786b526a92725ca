"""Holds the library's entry points, such as `run` and `stress`, and converts their arguments."""
