"""The solver's side of a dialogue: the requests that it makes, and how it reads the replies.

Nothing here does I/O. Exported solvers embed these modules, so they run on Python 3.8 and import
nothing that is slow to load, not even `typing`.
"""
