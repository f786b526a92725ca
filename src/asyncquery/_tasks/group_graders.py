"""Defines the grade of a group of tests, and runs the Kattis graders that decide one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._core.errors import Fault, Verdict
from .._programs.host import Host
from .._programs.program import Program

# A package knows four verdicts. Each of our finer ones counts as the first that is listed here.
COUNTS_AS = {"PE": ["WA"], "QLE": ["WA"], "ILE": ["TLE"], "MLE": ["RTE"], "OLE": ["WA", "RTE"]}
FATAL = (Verdict.CE, Verdict.JE)  # no rule of a group can excuse these

_RULING = re.compile(r"(AC|WA|TLE|RTE|MLE|OLE|JE)\s+([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)")


class Grade(NamedTuple):
    """The verdict and the score of a test or of a group."""

    verdict: Verdict
    score: float
    message: str = ""  # explains a verdict that no test's report does


@dataclass
class Grader:
    """A program that reads a verdict and a score for each member of a group, and prints its own.

    It runs once for each distinct input, however many solvers lead to that input.
    """

    program: Program
    arguments: Sequence[str]
    _rulings: dict[str, Grade] = field(default_factory=dict, repr=False, compare=False)

    async def run(self, members: Sequence[Grade]) -> None:
        """Have the program rule on these grades, so that `grade` can answer."""
        text = _as_input(members)
        if _without_asking(members) is None and text not in self._rulings:
            try:
                self._rulings[text] = await self._ask(text)
            except Fault as fault:
                self._rulings[text] = Grade(Verdict.JE, 0, fault.message)

    def grade(self, members: Sequence[Grade]) -> Grade:
        """Return the program's ruling on grades that `run` has been given."""
        ruling = _without_asking(members) or self._rulings[_as_input(members)]
        for member in members:  # its verdict may be finer than the one that the program saw
            if ruling.verdict is not Verdict.AC and _code(member) == ruling.verdict.value:
                return member._replace(score=ruling.score)
        return ruling

    async def _ask(self, text: str) -> Grade:
        from .package_tools import run_helper

        async with Host() as host:
            ended, output = await run_helper(self.program, host, self.arguments, text.encode())
        if (fault := ended.fault("the grader")) is not None:
            raise fault
        said = output.decode("utf-8", "replace").strip()
        if (found := _RULING.fullmatch(said)) is None:
            raise Fault(Verdict.JE, f"the grader said {said[:40]!r}, not a verdict and a score")
        verdict, score = Verdict(found[1]), float(found[2])
        message = "" if verdict is Verdict.AC else f"the grader gave {verdict}"
        return Grade(verdict, int(score) if score.is_integer() else score, message)


def _without_asking(members: Sequence[Grade]) -> Grade | None:
    """Grade an empty group, or one with a verdict that a grader cannot overrule."""
    fatal = (each for each in members if each.verdict in FATAL)
    return next(fatal, None) if members else Grade(Verdict.AC, 0)


def _code(grade: Grade) -> str:
    return COUNTS_AS.get(grade.verdict.value, [grade.verdict.value])[0]


def _as_input(members: Sequence[Grade]) -> str:
    return "".join(f"{_code(each)} {float(each.score)}\n" for each in members)
