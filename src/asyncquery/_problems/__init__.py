"""Turns a name, a file or a package into a task: a judge with its cases, limits and scoring."""

BUILT_IN = ("imagawayaki", "colour-scheme", "range-sums")


def built_in_module(name: str, part: str) -> str:
    return f"asyncquery.solvers.{name.replace('-', '_')}.{part}"
