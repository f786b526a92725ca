"""Holds dialogues whose other side we do not start: a remote judge, or a client of `serve`."""
