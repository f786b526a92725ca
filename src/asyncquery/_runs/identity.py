"""Makes the header of a results file, which tells whether a later run may resume from it.

The keys, the defaults and their order here are part of the file format: to change one would stop
stored results from resuming. A new field that can change a verdict gets a new key, with a default
that leaves it out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._building.build import build_identity
from .._building.cache import fingerprint
from .._building.graders import takes_fifos
from .._dialogue.file_judge import Generator, Test
from .._dialogue.program_judge import ProgramJudge
from .._problems.scoring import Grader, Group
from .._problems.task import Task, TimeRule
from .._rules.case import Case
from .._rules.conventions.base import Scoring
from .._rules.limits import SettledLimits
from .._rules.textfiles import read_bytes
from .work import Setup

_NO_DEFAULT = object()
_ONCE_MEANT_FIFOS = re.compile(rb"\b(argv\s*\[2]|args\s*\[1])")


def describe(
    setup: Setup, more_facts: Sequence[object] = (), further: Sequence[Path] = ()
) -> dict[str, Any]:
    """Make the header. Its fingerprint covers all else that can change a verdict.

    `further` are the files that only the compilers know of.
    """
    task, specs, limits = setup.task, setup.specs, setup.limits
    sources = [*task.judge.files(), *(path for each in specs for path in each.files())]
    judge = task.judge.identity()
    if task.min_score is not None:
        judge = [judge, task.min_score, task.minimize]
    facts = [judge, *(each.identity() for each in specs)]
    facts += _corrected_user_io(setup)
    facts += _describe_limits(limits)
    facts += [*describe_tests(task), *more_facts]
    # A header of release 1.0 has no fingerprint, but by lacking these it shows that it had neither.
    newer: dict[str, Any] = {} if task.min_score is None else {"min_score": task.min_score}
    newer |= {"choice_of_tests": "given"} if task.timed_as else {}
    return {
        "problem": task.name,
        "solver": ", ".join(each.name for each in specs),
        "code": fingerprint([], sources),
        "limits": {"time": limits.time, "memory": limits.memory},
        **setup.plan.header(),
        **newer,
        "fingerprint": fingerprint(facts, task.files()),
        "further_code": fingerprint([], further) if further else None,
    }


def describe_tests(task: Task) -> list[object]:
    """Describe a task's tests and their groups, but not the contents of their files."""
    return [_describe_group(task.groups), *map(_describe_test, task.tests)]


def describe_time_rule(rule: TimeRule | None) -> object:
    """Describe the rule by which a package's time limit is derived."""
    if rule is None:
        return None
    return _Unquoted(f"TimeRule(multiplier={rule.multiplier!r}, resolution={rule.resolution!r})")


def _corrected_user_io(setup: Setup) -> Iterator[str]:
    """Mark each solver that release 1.1 joined to its manager otherwise, misled by its stub."""
    judge = setup.task.judge
    if isinstance(judge, ProgramJudge) and judge.convention == "cms" and judge.fifo_io is None:
        for spec in setup.specs:
            stubs = [x for x in spec.stubs() if x.is_file() and x.suffix not in (".h", ".hpp")]
            took_fifos = any(_ONCE_MEANT_FIFOS.search(read_bytes(each)) for each in stubs)
            if took_fifos != takes_fifos(stubs).answer:
                yield f"user_io of {spec.name}"


class _Unquoted(str):
    """Text that a fingerprint takes as it stands, without the quotes of a string."""

    def __repr__(self) -> str:
        return str(self)


def _describe_limits(limits: SettledLimits) -> list[float]:
    of_solver = limits.time, limits.memory, limits.wall, limits.output
    return [float(each) for each in (*of_solver, limits.judge_time, limits.judge_memory)]


def _describe_group(group: Group) -> dict[str, object]:
    members = [_describe_group(x) if isinstance(x, Group) else x for x in group.members]
    return _without_defaults(
        ("name", group.name, _NO_DEFAULT),
        ("members", members, _NO_DEFAULT),
        ("aggregation", group.aggregation, "sum"),
        ("most", group.most, None),
        ("breaks", group.breaks, False),
        ("verdict_rule", group.verdict_rule, "first_error"),
        ("accepts_if_any", group.accepts_if_any, False),
        ("counts", group.counts, True),
        ("reject_score", group.reject_score, 0),
        ("requires", list(group.requires), _NO_DEFAULT),
        ("scale", group.scale, 1),
        ("weights", group.weights, _NO_DEFAULT),
        ("threshold", group.threshold, None),
        ("takes_last", group.takes_last, False),
        ("grader", group.grader and _describe_command(group.grader), None),
    )


def _describe_test(test: Test) -> dict[str, object]:
    """Describe a test, wherever its files lie. Their contents count elsewhere."""
    start = test.start  # the rest of it is filled in for each run
    how = [list(start.arguments), start.files and start.files.name, start.counts_stderr, None]
    return _without_defaults(
        ("name", test.name, ""),
        ("input", test.input and test.input.name, None),
        ("answer", test.answer and test.answer.name, None),
        ("arguments", list(test.arguments), []),
        ("start", how, [[], None, False, None]),
        ("scoring", test.scoring and _describe_scoring(test.scoring), None),
        ("generator", test.generator and _describe_command(test.generator), None),
        ("model", test.model and build_identity(test.model), None),
        ("checker_arguments", list(test.checker_arguments), []),
        ("generated", test.generated and _describe_generated(test.generated), None),
    )


def _describe_scoring(scoring: Scoring) -> dict[str, object]:
    return _without_defaults(
        ("full", scoring.full, None),
        ("most", scoring.most, None),
        ("is_open", scoring.is_open, True),
        ("counts", scoring.counts, True),
    )


def _describe_command(command: Generator | Grader) -> dict[str, object]:
    return {"program": build_identity(command.program), "arguments": list(command.arguments)}


def _describe_generated(case: Case) -> dict[str, object]:
    return {"size": case.size, "seed": case.seed, "family": case.family}


def _without_defaults(*fields: tuple[str, object, object]) -> dict[str, object]:
    """Make a dict of each (key, value, default) whose value is not its default."""
    return {key: value for key, value, default in fields if value != default}
