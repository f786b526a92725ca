"""Builds programs: their languages, sources and compilers, and the cache."""
