"""From the names and paths that people give, to problems and solvers."""

BUILT_IN = ("imagawayaki", "colour-scheme", "range-sums")


def built_in_module(name: str, part: str) -> str:
    return f"asyncquery.solvers.{name.replace('-', '_')}.{part}"
