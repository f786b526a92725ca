"""Builds many programs side by side before any is needed, as for the whole of a package."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from .._core.errors import Fault, UsageError
from .._engine.process_party import ProgramEntrant
from .._engine.stage import Entrant
from .._judges.tests import FileJudge
from .._programs.build import plan_build
from .._programs.commands import scripted_folder
from .._programs.compiling import Compilation
from .._programs.concurrency import run_concurrently
from .._programs.host import Host
from .._programs.precompiled import is_repaid_by
from .._programs.program import Program
from .._tasks.task import Task


async def build_both_sides(task: Task, entrant: Entrant, jobs: int, often: bool) -> None:
    """Build a judge program and a solver program side by side, if both are programs."""
    if isinstance(task.judge, FileJudge) and isinstance(entrant, ProgramEntrant):
        generator = task.judge.generator and task.judge.generator.program  # it may not be needed
        judges = [each for each in task.judge.programs() if each is not generator]
        await build_ahead([*judges, entrant.program], jobs, often)


async def build_ahead(
    programs: Iterable[Program], jobs: int, often: bool, fillers: Iterable[Program] = ()
) -> None:
    """Put these programs' builds in the cache. Any trouble is left for `build` to find again.

    `fillers` are built only if the jobs would otherwise be waiting for a precompiled header.
    """
    async with Host() as host:
        headers = await host.off_loop(lambda: _pending(programs, host, often))
        users = Counter(headers.values())
        for build, header in headers.items():
            build.awaits_header = header is not None and is_repaid_by(users[header])
        waiting = [build for build in headers if build.awaits_header]
        others = [build for build in headers if not build.awaits_header]
        if waiting:
            others += await host.off_loop(lambda: _pending(fillers, host, often=False))
        queue = iter([*waiting[:1], *others, *waiting[1:]])  # the first makes the header

        async def lane() -> None:
            for build in queue:
                with suppress(Fault, UsageError, OSError):
                    await build.finish(host)

        await run_concurrently(min(jobs, len(waiting) + len(others)), lane)


def _pending(programs: Iterable[Program], host: Host, often: bool) -> dict[Compilation, str | None]:
    """Plan the builds that need a compiler, and name the header that each could use."""
    builds = {}
    for program in programs:
        # What a sandbox hides from the compiler is known only once the judge is at work.
        if not (program.sandbox or scripted_folder(program)):
            with suppress(Fault, UsageError, OSError):
                planned = plan_build(program, host.system.has_recent_glibc, often)
                if isinstance(planned, Compilation) and planned.is_pending:
                    builds[planned] = planned.header()
    return builds
