#!/usr/bin/env python3
"""Colour Scheme by the standard method, as a plain script."""

size = int(input())
colour, latest = [0], []
for item in range(1, size + 1):
    low, high = 0, len(latest)
    while low < high:
        middle = (low + high) // 2
        print("?", latest[middle], item, flush=True)
        low, high = (low, middle) if int(input()) == middle + 1 else (middle + 1, high)
    colour.append(low + 1 if low == len(latest) else colour[latest.pop(low)])
    latest.insert(0, item)
print("!", *colour[1:])
