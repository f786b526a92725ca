"""Holds the rules: problems, cases, the wire, verdicts, time, and a judge on stdio.

An exported package carries these modules, so they need only the standard library of Python 3.9.
"""
