"""A sandboxed compiler must not show a solver the problem's own sources."""

import pytest

from asyncquery import Interactor, Program, run
from asyncquery._building.build import build
from asyncquery._building.program import with_recipe
from asyncquery._process.host import Host
from asyncquery._rules.errors import Fault
from support import need, write


@pytest.fixture(autouse=True)
def tools():
    need("bwrap", "gcc")


async def test_a_solver_cannot_include_its_judge():
    judge = write("judge.c", "int main() { return 0; }")
    thief = write("thief.c", '#include "judge.c"')
    assert (await run(Interactor(judge, "oj"), Program(thief))).accepted
    report = await run(Interactor(judge, "oj"), Program(thief, sandbox=True))
    assert (report.verdict, "No such file" in report.detail) == ("CE", True)


async def test_only_a_packages_own_submission_may_include_its_files():
    package = write("package/library.h", "int answer(void) { return 0; }").parent
    grader = write("package/grader.c", "int answer(void);\nint main() { return answer(); }")

    async def built(path, hidden):
        program = Program(path, sandbox=True, grader=[grader])
        async with Host() as host:
            return await build(with_recipe(program, hidden=hidden), host)

    await built(write("package/solutions/own.c", '#include "../library.h"'), (package,))
    await built(write("honest.c", "int answer(void) { return 0; }"), (package,))
    await built(thief := write("thief.c", '#include "package/library.h"'), ())
    with pytest.raises(Fault, match="No such file"):
        await built(thief, (package,))
