"""Opens a solver in gdb, with the input that it had in an interaction."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from .._api.edit_loop import build_alone
from .._building.build import files_of
from .._building.cache import Lease
from .._building.graders import takes_fifos
from .._building.languages import Language
from .._building.layout import lay_out
from .._building.program import Program
from .._dialogue.batch_judge import BatchJudge
from .._dialogue.file_judge import FileJudge
from .._dialogue.judging import Judge, SolverSpec
from .._dialogue.program_judge import ProgramJudge
from .._dialogue.wiring import Copies
from .._problems.task import Task
from .._process.launching import Start
from .._rules.conventions import convention_named
from .._rules.errors import Fault, UsageError, Verdict
from .._rules.limits import MIB, settle
from .._rules.report import Exchange, Report
from .._rules.textfiles import read_bytes
from .._rules.traffic import binary_of
from .process import complete, warn

_MEMORY = 1024  # MiB, for the stack and for commands that name a size
_FRAMES = 15
# Even -Og optimises variables out.
_UNOPTIMISED = {"c": ["-O0"], "cpp": ["-O0"], "rust": ["-Copt-level=0"], "cargo": ["-Copt-level=0"]}
# A panic ends in an ordinary exit, with no signal for gdb to stop at.
_PANICS = {"rust": "rust_panic", "cargo": "rust_panic", "go": "runtime.fatalpanic"}
# The sanitizers would report and exit, which leaves nothing to look at.
_STOP_IN_GDB = {
    "ASAN_OPTIONS": "detect_leaks=0:abort_on_error=1",
    "UBSAN_OPTIONS": "abort_on_error=1",
}
# A crash stops deep in a library. This runs in gdb's Python, and goes up to the user's own code.
_SELECT_OWN_FRAME = """\
python
frame = gdb.newest_frame() if gdb.selected_thread() else None
while frame:
    source = frame.find_sal().symtab
    if source and source.fullname().startswith({places!a}):
        break
    frame = frame.older()
if frame:
    frame.select()
    gdb.execute("frame")
