"""The small parent of every program on Linux. It runs as a script, and imports nothing of ours.

A reaper starts one program at a time, with its resource limits already set. It is a subreaper, so
every orphan becomes its child, to be counted and killed, and that happens even if asyncquery is
killed first. It is small because the kernel counts a parent's peak memory as its child's.

Starting Python is slow, so the script's first process only forks a reaper for each socket that it
is sent. `parents.py` is the other end of those sockets.
"""

# The public modules that wrap these would take as long again to import as Python takes to start.
import _ctypes
import _signal  # type: ignore[import-not-found]
import _socket
import _struct as struct
import marshal
import posix as os
import resource
import select
import time

# An order's kind comes first. START goes on with the size of the request that follows it, and HOLD
# with a thread and a core.
ORDER = struct.Struct("3i")
START, KILL, HOLD, FREE = range(4)
STARTED = struct.Struct("2i")  # the program's id, or minus an errno; then the reaper's id
ENDED = struct.Struct("4d")  # wait status, CPU seconds, peak KiB, and blocks written

_EINVAL, _PR_SET_CHILD_SUBREAPER = 22, 36
_PTRACE_DETACH, _PTRACE_SEIZE = 17, 0x4206
_STOP_AT_NEW_TASKS = 0b11110  # at fork, vfork, clone and exec
_RESPITE = 0.1  # seconds after a new task, in which an order to hold may be out of date
_SANITIZER_PAGES = 1 << 41 >> 12  # no other program maps terabytes


def receive(control: _socket.socket) -> tuple[bytes, list[int]]:
    """Read a request and the descriptors that come with it, or exit if there will be no more."""
    head, attached, _, _ = control.recvmsg(ORDER.size, 64, _socket.MSG_CMSG_CLOEXEC)
    if not head:
        os._exit(0)
    kind, size, _ = ORDER.unpack(head)  # any other order came too late for its program
    body = control.recv(size, _socket.MSG_WAITALL) if kind == START and size else b""
    return body, memoryview(attached[0][2]).cast("i").tolist() if attached else []


def spawn(request: bytes, ends: list[int], first_limits: dict[int, tuple[int, int]]) -> int:
    """Start a program with `ends` as its first descriptors. Return its id, or minus an errno."""
    argv, folder, environment, cpu, limits = marshal.loads(request)
    pid = 0
    try:
        # The child inherits these. Setting them on it later would race with its first steps.
        for kind, (soft, hard) in first_limits.items():
            wanted = limits.get(kind) or soft
            resource.setrlimit(kind, (wanted if hard < 0 else min(wanted, hard), hard))
        os.chdir(folder)
        os.putenv(b"PATH", environment.get(b"PATH", b"/bin:/usr/bin"))
        actions = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate(ends)]
        pid = os.posix_spawnp(
            argv[0], argv, environment, file_actions=actions, setpgroup=0, setsigmask=()
        )
        if cpu:
            resource.prlimit(pid, resource.RLIMIT_CPU, (cpu, cpu))
    except (OSError, ValueError) as error:
        pid = pid or -getattr(error, "errno", _EINVAL)
    for end in ends:
        os.close(end)
    return pid


def kill_children() -> bool:
    """Kill each child with its process group, and tell whether any could be killed."""
    with open("/proc/thread-self/children", "rb") as file:
        children = list(map(int, file.read().split()))
    killed = False
    for pid in children:
        try:
            os.kill(pid, _signal.SIGKILL)
            killed = True
            if (group := os.getpgid(pid)) != os.getpid():
                os.killpg(group, _signal.SIGKILL)
        except OSError:
            continue
    return killed


def may_be_sanitized(thread: int) -> bool:
    """Tell whether a program may have LeakSanitizer, which fails it at the exit if it is traced."""
    with open(f"/proc/{thread}/task/{thread}/io", "rb", buffering=0) as counts:
        if b"wchar: 0\n" in counts.read(256):  # it has written nothing, so it may still be loading
            return True
    with open(f"/proc/{thread}/statm", "rb", buffering=0) as sizes:
        return int(sizes.read(64).split()[0]) > _SANITIZER_PAGES


