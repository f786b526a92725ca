"""Opens a solver in gdb, with the replies that it had in an interaction as its input."""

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
from typing import IO

from .._api.edit_loop import build_alone
from .._building.build import files_of
from .._building.cache import Lease
from .._building.languages import Language
from .._building.layout import lay_out
from .._building.program import Program
from .._rules.errors import Fault, UsageError, Verdict
from .._rules.limits import MIB
from .._rules.report import Exchange, Report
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


def _language_of(program: Program) -> Language | None:
    layout = lay_out(program, Lease()) if isinstance(program.source, Path) else None
    return layout.language if layout else None


def open_in_gdb(
    program: Program, report: Report, dialogue: Sequence[Exchange], stdout: IO[str]
) -> None:
    """Run gdb until the user leaves it. It stops at the crash, or at `main` if there was none."""
    try:
        built = complete(lambda: build_alone(program))
    except Fault as fault:
        raise UsageError(f"{fault.message}\n{fault.detail}".rstrip()) from None
    (executable, *arguments), variables = built.for_memory(_MEMORY)
    environment = os.environ | {os.fsdecode(k): os.fsdecode(v) for k, v in variables.items()}
    run = _last_run(report, dialogue)
    with tempfile.TemporaryDirectory(prefix="asyncquery-") as folder:
        replies, script, work = (Path(folder, name) for name in ("replies", "script", "work"))
        lines = [line for exchange in dialogue if exchange.run == run for line in exchange.reply]
        replies.write_text("".join(line + "\n" for line in lines), "utf-8", "replace", "\n")
        # A source that had to be renamed is compiled from a copy beside the executable.
        places = (*map(str, files_of(program)), os.path.dirname(executable) + os.sep)
        script.write_text(_SELECT_OWN_FRAME.format(places=places))
        work.mkdir()
        built.copy_data_to(work)
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        commands = [f"set cwd {built.folder or work}"]
        commands.append(f"set args {join(arguments)} < {join([str(replies)])}")
        commands += _starting(_language_of(program), report.verdict is Verdict.RTE, script)
        which = f" of run {run + 1}" if any(exchange.run for exchange in dialogue) else ""
        warn(f"gdb has the replies{which} as the solver's input; `run` starts it again")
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
