from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

from .._api.arguments import as_task, python_problem
from .._core.case import Case
from .._core.transcripts import TranscriptWriter
from .._views.reports import report_view
from .._views.text import safe
from .cases import case_from
from .judge_command import judge_link
from .process import Output
from .status import status_of

_COMFORTABLE_SIZE = 5


class _Person:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._is_over = False

    async def send(self, data: bytes) -> None:
        print(safe(data.decode("utf-8", "replace")), end="", file=self._output.file, flush=True)

    async def receive(self) -> bytes:
        if sys.stdin.isatty() and not self._is_over:
            print("> ", end="", file=sys.stderr, flush=True)
        return b"" if self._is_over else sys.stdin.buffer.readline(1 << 20)

    async def hang_up(self, last_words: bytes) -> None:
        await self.send(last_words)
        self._is_over = True


def main(options: Namespace) -> int:
    output, task, case = Output(False), as_task(options.problem), case_from(options) or Case()
    problem = python_problem(task)
    if case.file is None and case.size is None:
        case.size = max(problem.sizes[0], min(problem.sizes[1], _COMFORTABLE_SIZE))
    case = task.resolve(case)
    print(f"You are the solver of {safe(problem.name)}. Ctrl-D gives up.", file=sys.stderr)
    with (
        TranscriptWriter(Path(options.transcript)) if options.transcript else nullcontext() as saved
    ):
        report = judge_link(problem, case, _Person(output), saved)
        if saved is not None:
            saved.finish(report)
    report.recent = ()
    output.show(report_view(report, problem.name, brief=True))
    return status_of([report.verdict])
