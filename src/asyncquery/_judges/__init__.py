"""Implements each kind of judge: a function, a program, a checker, a transcript or a sample."""
