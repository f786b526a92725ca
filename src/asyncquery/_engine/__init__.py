"""Holds one interaction: the stage, and each kind of solver that can stand on it."""
