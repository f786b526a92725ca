"""The convention of online-judge-tools: the case file is optional, and exit status 0 accepts."""

from .base import Convention


class Oj(Convention):
    needs_case = False


CONVENTION = Oj()
