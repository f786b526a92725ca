"""Solves Range Sums 2 in at most 2N queries: about N on large values, and 3N/2 on tiny ones.

Each label covers an interval [start, end] of the prefix sums, and a query gives the span of two.
One query against a pivot near the left gives a label's end, provided that it lies to the pivot's
right. A second query checks that, and is asked only where the left side is really possible.
"""

from __future__ import annotations

from bisect import insort
from random import Random
from typing import Any, AsyncGenerator

from asyncquery import ask, batch, read, stop_on, tell

MOST = 10**9
WATCHED = 5  # guesses this near the pivot are checked, to find the labels beyond it


async def solve() -> AsyncGenerator[Any, Any]:
    yield stop_on(-1)
    size = yield read(int)
    labels = list(range(1, size + 1))
    Random(size).shuffle(labels)
    axis = Axis(labels[0], labels[1], (yield ask("?", labels[0], labels[1])))
    await axis.guess(labels[2:])
    await axis.remove_doubt()
    order, values = await axis.read_off()
    if order.index(1) > order.index(2):
        order, values = order[::-1], values[::-1]
    position = {label: place for place, label in enumerate(order, 1)}
    yield tell("!", [position[label] for label in range(1, size + 1)], values)


class Axis:
    """What is known of each label's interval on the axis of prefix sums."""

    def __init__(self, pivot: int, anchor: int, span: int) -> None:
        self.pivot = pivot  # near the left; its start is known
        self.anchor = anchor  # the rightmost; its end is known
        self.start = {pivot: 0}
        self.end = {anchor: span}
        self.unchecked: dict[int, tuple[int, int]] = {}  # label: (its pivot, their span)

    def guessed_end(self, label: int) -> int:
        pivot, span = self.unchecked[label]
        return self.start[pivot] + span

    async def check(self, label: int) -> bool:
        """Ask a label's second query, and tell whether its guess was right."""
        start, end, anchor = self.start, self.end, self.anchor
        guess = self.guessed_end(label)
        pivot, span = self.unchecked.pop(label)
        to_anchor = await ask("?", label, anchor)
        if max(span, to_anchor) < end[anchor] - start[pivot]:
            start[label], end[label] = end[anchor] - to_anchor, guess
        elif to_anchor < span:
            start[anchor], end[label] = guess - to_anchor, guess
            self.anchor = label
        else:
            start[label] = end[anchor] - to_anchor
            end[pivot] = start[label] + span
        return label in end

    async def guess(self, labels: list[int]) -> None:
        """Ask each label's first query, while moving the pivot left and the anchor right."""
        nearest = [self.end[self.anchor]]
        done = 0
        while done < len(labels):
            pivot, group = self.pivot, labels[done : done + 1 + done // 8]
            done += len(group)
            for label, span in zip(group, await batch(ask("?", pivot, x) for x in group)):
                self.unchecked[label] = pivot, span
                guess = self.start[pivot] + span
                if len(nearest) == WATCHED and nearest[-1] < guess <= self.end[self.anchor]:
                    continue
                if await self.check(label):
                    insort(nearest, guess)
                    del nearest[WATCHED:]
                elif self.start[label] < self.start[self.pivot]:
                    self.pivot = label

    def doubtful(self) -> list[int]:
        """List the labels that could lie left of their pivots, given that no value exceeds MOST."""
        reach = min(self.start.values()) - MOST
        latest_end = {
            pivot: self.end.get(pivot, self.start[pivot] + MOST)
            for pivot in {pivot for pivot, _ in self.unchecked.values()}
        }
        return [
            x for x, (pivot, span) in self.unchecked.items() if latest_end[pivot] - span >= reach
        ]

    async def remove_doubt(self) -> None:
        """Check the doubtful labels from right to left, as one often settles its predecessor."""
        start, end = self.start, self.end
        guessed_at: dict[int, list[int]] = {}
        for label in self.unchecked:
            guessed_at.setdefault(self.guessed_end(label), []).append(label)
        # Any of these could be the predecessor instead, until a third query finds its end.
        endless = [label for label in start if label not in end and label != self.pivot]
        spare, known_ends = 2, set(end.values())

        while doubtful := self.doubtful():
            for label in sorted(doubtful, key=self.guessed_end, reverse=True):
                if label not in self.unchecked:
                    continue
                pivot = self.unchecked[label][0]
                is_right = await self.check(label)
                known_ends.add(end[label if is_right else pivot])
                if not is_right:
                    endless += [label] * (start[label] > start[self.pivot])
                    continue
                claims = [x for x in guessed_at.get(start[label], ()) if x in self.unchecked]
                rivals = [x for x in endless if start[x] < start[label] and x not in end]
                if len(claims) != 1 or len(rivals) > spare:
                    continue
                spare -= len(rivals)
                for rival in rivals:
                    end[rival] = start[self.pivot] + await ask("?", self.pivot, rival)
                    known_ends.add(end[rival])
                if start[label] not in known_ends:
                    del self.unchecked[claims[0]]
                    end[claims[0]] = start[label]
                    known_ends.add(start[label])
                    spare += 1

    async def read_off(self) -> tuple[list[int], list[int]]:
        """Return the labels from left to right, and their values."""
        start, end = self.start, self.end
        end.update((label, self.guessed_end(label)) for label in self.unchecked)
        order = sorted({*start, *end}, key=lambda x: start[x] if x in start else end[x] - 1)
        first, last = order[0], order[-1]
        edges = [start[first]]
        for label, following in zip(order, order[1:]):
            if label in end or following in start:
                edges.append(end[label] if label in end else start[following])
            elif label == first:
                edges.append(end[last] - await ask("?", following, last))
            else:
                edges.append(start[first] + await ask("?", first, label))
        edges.append(end[last])
        return order, [right - left for left, right in zip(edges, edges[1:])]
