"""The build's manners: settings, Cargo, the cache's limit, crowds, and its fast routes."""

import gc
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import anyio
import pytest

from asyncquery import Program, UsageError, run
from asyncquery._building import build as building
from asyncquery._building import languages
from asyncquery._building import sources as flag_words
from asyncquery._building.build import build, files_of
from asyncquery._building.cache import Lease, fingerprint, stored
from asyncquery._building.languages import settings_files
from asyncquery._process.host import Host
from asyncquery._rules.errors import Fault
from asyncquery._runs.building_ahead import build_ahead
from support import ANSWER, GUESS, LOOPS, PATIENCE, SEARCH, need, write
from test_programs import source

MIB = 1 << 20


async def built_from(program, **options):
    with Host() as host:
        return await build(program, host, **options)


async def status_of(program, **options):
    built = await built_from(program, **options)
    return subprocess.run(built.for_memory(64)[0], timeout=PATIENCE).returncode


@pytest.fixture
def own_cache(monkeypatch):
    monkeypatch.setenv("ASYNCQUERY_CACHE", str(Path("cache").absolute()))
    return Path("cache").absolute()


def compiler(*lines):
    """Make C's compiler a script that runs these lines first."""
    need("gcc")
    script = write("cc", "\n".join(["#!/bin/sh", *lines, 'exec gcc "$@"']))
    script.chmod(0o755)
    write("asyncquery.toml", f"[c]\nbuild = '{script} -o {{out}}/program {{sources}}'")


@pytest.mark.parametrize("flags", [["-I", "~/lib"], ["-I~/lib"], ["-include", "~/lib/mine.h"]])
async def test_a_tilde_in_flags_is_the_home_folder(flags, monkeypatch):
    need("gcc")
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    header = write("home/lib/mine.h", "#define STATUS (ALL & 5)")
    start = "#include <mine.h>\n" * ("-include" not in flags)
    path = write("a.c", start, "int main(void) { return STATUS; }")
    program = Program(path, flags=[*flags, "-D", "ALL=~0"])
    assert await status_of(program) == 5
    assert files_of(program) == [path, header]


async def test_the_nearest_settings_apply_with_paths_from_their_own_folder(monkeypatch):
    need("gcc")
    write("asyncquery.toml", "[c]\nflags = '-include nowhere.h'")
    users = write(".config/asyncquery/asyncquery.toml")
    nearest = write("round/asyncquery.toml", "[c]\nflags = '-I lib'")
    header = write("round/lib/mine.h", "#define STATUS 5")
    path = write("round/A/a.c", "#include <mine.h>\nint main(void) { return STATUS; }")
    monkeypatch.chdir(path.parent)
    assert settings_files() == [users, nearest]
    assert await status_of(Program(path)) == 5
    assert files_of(Program(path)) == [path, header]


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
def test_another_users_settings_above_us_are_ignored(monkeypatch):
    os.chown(write("asyncquery.toml"), 12345, 12345)
    monkeypatch.chdir(write("mine/a.c").parent)
    assert settings_files() == []


def test_words_keep_their_backslashes_on_windows(monkeypatch):
    text = r'-IC:\lib\ac "C:\My Files\a.h" #1'
    assert flag_words.split_words(text) == ["-IC:libac", r"C:\My Files\a.h", "#1"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "name", "nt")
        words = flag_words.split_words(text)
    assert words == [r"-IC:\lib\ac", r"C:\My Files\a.h", "#1"]
    with pytest.raises(UsageError, match="No closing quotation"):
        flag_words.split_words('"open')


@pytest.mark.parametrize("name", ["sol.c", "sol.cpp"])
async def test_the_windows_table_makes_an_exe_with_a_large_stack(name, monkeypatch):
    for tool in ("gcc", "g++"):
        need(cross := f"x86_64-w64-mingw32-{tool}")
        write(f"bin/{tool}", f'#!/bin/sh\nexec {cross} "$@"').chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.setattr(languages, "_OUR_TABLES", ["languages.toml", "languages-windows.toml"])
    (path,) = (await built_from(Program(source(name), debug=True))).for_memory(64)[0]
    image = Path(path).read_bytes()
    reserve = int.from_bytes(image[0x3C:0x40], "little") + 96  # its place in a PE32+ header
    assert path.endswith(".exe")
    assert int.from_bytes(image[reserve : reserve + 8], "little") == 256 * MIB


