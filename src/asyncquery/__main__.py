"""Runs the command line, for `python -m asyncquery`."""

from ._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
