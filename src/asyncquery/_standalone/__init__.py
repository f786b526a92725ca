"""Runs one side of a dialogue as a process of its own, on stdin and stdout.

Like the core, this needs only the standard library of Python 3.9.
"""