def cargo_project(name, monkeypatch):
    need("cargo")
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'.format
    named = '[[bin]]\nname = "see"\npath = "named/c.rs"\n' * ("named" in name)
    write("round/Cargo.toml", package("a"), named, '[dependencies]\nkit = { path = "../kit" }')
    write("kit/Cargo.toml", package("kit"))
    write("kit/src/lib.rs", "pub mod inner;")
    write("kit/src/inner.rs", "pub const STATUS: i32 = 3;")
    return write(f"round/{name}", "fn main() { std::process::exit(kit::inner::STATUS) }")


@pytest.mark.parametrize("name", ["src/main.rs", "named/c.rs"])
async def test_cargo_finds_each_kind_of_binary(name, monkeypatch):
    assert await status_of(Program(cargo_project(name, monkeypatch))) == 3


async def test_cargo_builds_a_file_of_a_project_with_a_dependency(monkeypatch):
    need("bwrap")
    path = cargo_project(name := "src/bin/b.rs", monkeypatch)
    with pytest.raises(UsageError, match="run `cargo fetch`"):
        await run(GUESS, Program(path, sandbox=True))
    for status in (3, 4):
        inner = write("kit/src/inner.rs", f"pub const STATUS: i32 = {status};")
        assert await status_of(Program(path)) == status
    assert inner in files_of(Program(path))
    report = await run(GUESS, Program(path, sandbox=True))
    assert "status 4" in report.message, report
    write(path, "fn main() { missing() }")
    report = await run(GUESS, path)
    assert (report.verdict, f"{name}:1:" in report.detail) == ("CE", True)
    assert '"reason"' not in report.detail


async def test_a_file_saved_during_its_build_is_not_cached_as_the_old_one():
    text = "int main(void) {{ return {}; }}".format
    write("saved.c", text(4))
    compiler("[ -e saved.c ] && mv saved.c a.c")
    assert await status_of(Program(write("a.c", text(3)))) == 4
    assert await status_of(Program(write("a.c", text(3)))) == 3


@pytest.mark.parametrize("loop", LOOPS)
def test_a_crowd_shares_one_look_at_the_files_off_the_loop(loop, monkeypatch):
    threads, lay_out = [], building.lay_out

    def watched(*arguments):
        threads.append(threading.current_thread())
        return lay_out(*arguments)

    async def crowd():
        async with anyio.create_task_group() as group:
            for _ in range(100):
                group.start_soon(built_from, Program(path))

    path = source("sol.c")
    monkeypatch.setattr(building, "lay_out", watched)
    anyio.run(crowd, **LOOPS[loop])
    assert 1 <= len(threads) <= 2
    assert threading.current_thread() not in threads


async def test_a_run_that_starts_after_a_save_never_gets_the_build_from_before():
    compiler('gcc "$@"; touch compiled', "while [ ! -e go ]; do sleep 0.01; done; exit")
    program = Program(write("a.c", "int main(void) { return 3; }"))
    with anyio.fail_after(PATIENCE):
        async with anyio.create_task_group() as group:
            group.start_soon(built_from, program)
            while not Path("compiled").exists():
                await anyio.sleep(0.01)
            write("a.c", "int main(void) { return 4; }")
            write("go")
            assert await status_of(program) == 4


async def test_builds_queue_by_core():
    compiler("echo 1 >> log", 'gcc "$@"', "echo -1 >> log; exit")
    cores = len(os.sched_getaffinity(0))
    async with anyio.create_task_group() as group:
        for number in range(cores + 6):
            text = f"int main(void) {{ return {number}; }}"
            group.start_soon(built_from, Program.from_source(text, "c"))
    steps = list(map(int, Path("log").read_text().split()))
    assert len(steps) == 2 * (cores + 6)
    assert max(sum(steps[:end]) for end in range(len(steps))) <= cores


def store(name, lease=None):
    def fill(folder):
        (folder / "data").write_bytes(bytes(2 * MIB))

    return stored(fingerprint([name], []), fill, lease or Lease())


