"""Turns the parts of a problem that are written for one test into those for several in a run.

The case is then a list of tests, and its size is the sum of theirs.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any, Callable

from ..generators import split
from .fields import Fields

MAX_TESTS = 1_000_000


@dataclass(frozen=True)
class SeveralTests:
    """Wraps each of a problem's functions for one test in one for up to `most` tests."""

    most: int
    least_size: int  # of one test

    def generator(self, generate: Callable[[Random, int], Any]) -> Callable[[Random, int], Any]:
        """Wrap a generator, so that it splits the size among a random number of tests."""

        def generate_tests(rng: Random, size: int) -> list[Any]:
            most = max(1, min(self.most, size // max(1, self.least_size)))
            # One large test, the most small ones, and every scale between them all break solutions.
            count = round(most ** min(1.0, max(0.0, 1.4 * rng.random() - 0.3)))
            return [generate(rng, each) for each in split(rng, size, count, least=self.least_size)]

        return generate_tests

    def lister(self, every: Callable[[int], Iterable[Any]]) -> Callable[[int], Iterable[Any]]:
        """Wrap `every`, so that each test that it lists is a case by itself."""
        return lambda size: ([test] for test in every(size))

    def reader(self, read_case: Callable[[Fields], Any]) -> Callable[[Fields], Any]:
        """Wrap `read_case`, so that it reads the number of tests and then each of them."""

        def read_tests(fields: Fields) -> list[Any]:
            tests, total = [], 0
            for _ in range(fields.integer("the number of tests", 1, self.most)):
                fields._size = None
                tests.append(read_case(fields))
                total += fields._size or 0
            fields._size = total
            return tests

        return read_tests

    def writer(self, write_case: Callable[[Any], Iterable[Any]]) -> Callable[[Any], Iterable[Any]]:
        """Wrap `write_case`, so that it writes the number of tests and then each of them."""

        def write_tests(tests: list[Any]) -> Iterator[Any]:
            yield len(tests)
            for test in tests:
                yield from write_case(test)

        return write_tests
