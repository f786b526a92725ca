"""What a sandboxed program can and cannot reach."""

import os
import py_compile
import shutil
import sys
import threading
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from asyncquery import Limits, Program, UsageError, run
from asyncquery._process import sandbox
from asyncquery._process.host import Host
from asyncquery._process.launching import Start, command, spawn
from asyncquery._process.monitor import Monitor
from asyncquery._process.running import Role
from asyncquery._rules.limits import settle
from support import ANSWER, GUESS, SEARCH, need, record, write

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def bubblewrap():
    need("bwrap")


async def output_of(argv, readable=(), **options):
    built, output = command(list(map(str, argv))), bytearray()
    built.readable = list(readable)
    limits = settle(Limits(time=60), Limits())
    async with Host() as host:
        with Monitor(host) as watch:
            arguments = built, Role.SOLVER, limits, watch, output.extend, Start(**options)
            async with await spawn(*arguments) as program:
                await program.finish()
    assert "bwrap:" not in program.error_text()
    return output.decode()


async def found_in(folder, readable, hidden):
    script = f"grep -Rahs -o 'text-[a-z]*' {folder}; true"
    return set((await output_of(["sh", "-c", script], readable, hidden=hidden)).split())


async def test_hidden_files_are_hidden_wherever_a_shown_folder_has_them():
    for name in ("shown", "judge", "data/one", "data/deep/two", "data/tools/kit"):
        write(f"site/{name}.py", f"x = 'text-{Path(name).name}'")
    site, link = Path("site").absolute(), Path("link").absolute()
    py_compile.compile(site / "judge.py")
    link.symlink_to(site)
    readable = [site, link, site / "data/tools"]
    assert len(await found_in(site.parent, readable, [])) >= 5
    hidden = [link / "judge.py", site / "data", site / "data/deep/two.py", site / "missing"]
    assert await found_in(site.parent, readable, hidden) == {"text-shown", "text-kit"}


async def test_a_file_of_the_systems_can_be_hidden_under_each_of_its_names():
    tool = Path(shutil.which("cat"))
    script = "for name in /bin/cat /usr/bin/cat; do test -s $name && echo $name; done"
    assert await output_of(["sh", "-c", script])
    assert not await output_of(["sh", "-c", script], hidden=[tool])


async def test_only_a_program_that_lies_in_a_secret_keeps_its_files_there():
    inside = write("task/solutions/a.sh", "cat $1")
    outside, helper = write("b.sh", "cat $(dirname $0)/task/solutions/c"), inside.with_name("c")
    helper.write_text("helps")
    hidden = [Path("task").absolute()]
    assert await output_of(["sh", inside, helper], [inside, helper], hidden=hidden) == "helps"
    assert await output_of(["sh", outside], [outside, helper]) == "helps"
    assert await output_of(["sh", outside], [outside, helper], hidden=hidden) == ""


async def test_the_built_in_problems_are_always_hidden():
    folder = Path(find_spec("asyncquery.solvers").origin).parent
    listing = await output_of(["find", folder, "-type", "f"], [folder.parent])
    assert listing == ""
    assert await output_of(["ls", folder.parent], [folder.parent])


async def test_plug_ins_are_always_hidden(monkeypatch):
    for name in ("quiz/judge", "reference", "library"):
        write(f"site/{name}.py", f"'text-{Path(name).name}'")
    write("site/quiz/__init__.py", "")
    write("site/quiz-1.dist-info/METADATA", "Name: quiz\nVersion: 1\n")
    write("site/quiz-1.dist-info/RECORD", "quiz/judge.py,,\nreference.py,,\n")
    write(
        "site/quiz-1.dist-info/entry_points.txt", "[asyncquery.problems]\nquiz = quiz.judge:judge"
    )
    site = Path("site").absolute()
    monkeypatch.syspath_prepend(site)
    assert await found_in(site, [site], []) == {"text-library"}
    assert "quiz" not in sys.modules