def test_the_cache_drops_what_was_used_longest_ago(own_cache, monkeypatch):
    monkeypatch.setenv("ASYNCQUERY_CACHE_LIMIT", "7")
    users = write("cache/notes/mine.txt", "x" * 10 * MIB)
    entries = [store(name) for name in "abc"]
    for age, entry in enumerate(entries):
        os.utime(entry, (age, age))
    store("a")
    entries.append(store("d"))
    assert [entry.exists() for entry in entries] == [True, False, True, True]
    for number in range(20):
        store(number)
    assert sum(path.stat().st_size for path in own_cache.rglob("data")) <= 7 * MIB
    assert len(os.listdir(own_cache)) <= 8
    assert users.exists()


async def test_the_cache_keeps_what_any_process_is_using(own_cache, monkeypatch):
    monkeypatch.setenv("ASYNCQUERY_CACHE_LIMIT", "0")
    code = "from asyncquery._building.cache import stored\n"
    code += "print(stored('0' * 32, lambda folder: None), flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    built = await built_from(Program.from_source(source("sol.c").read_text(), "c"))
    ours = Path(built.for_memory(64)[0][0])
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as other:
        theirs = Path(other.stdout.readline().strip())
        store("a")
        assert (ours.exists(), theirs.exists()) == (True, True)
        other.communicate("\n")
    del built
    await built_from(Program(["true"]))  # an idle worker thread may still refer to its last job
    gc.collect()
    store("b")
    assert (ours.exists(), theirs.exists()) == (False, False)


async def test_a_bad_cache_limit_is_refused(own_cache, monkeypatch):
    monkeypatch.setenv("ASYNCQUERY_CACHE_LIMIT", "2G")
    with pytest.raises(UsageError, match="a whole number of MiB, not '2G'"):
        await run(GUESS, source("sol.c"))


# A thread, an exception, and a pointer that is kept in an int.
DEPENDS_ON_THE_LINK = """
#include <stdexcept>
#include <thread>
int main() {
    int kept = 0;
    std::thread([&] { kept = 5; }).join();
    kept = (long)new int(kept);
    try { throw std::range_error(__FILE__); } catch (...) { return *(int *)(long)kept; }
}
"""


async def test_one_run_is_linked_dynamically_and_behaves_the_same(own_cache):
    need("g++")
    program = Program(write("a.cpp", DEPENDS_ON_THE_LINK))
    for often in (False, True):
        assert await status_of(program, runs_often=often) == 5
        built = await built_from(program, runs_often=often)
        is_dynamic = b"/ld-linux" in Path(built.for_memory(64)[0][0]).read_bytes()[:4096]
        assert is_dynamic == (not often)


@pytest.mark.parametrize("name", ["strlen", "getenv", "memchr"])
async def test_a_name_that_the_c_library_uses_too_does_not_depend_on_the_link(name):
    need("gcc")
    text = f'int {name}[9], puts(const char *); int main(void) {{ puts("a"); return 5; }}'
    program = Program(write("a.c", text))
    assert [await status_of(program, runs_often=often) for often in (False, True)] == [5, 5]


async def test_pythons_syntax_is_checked_with_no_process_unless_it_is_wrong(own_cache):
    assert (await run(GUESS, write("a.py", "1 is 1\n", SEARCH, ANSWER))).accepted
    assert not list(own_cache.glob("*/.done"))
    for text in ("return 1", "x = (", "\0", "# coding: nothing", "x = " + "1" * 5000):
        assert (await run(GUESS, write("a.py", text))).verdict == "CE", text


ALL = "#include <bits/stdc++.h>\n"
# A short stand-in for the real header, which takes seconds to precompile.
SHORT_HEADER = "#include <cassert>\n#include <cstdlib>\n"
USES_IT = 'int main() { assert(!std::getenv("PATH")); return 5; }\n'


