#!/usr/bin/env python3
"""Colour Scheme as a setter would write it for another tool. With one argument, it suits oj."""

import sys

accepted, rejected = (42, 43) if sys.argv[2:] else (0, 1)
with open(sys.argv[1]) as case:
    size, *colours = map(int, case.read().split())
print(size, flush=True)
while (words := sys.stdin.readline().split())[:1] == ["?"]:
    print(len(set(colours[int(words[1]) - 1 : int(words[2])])), flush=True)
is_right = len(set(zip(words[1:], colours))) == len(set(colours)) == len(set(words[1:]))
sys.exit(accepted if is_right and len(words) == size + 1 else rejected)
