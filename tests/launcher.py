"""Starts the command by forking a Python that has already imported the package.

Importing is most of what a short command costs. The fork is a process of its own, with the
caller's folder, environment and streams, and it has run nothing before. Run as a script, this file
is the process that forks.
"""

import atexit
import gc
import inspect
import io
import os
import pickle
import pkgutil
import runpy
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module

COMMAND = [sys.executable, "-m", "asyncquery"]
LIBRARIES = ("anyio._backends._asyncio", "uvloop", "yaml", "rich.console", "rich.table", "vermin")
LARGEST_MESSAGE = 1 << 20


def read_at_start(environment):
    """The variables that Python reads as it starts, which a fork would ignore."""
    return {k: v for k, v in environment.items() if k.startswith(("PYTHON", "LC_", "LANG"))}


class Launcher:
    """The tests' side of the process that forks, which starts at the first request."""

    def __init__(self):
        self.environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        self._lock = threading.Lock()
        self._link = None

    def ask(self, *request, descriptors=()):
        with self._lock:
            self._link = self._link or self._start()
            socket.send_fds(self._link, [pickle.dumps(request)], descriptors)
            return pickle.loads(self._link.recv(LARGEST_MESSAGE))

    def _start(self):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        ours.settimeout(120)  # so that a test fails, and does not hang, if it is stopped
        with theirs:
            argv = [sys.executable, "-P", __file__]
            process = subprocess.Popen(argv, stdin=theirs, env=self.environment, cwd="/")
        atexit.register(lambda: (ours.close(), process.kill(), process.wait()))
        return ours


LAUNCHER = Launcher()


class Forked(subprocess.Popen):
    """A Popen of the command whose process comes from the launcher."""

    def _execute_child(self, *arguments):
        given = inspect.signature(super()._execute_child).bind(*arguments).arguments
        ends = [given[x] for x in ("p2cread", "c2pwrite", "errwrite")]
        request = self.args[len(COMMAND) :], os.path.abspath(given["cwd"] or "."), given["env"]
        self.pid = LAUNCHER.ask("start", *request, descriptors=ends)
        names = "p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite"
        self._close_pipe_fds(*(given[x] for x in names))

    def poll(self):
        if self.returncode is None:
            self.returncode = LAUNCHER.ask("poll", self.pid)
        return self.returncode

    def wait(self, timeout=None):
        began, pause = time.monotonic(), 0.001
        while self.poll() is None:
            if timeout is not None and time.monotonic() - began > timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(pause := min(2 * pause, 0.02))
        return self.returncode


def launch(words, afresh=False, **options):
    """Start the command, with Popen's options. It is a new Python if a fork could differ from one."""
    options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
    options["env"] = dict(options.get("env", os.environ))
    can_fork = (
        sys.platform == "linux"
        and options.keys() <= {"stdin", "stdout", "stderr", "env", "cwd", "text", "bufsize"}
        and read_at_start(options["env"]) == read_at_start(LAUNCHER.environment)
    )
    kind = Forked if can_fork and not afresh else subprocess.Popen
    return kind([*COMMAND, *map(str, words)], **options)


def import_everything():
    for name in LIBRARIES:
        import_module(name)
    for module in pkgutil.walk_packages(import_module("asyncquery").__path__, "asyncquery."):
        if module.name.startswith("asyncquery._") and not module.name.endswith("__main__"):
            with suppress(ImportError):  # it is for another system
                import_module(module.name)
    gc.freeze()


def fork_on_request():
    """Answer requests until the tests hang up. Only a fork returns."""
    with socket.socket(fileno=os.dup(0)) as link:
        while True:
            message, ends, _, _ = socket.recv_fds(link, LARGEST_MESSAGE, 3)
            if not message:
                os._exit(0)
            kind, *details = pickle.loads(message)
            if kind == "poll":
                pid, status = os.waitpid(details[0], os.WNOHANG)
                answer = os.waitstatus_to_exitcode(status) if pid else None
            elif not (answer := os.fork()):
                return ends, *details
            for end in ends:
                os.close(end)
            link.send(pickle.dumps(answer))


def become_the_command(ends, words, folder, environment):
    for number, (name, end) in enumerate(zip(("stdin", "stdout", "stderr"), ends)):
        os.dup2(end, number)
        os.close(end)
        # The old objects remember what kind of file they were opened on.
        old = getattr(sys, name)
        binary = open(number, old.mode + "b", closefd=False)  # noqa: SIM115
        by_line = name == "stderr" or binary.isatty()
        new = io.TextIOWrapper(binary, old.encoding, old.errors, "\n", by_line)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, folder)
    sys.argv[1:], sys.orig_argv[:] = words, [*COMMAND, *words]
    try:
        runpy.run_module("asyncquery", run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        statuses.append(stop.code or 0)
        raise


def exit_early():
    """Skip taking the modules apart, which costs more than a short command. It runs last at exit."""
    if statuses and isinstance(statuses[0], int):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


if __name__ == "__main__":
    statuses = []
    atexit.register(exit_early)
    import_everything()
    become_the_command(*fork_on_request())
