"""--watch: runs a command again whenever one of the files that it reads is saved.

Each round is a process of its own. So no module or build stays stale, and a problem file that
crashes or hangs cannot end the watch. For the same reason, no user's code runs here.
"""

from __future__ import annotations

import glob
import os
import signal
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO, NamedTuple, NoReturn

import psutil
import watchfiles

from .._building.build import files_of
from .._building.languages import settings_files
from .._building.program import Program
from .._building.sources import files_in, split_words, with_dependencies
from .._problems.cases import answer_beside
from .._problems.samples import MAX_SAMPLE
from .._problems.solvers import split_reference
from .._rules.errors import UsageError
from .options import compiler_flags
from .process import CLEAN_UP, ENDING_SIGNALS, warn

_PATHS = ("problem", "solver", "case", "input", "output", "tests")
_COMMANDS = ("interactor", "checker", "generator", "tool")
_WRITTEN = ("stderr", "transcript", "results", "report", "failures")
_GLANCE = 200  # milliseconds between looks at whether the round has ended


class Stamp(NamedTuple):
    """What a save changes about a file."""

    changed: int  # in nanoseconds
    size: int
    inode: int


Snapshot = dict[Path, Stamp | None]  # None for a file that is missing


def watch(options: Namespace, words: list[str]) -> NoReturn:
    """Repeat the command of these words, until a signal raises KeyboardInterrupt."""
    if options.gdb:
        raise UsageError("a save would end gdb's session: give --gdb or --watch, and not both")
    words.remove("--watch")
    for number in ENDING_SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt)
    with tempfile.TemporaryFile() as stdin:
        if "-" in (vars(options).get("input"), vars(options).get("output")):
            stdin.write(sys.stdin.buffer.read(MAX_SAMPLE + 1))  # every round needs it
        before = _snapshot(options, {})
        while True:
            stdin.seek(0)
            warn("starting")
            with ExitStack() as stack:
                began, command = time.time_ns(), _start(words, stdin)
                stack.callback(_stop, command)
                before = _await_save(options, before, command, began)


def _interrupt(number: int, frame: object) -> None:
    for each in ENDING_SIGNALS:
        signal.signal(each, signal.SIG_IGN)  # a second Ctrl-C must not cut the clean-up short
    raise KeyboardInterrupt


def _start(words: list[str], stdin: IO[bytes]) -> subprocess.Popen[bytes]:
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP  # so that Ctrl-Break can be sent to it alone
    argv = [sys.executable, "-P", "-m", f"{__package__}.watched_round", str(os.getpid()), *words]
    return subprocess.Popen(argv, stdin=stdin, creationflags=flags)


def _stop(command: subprocess.Popen[bytes]) -> None:
    """End a round as a signal would, so that it removes its own processes and folders."""
    with suppress(OSError):
        if sys.platform == "win32":
            command.send_signal(signal.CTRL_BREAK_EVENT)
        else:
            command.terminate()
    try:
        command.wait(CLEAN_UP)
    except subprocess.TimeoutExpired:
        with suppress(psutil.Error):
            stuck = psutil.Process(command.pid)
            for member in [*stuck.children(recursive=True), stuck]:
                with suppress(psutil.Error):
                    member.kill()
        command.wait()


def _await_save(
    options: Namespace, before: Snapshot, command: subprocess.Popen[bytes], began: int
) -> Snapshot:
    """Wait for a save since the round began, and return the new snapshot."""
    while True:
        now = _await_change(options, before, command)
        for path, stamp in now.items():
            # A build can bring to light a file that it has read, and that is no save.
            if stamp != before[path] if path in before else stamp and stamp.changed >= began:
                return now
        before = now


def _await_change(
    options: Namespace, before: Snapshot, command: subprocess.Popen[bytes]
) -> Snapshot:
    """Wait until the files differ from a snapshot, and return the new one."""
    # Many editors save by renaming a new file over the old, which only a folder's watch can see.
    folders = {Path.cwd(), *(x.parent for path in before for x in (path, path.resolve()))}
    events = watchfiles.watch(
        *filter(os.path.isdir, folders),
        watch_filter=None,
        recursive=False,
        debounce=_GLANCE,
        rust_timeout=_GLANCE,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    with closing(events):
        for count, changes in enumerate(events):
            has_ended = command.returncode is None and command.poll() is not None
            if has_ended:
                warn("waiting for a save; Ctrl-C ends the watch")
            # The first look is for a save that came before the watch was in place.
            if (changes or count == 0 or has_ended) and (
                now := _snapshot(options, before)
            ) != before:
                return now
    raise KeyboardInterrupt


def _snapshot(options: Namespace, known: Snapshot) -> Snapshot:
    """Stamp the files that are read, and those seen before, which a compile error may hide."""
    written = [Path(os.path.realpath(x)) for x in map(vars(options).get, _WRITTEN) if x]
    snapshot: Snapshot = {}
    for path in [*known, *map(Path.absolute, _files_read(options))]:
        if path not in snapshot and not any(
            map(Path(os.path.realpath(path)).is_relative_to, written)
        ):
            snapshot[path] = None
            with suppress(OSError):
                status = path.stat()
                changed = max(status.st_mtime_ns, status.st_ctime_ns)
                snapshot[path] = Stamp(changed, status.st_size, status.st_ino)
    return snapshot


def _files_read(options: Namespace) -> Iterator[Path]:
    """Yield the files that the command depends on, as far as a half-edited project shows them."""
    yield from settings_files()
    names = [name for name in map(vars(options).get, _PATHS) if name]
    names += (tests := glob.glob(vars(options).get("tests") or "", recursive=True))
    for case in filter(os.path.isfile, [vars(options).get("case") or "", *tests]):
        yield from filter(None, [answer_beside(Path(case))])
    for command in filter(None, map(vars(options).get, _COMMANDS)):
        with suppress(UsageError):
            names += [command, *split_words(command)]
    # A flag that names the judge leaves the solver in the place of PROBLEM.
    solver = options.solver or vars(options).get("problem")
    for name in [*names, *options.grader, *(options.command or ())]:
        path = split_reference(name)[0]
        if not os.path.isdir(path):
            yield path
        with suppress(UsageError, OSError):
            if name == solver:
                flags = compiler_flags(options)
                yield from files_of(Program(path, language=options.language, flags=flags))
            elif os.path.isdir(path):
                yield from files_in(path)
            elif os.path.isfile(path) and path.suffix != ".zip":
                yield from with_dependencies([path])
                yield from files_of(Program(path))  # which adds what its last build read