def test_a_coroutine_solver_cannot_borrow_a_built_in_one():
    borrowing = """
        async def solve():
            from asyncquery.solvers.colour_scheme.solver import solve
            yield
        """
    report = record("run", "colour-scheme", write("s.py", borrowing), "--sandbox")
    assert (report["verdict"], "ModuleNotFoundError" in report["detail"]) == ("RTE", True)
    assert record("run", GUESS, GUESS, "--sandbox")["verdict"] == "AC"


async def test_shared_fifos_open_at_the_same_path():
    there, back = Path("there").absolute(), Path("back").absolute()
    os.mkfifo(there, 0o600), os.mkfifo(back, 0o600)
    ends = [os.open(path, os.O_RDWR | os.O_NONBLOCK) for path in (there, back)]
    try:
        os.write(ends[0], b"ping\n")
        argv = ["sh", "-c", 'read word < "$0"; echo "$word pong" > "$1"', there, back]
        await output_of(argv, hidden=[there.parent], fifos=SimpleNamespace(paths=[there, back]))
        assert os.read(ends[1], 99) == b"ping pong\n"
    finally:
        os.close(ends[0]), os.close(ends[1])


@pytest.mark.parametrize("sanitizer", ["address,undefined", "leak"])
async def test_dynamic_code_and_sanitizers_run(sanitizer):
    need("g++")
    source = r"""
        #include <cstdio>
        int main() {
            int low = 1, high, yes;
            for (scanf("%d", &high); low < high;) {
                int middle = (low + high) / 2;
                printf("? %d\n", middle), fflush(stdout), scanf("%d", &yes);
                yes ? high = middle : low = middle + 1;
            }
            printf("! %d\n", low), fflush(stdout);
            FAULT;
        }"""
    options = {"flags": [f"-fsanitize={sanitizer}"], "sandbox": True}
    report = await run(GUESS, Program(write("a.cpp", source.replace("FAULT", "")), **options))
    assert report.accepted, report
    leaking = source.replace(
        "FAULT", 'for (int n = 0; n < 9; n++) fprintf(stderr, "%p", new int[99])'
    )
    assert "leak" in (await run(GUESS, Program(write("b.cpp", leaking), **options))).detail


async def test_nothing_is_left_of_what_a_program_wrote(scratch):
    mess = """
        os.symlink(os.path.dirname(__file__), "link")
        open("/tmp/file", "w")
        for _ in range(1200):
            os.mkdir("d"), os.chdir("d")
        os.chmod("/work.d", 0)
        """
    path = write("s.py", SEARCH, ANSWER, mess)
    assert (await run(GUESS, Program(path, sandbox=True), limits=Limits(time=30))).accepted
    assert (list(scratch.iterdir()), path.exists()) == ([], True)


async def test_programs_start_from_many_threads_at_once():
    outputs = {}

    async def one(number):
        outputs[number] = await output_of(["echo", number])

    async with anyio.create_task_group() as group:
        for number in range(24):
            group.start_soon(one, number)
    assert outputs == {number: f"{number}\n" for number in range(24)}


def test_the_sandbox_is_probed_once(monkeypatch):
    counting = f'#!/bin/sh\necho >> {Path("probes").absolute()}\nexec {shutil.which("bwrap")} "$@"'
    write("bin/bwrap", counting).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    threads = [threading.Thread(target=sandbox.check_available) for _ in range(8)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert Path("probes").read_text() == "\n"


async def test_a_bubblewrap_without_sizes_works_and_an_older_one_is_named(monkeypatch):
    real, program = shutil.which("bwrap"), Program(write("s.py", SEARCH, ANSWER), sandbox=True)

    def lacking(option):
        refusal = f'case " $* " in *" {option} "*) echo "Unknown option {option}" >&2; exit 1; esac'
        path = write(f"bin{option}/bwrap", f'#!/bin/sh\n{refusal}\nexec {real} "$@"')
        path.chmod(0o755)
        monkeypatch.setenv("PATH", f"{path.parent}:{os.environ['PATH']}")

    lacking("--size")
    assert (await run(GUESS, program)).accepted
    lacking("--clearenv")
    with pytest.raises(UsageError, match=r"version 0\.5"):
        await run(GUESS, program)
