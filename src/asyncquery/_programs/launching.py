"""Starts a built program, or runs a tool such as a compiler to its end."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .._core.errors import UsageError, is_shortage
from .._core.limits import MIB, SettledLimits
from .._core.textfiles import read_bytes
from .._system.interface import Launch
from .host import Host, Workspace, Zygote
from .limited import LimitedProcess
from .running import Monitor

_MAX_STACK = 1024 * MIB
_MAX_TOOL_FILE = 4096 * MIB


@dataclass(eq=False)
class Built:
    """A program that is ready to run."""

    # From the sizes that depend on the memory limit, to the command and its extra environment.
    command: Callable[[dict[str, str]], tuple[list[str], dict[str, str]]]
    folder: str | None = None  # where it runs, if not in a scratch folder
    overhead: int = 0
    zygote: Callable[[Launch], Zygote] | None = None  # for warm starts
    executable: str | None = None  # its whole command, if it may be given a zygote later
    runs: int = 0
    readable: list[Path] | None = None  # what its sandbox shows, if it has one
    data: dict[Path, Path] = field(default_factory=dict)  # files that it expects where it runs
    warning: str = ""
    stretch: float = 1  # how many times larger its time and memory limits should be
    own_files: Sequence[str] = ()  # the user's sources, for `crashes.crash_headline`
    _commands: dict[float, tuple[list[str], dict[bytes, bytes]]] = field(default_factory=dict)

    def copy_data_to(self, folder: str | Path) -> None:
        """Copy the program's data files into the folder where it will run."""
        for name, path in self.data.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(read_bytes(path))

    def for_memory(self, memory: float) -> tuple[list[str], dict[bytes, bytes]]:
        """Return the command and its extra environment, under a memory limit in MiB."""
        if memory not in self._commands:
            argv, variables = self.command(
                {
                    "memory": str(max(16, int(memory))),
                    "memory_target": str(max(1, int(memory * 0.8))),
                    "stack": str(int(_stack_bytes(memory) * 0.9) // 1024),
                }
            )
            encoded = {os.fsencode(k): os.fsencode(v) for k, v in variables.items()}
            self._commands[memory] = argv, encoded
        return self._commands[memory]


def command(argv: Sequence[str], folder: str | None = None) -> Built:
    """Wrap a fixed command as a program that is ready to run."""
    return Built(lambda sizes: (list(argv), {}), folder)


def _stack_bytes(memory: float) -> int:
    return int(min(max(memory, 8) * MIB, _MAX_STACK))


def start(
    built: Built,
    workspace: Workspace,
    monitor: Monitor,
    on_output: Callable[[bytes], object],
    limits: SettledLimits,
    arguments: Sequence[str] = (),
    prefix: Sequence[str] = (),
    folder: Path | None = None,
    *,
    hidden: Sequence[Path] = (),
    shared: Sequence[Path] = (),
    stdio: tuple[int, int] | None = None,
    is_joined: bool = False,
    is_tool: bool = False,
) -> LimitedProcess:
    """Start a program under its limits. Unless it is a tool, its files count as its output.

    In a sandbox it cannot read the files and folders in `hidden`, and can open the FIFOs in
    `shared` at the same paths. This may block for some milliseconds, and any thread may call it.
    """
    argv, variables = built.for_memory(limits.memory)
    launch = Launch(
        [*prefix, *argv, *arguments],
        str(folder or built.folder or workspace.folder),
        {**workspace.environment, **variables} if variables else workspace.environment,
        limits.time,
        _stack_bytes(limits.memory),
        # A byte to spare, so that a program which survives SIGXFSZ is still seen to be over.
        _MAX_TOOL_FILE if is_tool else int(limits.output * MIB) + 1,
        () if is_tool else (workspace.folder,),
        stdio=stdio,
        is_joined=is_joined,
    )
    if built.readable is not None:
        from .sandbox import confine_run

        launch = confine_run(launch, workspace, variables, built.readable, hidden, shared)
    try:
        process = workspace.start(launch, None if arguments or folder else built.zygote)
    except OSError as error:
        if is_shortage(error):
            raise
        raise UsageError(f"cannot start {launch.argv[0]}: {error.strerror}") from None
    return LimitedProcess(
        monitor, process, on_output, limits, built.overhead, built.readable is not None
    )


async def run_tool(
    built: Built, host: Host, seconds: float, arguments: Sequence[str] = ()
) -> tuple[LimitedProcess, bytes]:
    """Run a program with no input, and return the ended process and its output."""
    limits = SettledLimits(seconds, 4096, seconds, 256, seconds)
    output = bytearray()
    with (
        host.workspace(built) as workspace,
        Monitor(host) as monitor,
        start(built, workspace, monitor, output.extend, limits, arguments, is_tool=True) as tool,
    ):
        tool.stderr.limit = MIB
        tool.end_input()
        await tool.finish()
    return tool, bytes(output)
