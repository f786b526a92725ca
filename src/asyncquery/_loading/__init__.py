"""Loads problems and solvers from the names and paths that people give."""

BUILT_IN = ("imagawayaki", "colour-scheme", "range-sums")


def built_in_module(name: str, part: str) -> str:
    return f"asyncquery.solvers.{name.replace('-', '_')}.{part}"