end
"""


def check_debuggable(solver: object) -> Program:
    """Return the solver as it is built for gdb. Raises UsageError if gdb cannot open it."""
    instead = "gdb debugs native code, such as C, C++, Rust and Go"
    advice = "`asyncquery replay` prints a transcript's replies for any other debugger"
    if not isinstance(solver, Program):
        raise UsageError(f"{instead}, and this solver is Python; {advice}")
    if solver.sandbox:
        raise UsageError("gdb would run the solver outside the sandbox: leave out one of the two")
    language = _language_of(solver)
    if language is not None and "{out}" not in language.run[0]:
        raise UsageError(f"{instead}, and {solver} is {language.name}; {advice}")
    if shutil.which("gdb") is None:
        raise UsageError("--gdb needs gdb, which is not on the path (on Debian: apt install gdb)")
    flags = _UNOPTIMISED.get(language.name, []) if language else []
    return replace(solver, flags=(*flags, *solver.flags))


def check_judge(judge: Judge, solver: SolverSpec) -> None:
    """Raise UsageError unless this judge gives the solver an input that gdb can give it too."""
    if not isinstance(judge, ProgramJudge):
        return
    wiring, has_fifos = convention_named(judge.convention).wiring, judge.fifo_io
    if has_fifos is None and wiring == "fifos":
        has_fifos, _ = takes_fifos(solver.stubs())
    if wiring == "stand-in" or has_fifos:
        raise UsageError("--gdb gives replies on stdin, so not with --tool or with FIFOs")


def _language_of(program: Program) -> Language | None:
    layout = lay_out(program, Lease()) if isinstance(program.source, Path) else None
    return layout.language if layout else None


class Feed(NamedTuple):
    """What one run of a solver was given."""

    data: bytes
    about: str  # names the data for the user
    file: str = ""  # in its folder, that holds the data; empty for stdin
    start: Start = Start()


def feed_of(report: Report, dialogue: Sequence[Exchange], task: Task | None, given: object) -> Feed:
    """Return what the run that a report is about was given. `given` names its case, or is None."""
    if task is None or not isinstance(judge := task.judge, FileJudge):
        return _replies(report, dialogue, Start(), copies=1)
    case = task.resolve(report.test if given is None else given)
    start = case.value.start if case.value else Start()
    if isinstance(judge, ProgramJudge):
        return _replies(report, dialogue, start, judge.processes)
    assert isinstance(judge, BatchJudge)
    seconds = settle(None, task.limits).judge_time
    content = complete(lambda: task.cases.content(case, report, seconds))
    data = read_bytes(content) if isinstance(content, Path) else content or b""
    return Feed(data, "the case", judge.infile)


def _replies(report: Report, dialogue: Sequence[Exchange], start: Start, copies: int) -> Feed:
    run = _last_run(report, dialogue)
    lines = [line for exchange in dialogue if exchange.run == run for line in exchange.reply]
    parts = [binary_of(line) if report._is_binary else None for line in lines]
    if report._is_binary and None in parts:
        warn("the first replies were recorded as text, so gdb has a newline after each of those")
    data = b"".join(x or f"{line}\n".encode("utf-8", "replace") for x, line in zip(parts, lines))
    which = f" of run {run + 1}" if any(exchange.run for exchange in dialogue) else ""
    start = Copies(copies, fifo_io=False).start(start, run, ())
    return Feed(data, f"the replies{which}", start=start)


def open_in_gdb(program: Program, report: Report, feed: Feed, stdout: IO[str]) -> None:
    """Run gdb until the user leaves it. It stops at the crash, or at `main` if there was none."""
    try:
        built = complete(lambda: build_alone(program))
    except Fault as fault:
        raise UsageError(f"{fault.message}\n{fault.detail}".rstrip()) from None
    (executable, *arguments), variables = built.for_memory(_MEMORY)
    environment = os.environ | {os.fsdecode(k): os.fsdecode(v) for k, v in variables.items()}
    with tempfile.TemporaryDirectory(prefix="asyncquery-") as folder:
        replies, script, work = (Path(folder, name) for name in ("replies", "script", "work"))
        replies.write_bytes(b"" if feed.file else feed.data)
        # A source that had to be renamed is compiled from a copy beside the executable.
        places = (*map(str, files_of(program)), os.path.dirname(executable) + os.sep)
        script.write_text(_SELECT_OWN_FRAME.format(places=places))
        work.mkdir()
        built.copy_data_to(work)
        if feed.start.files is not None:
            shutil.copytree(feed.start.files, work, dirs_exist_ok=True)
        if feed.file:
            (work / feed.file).write_bytes(feed.data)
        arguments += feed.start.arguments
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        commands = [f"set cwd {built.folder or work}"]
        commands.append(f"set args {join(arguments)} < {join([str(replies)])}")
        commands += _starting(_language_of(program), report.verdict is Verdict.RTE, script)
        warn(f"gdb has {feed.about} as the solver's input; `run` starts it again")
        words = ["gdb", "-quiet", *(x for each in commands for x in ("-ex", each)), executable]
        _hand_over(words, environment | _STOP_IN_GDB, stdout)


def _starting(language: Language | None, crashes: bool, script: Path) -> list[str]:
    """List the commands that run the solver up to its crash, or else up to its first line."""
    name = language.name if language else ""
    if not crashes:
        return ["tbreak main.main", "run"] if name == "go" else ["start"]
    breakpoints = [f"break {_PANICS[name]}"] if name in _PANICS else []
    return [*breakpoints, "run", f"backtrace {_FRAMES}", f"source {script}"]


def _last_run(report: Report, dialogue: Sequence[Exchange]) -> int:
    """Find which run of the solver the report is about, counted from 0."""
    if named := re.match(r"run (\d+), ", report.message):
        return int(named[1]) - 1
    return dialogue[-1].run if dialogue else 0


def _hand_over(words: list[str], environment: dict[str, str], stdout: IO[str]) -> None:
    if sys.platform != "win32":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_STACK)
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_STACK, (_MEMORY * MIB, hard))
    stdout.flush()
    # Ctrl-C is gdb's. It would inherit SIG_IGN, so the handler is one that does nothing.
    before = signal.signal(signal.SIGINT, lambda number, frame: None)
    try:
        subprocess.run(words, env=environment, stdout=stdout, check=False)
    finally:
        signal.signal(signal.SIGINT, before)