@pytest.fixture
def precompiled(own_cache, monkeypatch):
    """Return a function that builds, and says whether GCC really loaded a precompiled header."""
    need("g++")
    write("system/bits/stdc++.h", SHORT_HEADER)
    script = f"""
        #!/bin/sh
        case "$*" in *c++-header*) ;; *) set -- -H "$@";; esac
        exec {shutil.which("g++")} -isystem {Path("system").absolute()} "$@"
        """
    write("bin/g++", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")

    async def attempt(*parts, flags=()):
        program = Program(write("a.cpp", *parts), flags=["-Wall", *flags])
        built = await built_from(program, runs_often=False)
        return "! stdc++.h.gch" in built.warning, await status_of(program, runs_often=False)

    return attempt


async def test_the_header_is_precompiled_only_where_that_changes_nothing(precompiled, own_cache):
    aborts = -6
    assert await precompiled(ALL, USES_IT, "// one") == (False, aborts)
    assert not list(own_cache.rglob("*.gch"))
    assert await precompiled(ALL, USES_IT, "// two") == (True, aborts)
    assert await precompiled("\ufeff// me\r\n/* a\n*/ ", ALL, ALL, USES_IT) == (True, aborts)
    for start in (
        "#define NDEBUG\n",
        "/* */\n#define NDEBUG /* */\n",
        "/* *\\\n/\n#define NDEBUG /**/\n",
    ):
        assert await precompiled(start, ALL, USES_IT) == (False, 5)
    assert await precompiled('#pragma GCC optimize("O3")\n', ALL, USES_IT) == (False, aborts)
    assert await precompiled("// \\\n", ALL, "int abs = 5; int main() { return abs; }") == (
        False,
        5,
    )
    assert await precompiled(ALL, USES_IT, flags=["-DNDEBUG"]) == (False, 5)
    write("quiet.h", "#define NDEBUG")
    for turn in ("// one", "// two"):
        assert await precompiled(ALL, USES_IT, turn, flags=["-include", "quiet.h"]) == (False, 5)
    write("mine/tree.h")
    assert await precompiled(ALL, USES_IT, flags=["-Imine"]) == (True, aborts)
    write("mine/bits/stdc++.h", "#define NDEBUG\n", SHORT_HEADER)
    assert await precompiled(ALL, USES_IT, flags=["-Imine"]) == (False, 5)
    quoted = '#include "bits/stdc++.h"\n'
    assert await precompiled(quoted, USES_IT) == (True, aborts)
    Path("mine/bits").rename("bits")
    assert await precompiled(quoted, USES_IT) == (False, 5)
    shutil.rmtree("bits")
    (header,) = own_cache.rglob("*.gch")
    os.truncate(header, header.stat().st_size // 2)
    assert await precompiled(ALL, USES_IT, "// damaged") == (False, aborts)


async def test_a_few_files_that_are_built_once_do_not_wait_for_the_header(precompiled):
    used = []
    for name in "abcde":
        built = await built_from(Program(write(f"{name}.cpp", ALL, USES_IT), flags=["-Wall"]))
        used.append("! stdc++.h.gch" in built.warning)
    assert used == [False, False, False, True, True]


async def test_files_that_are_built_together_all_wait_for_the_header(precompiled, own_cache):
    programs = [Program(write(f"{x}.cpp", ALL, USES_IT), flags=["-Wall"]) for x in "abcdefgh"]
    broken = Program(write("broken.cpp", ALL, "int main() { no }"), flags=["-Wall"])
    await build_ahead(programs[:3], 2, runs_often=True)
    assert not list(own_cache.rglob("*.gch"))
    shutil.rmtree(own_cache)
    await build_ahead([broken, *programs], 2, runs_often=True)
    assert len(list(own_cache.glob("*/program"))) == len(programs)
    for program in programs:
        assert "! stdc++.h.gch" in (await built_from(program)).warning
    with pytest.raises(Fault, match="broken"):
        await built_from(broken)


async def test_a_small_cache_gets_no_precompiled_header(precompiled, monkeypatch):
    monkeypatch.setenv("ASYNCQUERY_CACHE_LIMIT", "100")
    for turn in "123":
        assert await precompiled(ALL, USES_IT, f"// {turn}") == (False, -6)


@pytest.mark.slow
async def test_the_real_header_serves_the_sandbox_and_keeps_a_compile_error(own_cache):
    need("g++", "bwrap")
    text = ALL + source("sol.cpp").read_text()
    for turn in "12":
        assert (await run(GUESS, write("a.cpp", text, f"// {turn}"))).accepted
    (header,) = own_cache.glob("*/stdc++.h")
    header.write_text("#error the precompiled form was not used")
    assert (await run(GUESS, Program.from_source(text, "cpp", sandbox=True))).accepted
    wrong = ALL + "int main() { std::set<std::complex<int>>().emplace(); }"
    report = await run(GUESS, Program.from_source(wrong, "cpp", sandbox=True))
    assert (report.verdict, "solution.cpp:2:" in report.detail) == ("CE", True)
    assert ("from stdc++.h:1" in report.detail, str(own_cache) in report.detail) == (True, False)
