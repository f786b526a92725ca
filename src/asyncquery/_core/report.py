"""The result of one interaction, and its JSON form."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any

from .errors import Verdict
from .timing import Timing

_EXCHANGE_KEYS = ("query", "sent", "reply", "run", "stderr")


@dataclass
class Exchange:
    """One line from the solver, and the judge's lines up to the next.

    `solver`, `judge` and `waiting` are the seconds that each took, as in `Timing`.
    """

    query: int | None  # its number, if it is a query
    sent: str | None  # None when the judge speaks first
    reply: tuple[str, ...]
    solver: float = 0.0
    judge: float = 0.0
    waiting: float = 0.0
    run: int = 0  # which run of the solver it is with, where the judge starts several
    stderr: str = ""  # the debug output that the solver wrote before this line


def is_next_pass(exchange: Exchange) -> bool:
    """Tell whether this is the empty exchange that marks a fresh run taking its run's place."""
    return exchange.sent is None and not (exchange.reply or exchange.stderr)


@dataclass
class Report:
    """The result of one interaction. `message` explains the verdict, and `detail` adds to that."""

    verdict: Verdict
    message: str = ""
    queries: int = 0
    score: float | None = None
    size: int | None = None
    timing: Timing = field(default_factory=Timing)
    family: str | None = None
    seed: int | None = None
    test: str | None = None  # the name of the case's file
    budget: int | None = None  # the sum of the run's query limits
    margin: int | None = None  # queries to spare under the tightest of them
    cpu_time: float | None = None
    memory: float | None = None  # peak, in MiB
    detail: str = ""  # a traceback, the compiler's text or the end of stderr
    warnings: tuple[str, ...] = ()
    recent: tuple[Exchange, ...] = ()  # the last exchanges of a run that was not accepted
    solver: str = ""  # its name
    subtasks: dict[str, float] = field(default_factory=dict)  # their scores, when `run` judges all
    _input: bytes | None = field(default=None, repr=False)  # from a generator program, if it failed

    @property
    def accepted(self) -> bool:
        """Whether the verdict is AC."""
        return self.verdict is Verdict.AC

    def to_dict(self) -> dict[str, Any]:
        """Return the report as `--json` prints it."""
        return {
            **{key: value for key, value in vars(self).items() if key != "_input"},
            "verdict": self.verdict.value,
            "timing": dict(vars(self.timing)),
            "warnings": list(self.warnings),
            "recent": [
                {**{key: vars(each)[key] for key in _EXCHANGE_KEYS}, "reply": list(each.reply)}
                for each in self.recent
            ],
        }


def generated_input(report: Report) -> bytes | None:
    """Return the text that a generator program made for a case that failed."""
    return report._input


def report_from_dict(data: dict[str, Any]) -> Report:
    """Read a stored report. Raises KeyError, TypeError or ValueError if it is not one."""
    report = Report(**_known(Report, data))
    report.verdict = Verdict(report.verdict)
    report.timing = Timing(**_known(Timing, data["timing"]))
    report.warnings = tuple(map(str, report.warnings))
    report.recent = tuple(map(exchange_from_dict, data["recent"]))
    return report


def exchange_from_dict(data: dict[str, Any]) -> Exchange:
    """Read a stored exchange. Raises KeyError, TypeError or ValueError if it is not one."""
    exchange = Exchange(**_known(Exchange, data))
    if not isinstance(data["reply"], list) or not all(type(x) is str for x in data["reply"]):
        raise TypeError("reply is not a list of lines")
    exchange.reply = tuple(exchange.reply)
    return exchange


_JSON_TYPES = {"int": (int,), "float": (int, float), "str": (str,), "None": (type(None),)}


def _known(kind: Any, data: dict[str, Any]) -> dict[str, Any]:
    """Pick the keys of `data` that are fields of `kind`, and check the types of plain ones."""
    if not isinstance(data, dict):
        raise TypeError("expected an object")
    known = {}
    for item in fields(kind):
        if item.name in data and item.name != "_input":
            value = known[item.name] = data[item.name]
            allowed = [t for name in str(item.type).split(" | ") for t in _JSON_TYPES.get(name, ())]
            if allowed and type(value) not in allowed:
                raise TypeError(f"{item.name} should be {item.type}")
            if type(value) in (int, float) and item.name != "seed" and not abs(value) < 1e300:
                raise ValueError(f"{item.name} is out of range")
    return known
