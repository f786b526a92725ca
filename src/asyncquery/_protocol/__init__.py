"""What a solver says and how it reads replies.

Exported solvers embed these modules, so they keep to Python 3.8 and to imports that cost nothing.
"""