class Holder:
    """Keeps threads on one core, as `placement.py` asks, until they start a thread or a child.

    A new task inherits its creator's affinity, and looking for one now and then would find it too
    late. So a held thread is traced. The kernel then stops both at the creation, and both are freed
    before either runs on. An exec frees it too, since a runtime counts its cores as it starts. A
    thread that cannot be traced is not held.
    """

    def __init__(self) -> None:
        self._cores = os.sched_getaffinity(0)
        self._core, self._free_until = -1, 0.0
        self._traced: set[int] = set()

    def hold(self, thread: int, core: int) -> None:
        """Keep a thread on a core, unless someone else has chosen its cores."""
        if time.monotonic() < self._free_until:
            return
        try:
            if os.sched_getaffinity(thread) == self._cores and self._trace(thread):
                self._core = core
                os.sched_setaffinity(thread, [core])
                os.sched_setaffinity(0, [core])  # or each order would wake another core
        except OSError:  # it has ended
            pass

    def free(self) -> None:
        """Give every held thread its cores back."""
        for thread in [*self._traced, 0]:
            self._widen(thread)

    def let_go(self, thread: int, status: int) -> None:
        """Free a thread that has stopped, and let it go on with the signal that it was to get."""
        self._widen(thread)
        self.forget(thread)
        event = status >> 16  # none, if it has stopped for a signal
        if event:
            self._free_until = time.monotonic() + _RESPITE
        call_libc("ptrace", _PTRACE_DETACH, thread, 0, 0 if event else os.WSTOPSIG(status))

    def forget(self, thread: int) -> None:
        """Note that a thread is no longer traced."""
        self._traced.discard(thread)

    def _trace(self, thread: int) -> bool:
        if thread not in self._traced and not may_be_sanitized(thread):
            if call_libc("ptrace", _PTRACE_SEIZE, thread, 0, _STOP_AT_NEW_TASKS):
                return False
            self._traced.add(thread)
        return thread in self._traced

    def _widen(self, thread: int) -> None:
        try:
            if os.sched_getaffinity(thread) == {self._core}:
                os.sched_setaffinity(thread, self._cores)
        except OSError:
            pass


def obey(control: _socket.socket, holder: Holder) -> bool:
    """Carry out one order about a running program. Return whether it is to be killed."""
    try:
        kind, thread, core = ORDER.unpack(control.recv(ORDER.size) or ORDER.pack(KILL, 0, 0))
    except OSError:  # asyncquery has ended
        return True
    if kind == HOLD:
        holder.hold(thread, core)
    elif kind == FREE:
        holder.free()
    return bool(kind == KILL)


def reap_next(holder: Holder) -> tuple[int, int, resource.struct_rusage] | None:
    """Reap a child that has ended, if one has, and see to the held threads on the way."""
    while True:
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        pid, status, _ = ended = os.wait4(-1, os.WNOHANG)
        if not pid:
            return None
        if os.WIFSTOPPED(status):
            holder.let_go(pid, status)
            continue
        holder.forget(pid)
        # A tracer also hears of the end of another's child, which that parent will count.
        if resource.getrusage(resource.RUSAGE_CHILDREN) != reaped:
            return ended


def monitor(program: int, control: _socket.socket, signals: int) -> bytes:
    """Reap until the program ends or is to be killed, and then kill the rest.

    Return what the program used, followed by what its orphans used.
    """
    own, orphans = [0.0] * 4, [0.0] * 4
    is_over, holder = False, Holder()
    while True:
        if not is_over:
            if signals in select.select([control.fileno(), signals], [], [])[0]:
                os.read(signals, 1024)
            else:
                is_over = obey(control, holder)
        try:
            while ended := reap_next(holder):
                pid, status, used = ended
                is_over |= pid == program
                total = own if pid == program else orphans
                total[0] = status
                total[1] += used.ru_utime + used.ru_stime
                total[2] = max(total[2], used.ru_maxrss)
                total[3] += used.ru_oublock
        except ChildProcessError:
            break
        if is_over:
            if not kill_children():
                break
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
    holder.free()
    if own[2] < resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + 512:
        own[2] = 0  # this may be our own peak, which says nothing of the program
    return ENDED.pack(*own) + ENDED.pack(*orphans)


def call_libc(name: str, *arguments: object) -> int:
    """Call a function of the C library, without the cost of importing `ctypes`."""
    function = _ctypes.dlsym(_ctypes.dlopen(None), name)  # type: ignore[arg-type]
    return _ctypes.call_function(function, arguments)  # type: ignore[no-any-return]


def serve(control: _socket.socket) -> None:
    """Be a reaper until `control` is closed."""
    # Not a session of its own: Linux schedules each as a group, which slows every change of turn.
    os.setpgid(0, 0)
    call_libc("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals = call_libc(
        "signalfd", -1, struct.pack("Q120x", 1 << _signal.SIGCHLD - 1), os.O_CLOEXEC
    )
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    limits = {x: resource.getrlimit(x) for x in (resource.RLIMIT_STACK, resource.RLIMIT_FSIZE)}
    while True:
        request, ends = receive(control)
        if request:
            pid = spawn(request, ends, limits)
            try:
                control.send(STARTED.pack(pid, os.getpid()))
            finally:
                if pid > 0:
                    control.send(monitor(pid, control, signals))


def main() -> None:
    """Fork a reaper for each socket that is sent on stdin."""
    requests = _socket.socket(fileno=0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Programs inherit ignored signals, and one that signals its parent must not end a reaper.
    _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
    for number in (_signal.SIGINT, _signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    _signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
    while True:
        _, (control,) = receive(requests)
        if os.fork() == 0:  # if this fails we end, and are started again when next needed
            os.dup2(1, 0)
            serve(_socket.socket(fileno=control))
        os.close(control)


if __name__ == "__main__":
    main()
