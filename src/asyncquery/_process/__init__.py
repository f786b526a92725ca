"""Starts programs, measures them and holds them to limits, on Linux or by a portable route."""
