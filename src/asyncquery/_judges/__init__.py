"""The kinds of judge: a Python function, a program, a checker, a transcript or a sample."""
