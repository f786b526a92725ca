"""Edits a generator's recorded choices to make them simpler, with no knowledge of the problem."""

from __future__ import annotations

from .._core.draws import Streams


def without(streams: Streams, size: int, start: int, count: int) -> Streams:
    """Drop `count` of a case's `size` items, from each stream that grows with the size."""
    shorter = {}
    for site, draws in streams.items():
        each = len(draws) / size
        if len(draws) >= size - 1 and len(draws) > 1:
            each = max(1, round(each))
        elif len(draws) == 1:
            each = 0
        shorter[site] = draws[: int(start * each)] + draws[int((start + count) * each) :]
    return shorter


def ranked(streams: Streams, only: str | None = None) -> Streams:
    """Return the smallest choices that keep their order and their ties."""
    compressed = dict(streams)
    for site in streams if only is None else [only]:
        rank = {draw: place for place, draw in enumerate(sorted(set(streams[site])))}
        compressed[site] = [rank[draw] for draw in streams[site]]
    return compressed


def replaced(streams: Streams, site: str, places: list[int], draw: int) -> Streams:
    """Return the choices with `draw` at each of these places in one site's stream."""
    draws = list(streams[site])
    for place in places:
        draws[place : place + 1] = [draw]
    return {**streams, site: draws}
