"""Names a case: by its size, seed and family, by its file, or by its value."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Case:
    """A generated case, a case file, or the hidden value itself.

    Attributes:
        size: The size of a generated case; by default the problem's largest.
        seed: The seed of a generated case; by default 0.
        family: Which of the problem's generators makes it; by default the first.
        file: The path of a case file, or the name of a package's test.
        value: What a judge in Python gets as its case.
    """

    size: int | None = None
    seed: int | None = None
    family: str | None = None
    file: Path | str | None = None
    value: Any = None
    # The generator's random choices, which stand in for the seed in a shrunk case.
    _draws: list[int] | None = field(default=None, repr=False)
