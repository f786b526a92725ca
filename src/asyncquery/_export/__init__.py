"""Writes files for use elsewhere: standalone solvers, problem packages and starter files."""
