"""The rules: problems, cases, verdicts, timing and transcripts. No event loop is named here.

An exported package carries these modules as its validator, so they run on Python 3.9.
"""
