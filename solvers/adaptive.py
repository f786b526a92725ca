"""Helpers for the built-in adversaries, which decide a case while the solver asks about it."""

from __future__ import annotations

from typing import Any, Dict, Iterable, NamedTuple


class Adaptive(NamedTuple):
    """Marks a case as an adversary's plan. In a case file, the word `adaptive` follows it."""

    plan: Any


class FirstMention(Dict[int, int]):
    """Gives each label the next position when it is first mentioned, so shuffling is no help."""

    def __init__(self, positions: Iterable[int]) -> None:
        self._positions = iter(positions)

    def __missing__(self, label: int) -> int:
        self[label] = next(self._positions)
        return self[label]


def centre_out(size: int) -> list[int]:
    """List the positions 1..size, starting with those nearest to the middle."""
    return sorted(range(1, size + 1), key=lambda position: abs(2 * position - size - 1))


def inverse(permutation: list[int]) -> list[int]:
    """Return the position of each value in a permutation of 1..N."""
    inverted = [0] * len(permutation)
    for index, value in enumerate(permutation, 1):
        inverted[value - 1] = index
    return inverted
