"""Dialogues whose other side is not ours to start: a remote judge, or a client of our server."""
