"""Runs as a warm interpreter, which forks for each case: `python zygote.py SCRIPT ARGUMENT...`.

It is a program of its own and imports nothing of ours, so a fork holds no trace of any case. It
runs on CPython and on PyPy, so it keeps to Python 3.8.
"""

import _socket
import _struct
import atexit
import gc
import os
import sys

# Loading these early changes nothing but the time. `random` reseeds itself in each fork.
HARMLESS = {
    *("array", "bisect", "collections", "copy", "dataclasses", "decimal", "enum", "fractions"),
    *("functools", "heapq", "io", "itertools", "math", "operator", "random", "re", "string"),
    *("time", "types", "typing"),
}
Module = type(sys)
IS_PYPY = sys.implementation.name == "pypy"


def serve(control: _socket.socket) -> None:
    """Fork for each request. Only the forks return."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()  # PyPy lacks it
    while True:
        message, attached, _, _ = control.recvmsg(16, _socket.CMSG_SPACE(12))
        if not message:
            os._exit(0)
        ends = memoryview(attached[0][2]).cast("i").tolist()
        (core,) = _struct.unpack("i", message)
        if core in cores:
            os.sched_setaffinity(0, [core])
        pid = os.fork()
        if pid == 0:
            if core in cores:
                os.sched_setaffinity(0, cores)
            os.setpgid(0, 0)
            control.send(_struct.pack("i", os.getpid()))
            control.close()
            for number, end in enumerate(ends):
                os.dup2(end, number)
                os.close(end)
            return
        for end in ends:
            os.close(end)
        _, status, used = os.wait4(pid, 0)
        cpu = used.ru_utime + used.ru_stime
        control.send(_struct.pack("4d", status, cpu, used.ru_maxrss, used.ru_oublock))


def status_of(error: BaseException) -> int:
    """Print an uncaught exception as Python would. Return the exit status, or minus a signal."""
    if not isinstance(error, SystemExit):
        trace = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return -2 if isinstance(error, KeyboardInterrupt) else 1
    if error.code is None or isinstance(error.code, int):
        return (error.code or 0) & 0xFF
    print(error.code, file=sys.stderr)
    return 1


def flush() -> bool:
    """Flush the standard streams, and tell whether that worked."""
    try:
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()
    except Exception:
        return False
    return True


def shut_down(status: int, warm_modules: int) -> None:
    """Do what a script can observe of the interpreter's exit. In full it costs more than a case."""
    if IS_PYPY and status >= 0:  # its exit finalises nothing, and is quick
        sys.exit(status)
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    flushed = flush()
    # Finalisers run, and the script's own files are flushed, while its globals still stand.
    for name in ["__main__", *list(sys.modules)[warm_modules:]]:
        sys.modules.pop(name, None)
    gc.collect()
    flush()
    if status < 0:
        import signal

        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status if flushed else 120)


def main() -> None:
    """Compile the script and import its harmless modules, and then run it in each fork."""
    control = _socket.socket(fileno=int(os.environ.pop("ASYNCQUERY_ZYGOTE")))
    if IS_PYPY:
        import _pypy_wait  # type: ignore[import-not-found]  # noqa: F401 (os.wait4 would, too late)
    del sys.argv[0]
    script = sys.argv[0]
    getattr(sys, "orig_argv", [])[1:] = sys.argv
    folder = sys.path[0] = os.path.dirname(os.path.realpath(script))
    with open(script, "rb") as file:
        code = compile(file.read(), script, "exec", dont_inherit=True)
    # A neighbour with a standard module's name would be imported in its place, and so run early.
    neighbours = {name.split(".")[0] for name in os.listdir(folder)}
    standard = {name.split(".")[0] for name in os.listdir(os.path.dirname(os.__file__))}
    if neighbours.isdisjoint(getattr(sys, "stdlib_module_names", standard - {"__pycache__"})):
        for name in HARMLESS.intersection(code.co_names):
            __import__(name)
    ours = sys.modules["__main__"]  # held, or its globals would be cleared
    theirs = sys.modules["__main__"] = Module("__main__")
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader("__main__", script)
    # Which of these a script starts with depends on the version of Python.
    vars(theirs).update((key, value) for key, value in vars(ours).items() if key[:2] == "__")
    vars(theirs).update(__doc__=None, __file__=script, __loader__=loader)
    del theirs
    warm_modules = len(sys.modules)
    gc.collect() if IS_PYPY else gc.freeze()
    serve(control)
    status = 0
    sys.setrecursionlimit(sys.getrecursionlimit() + 3)  # for the frames of this file
    try:
        exec(code, vars(sys.modules["__main__"]))
    except BaseException as error:
        status = status_of(error)
    shut_down(status, warm_modules)


if __name__ == "__main__":
    main()
