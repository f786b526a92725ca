"""Runs as a warm interpreter, which forks for each case: `python zygote.py SCRIPT ARGUMENT...`.

It is a program of its own and imports nothing of ours, so a fork holds no trace of any case. It
runs on CPython and on PyPy, so it keeps to Python 3.8.
"""

import _socket
import _struct
import _weakref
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


def flush(*streams: object) -> bool:
    """Flush the streams that are open, and tell whether that worked."""
    try:
        for stream in streams:
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()  # type: ignore[attr-defined]
    except Exception:
        return False
    return True


def exit_may_show(warm_modules: int) -> bool:
    """Tell whether the interpreter's exit could do anything but flush the standard streams."""
    imported = {name.partition(".")[0] for name in list(sys.modules)[warm_modules:]}
    may_use_c = "ctypes" in imported or imported - {"__main__"} - sys.stdlib_module_names
    if may_use_c or "threading" in sys.modules or atexit._ncallbacks():
        return True
    made = gc.get_objects()  # by the script, since all that came before is frozen
    if any(hasattr(kind, "__del__") for kind in set(map(type, made))):  # as files have
        return True
    callbacks = (type(each.__callback__) for each in made if type(each) is _weakref.ref)
    return type(flush) in callbacks


def shut_down(status: int, warm_modules: int) -> None:
    """Exit as Python does. That costs more than a small case, so skip it if it cannot show."""
    if not IS_PYPY:  # whose exit is quick
        is_plain = status >= 0 and not exit_may_show(warm_modules)
        if is_plain and flush(sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            os._exit(status)
        gc.unfreeze()
    if status < 0:  # Python then kills itself, once it has finalised
        sys.excepthook = lambda *error: None
        raise KeyboardInterrupt
    sys.exit(status)


def run(code: object, script: str) -> int:
    """Run the script in a new `__main__`, and return its exit status."""
    inherited = {key: value for key, value in globals().items() if key[:2] == "__"}
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader("__main__", script)
    names = vars(sys.modules.setdefault("__main__", Module("__main__")))
    # Which of ours a script starts with depends on the version of Python.
    names.update(inherited, __doc__=None, __file__=script, __loader__=loader)
    sys.setrecursionlimit(sys.getrecursionlimit() + 4)  # for the frames of this file
    ending = None
    try:
        exec(code, names)  # type: ignore[arg-type]
    except BaseException as error:
        ending = error
    if not IS_PYPY:
        flush(sys.stderr, sys.stdout)  # before any thread is waited for
    try:
        return 0 if ending is None else status_of(ending)
    finally:
        ending = None  # or its traceback would keep the script's objects in a cycle with us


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
    _ours = sys.modules.pop("__main__")  # held, or its globals might be cleared
    gc.collect() if IS_PYPY else gc.freeze()
    serve(control)
    warm_modules = len(sys.modules)
    shut_down(run(code, script), warm_modules)


if __name__ == "__main__":
    main()
