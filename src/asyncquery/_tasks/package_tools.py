"""Runs the programs of a package that hold no dialogue: its graders and input validators."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from .._core.limits import SettledLimits
from .._programs.build import build
from .._programs.host import Host
from .._programs.launching import start
from .._programs.limited import LimitedProcess
from .._programs.program import Program
from .._programs.running import Monitor

_LIMITS = SettledLimits(time=60, memory=4096, wall=60, output=64, judge_time=60)


async def run_helper(
    program: Program, host: Host, arguments: Sequence[str], stdin: bytes, files: Path | None = None
) -> tuple[LimitedProcess, bytes]:
    """Build a program and run it to its end. Return the ended process and its output.

    The contents of the folder `files` go where it runs. Raises Fault(CE) if it does not compile.
    """
    built, output = await build(program, host, often=False), bytearray()
    async with host.workspace(built) as workspace:

        def furnish() -> None:
            built.copy_data_to(workspace.folder)
            if files is not None:
                shutil.copytree(files, workspace.folder, dirs_exist_ok=True)

        if built.data or files:
            await host.run_blocking(furnish)
        with (
            Monitor(host) as monitor,
            start(
                built, workspace, monitor, output.extend, _LIMITS, arguments, is_tool=True
            ) as tool,
        ):
            tool.give(stdin)
            tool.end_input()
            await tool.finish()
    return tool, bytes(output)
