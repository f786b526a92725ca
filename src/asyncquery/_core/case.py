"""Which case to judge."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Case:
    """A generated case, a case file, or the hidden value itself.

    A generated case defaults to the largest size, seed 0 and the problem's first family.
    """

    size: int | None = None
    seed: int | None = None
    family: str | None = None
    file: Path | str | None = None
    value: Any = None
    # The generator's random choices, which stand in for the seed in a shrunk case.
    _draws: list[int] | None = field(default=None, repr=False)
