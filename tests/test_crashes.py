"""Debug builds, compilers' warnings, and the headline of a crash, from real runtimes."""

import os
import subprocess

import pytest

from asyncquery import Limits, Program, UsageError, run
from asyncquery._building.build import build
from asyncquery._process.crashes import crash_headline, sanitizer_finding
from asyncquery._process.host import Host
from support import GUESS, PATIENCE, need, slow_if, write
from test_programs import source

# Each program crashes in the way that its argument chooses, on the line of that number.
C = """#include <assert.h>
#include <stdlib.h>
int main(int count, char **words) { int n = atoi(words[1]); volatile int *a = malloc(4 * count), big = 2147483647;
    if (n == 4) a[count] = 1;
    if (n == 5) big += n;
    if (n == 6) assert(n < 0);
    if (n == 7) abort();
    if (n == 8) *(volatile int *)(long)(n * 64) = 1;
    if (n == 9) { free((void *)a); return a[0]; }
}"""
CPP = """#include <vector>
#include <string>
int main(int, char **words) { int n = std::stoi(words[1]); std::vector<int> v(3); std::string s;
    if (n == 4) return v[n];
    if (n == 5) return v.at(n);
    if (n == 6) return s[n];
    if (n == 7) throw n;
    if (n == 8) return *v.end();
}"""
PYTHON = """import json, sys
n = int(sys.argv[1])
if n == 3: [][n]
if n == 4: json.loads("")
if n == 5: assert n < 0
def dive(): dive()
try: dive()
except RecursionError: n == 8 and {}["key"]; raise
"""
JAVA = """public class Main { public static void main(String[] words) { int n = Integer.parseInt(words[0]);
    if (n == 2) new java.util.ArrayList<Integer>().get(n);
    assert n < 0;
} }"""
RUST = """fn main() { let n: i32 = std::env::args().nth(1).unwrap().parse().unwrap();
    if n == 2 { println!("{}", vec![1][n as usize]); }
    if n == 3 { println!("{}", i32::MAX + n); }
    if n == 4 { vec![1].swap_remove(4); }
}"""
GO = """package main
import "os"
func main() { _ = os.Args[len(os.Args[1]) + 2] }"""
CSHARP = """class A { static void Main(string[] words) {
    System.Console.WriteLine(new System.Collections.Generic.Stack<int>().Pop());
} }"""
CRASHES = {
    "sol.c": (
        "gcc",
        C,
        {
            4: "heap-buffer-overflow",
            5: "signed integer overflow",
            6: "failed assertion `n < 0`",
            7: "abort",
            8: "invalid memory access",
            9: "heap-use-after-free",
        },
    ),
    "my sol.cpp": (
        "g++",
        CPP,
        {
            4: "attempt to subscript container with out-of-bounds index 4, but container only",
            5: "uncaught std::out_of_range: vector::_M_range_check",
            6: "failed assertion `__pos <= size()`",
            7: "uncaught int",
            8: "attempt to dereference a past-the-end iterator",
        },
    ),
    "sol.py": (
        "sh",
        PYTHON,
        {
            3: "IndexError: list index out of range",
            4: "json.decoder.JSONDecodeError",
            5: "AssertionError",
            6: "RecursionError",
            8: "KeyError: 'key'",
        },
    ),
    "my sol.java": ("javac", JAVA, {2: "IndexOutOfBoundsException", 3: "AssertionError"}),
    "my sol.kt": ("kotlinc", "fun main() {\n listOf(1, 2)[5] }", {2: "ArrayIndexOutOfBounds"}),
    "sol.rs": (
        "rustc",
        RUST,
        {2: "index out of bounds", 3: "attempt to add with overflow", 4: "swap_remove index"},
    ),
    "sol_test.go": ("go", GO, {3: "index out of range [3] with length 2"}),
    "sol.js": ("node", "let a;\na.b;", {2: "TypeError: Cannot read properties of undefined"}),
    "sol.cs": ("mcs", CSHARP, {2: "InvalidOperationException: Stack empty"}),
}


async def built_from(program):
    with Host() as host:
        return await build(program, host)


def stderr_of(built, *words):
    argv, variables = built.for_memory(64)
    environment = {**os.environb, **variables}
    done = subprocess.run([*argv, *words], env=environment, capture_output=True, timeout=PATIENCE)
    return done.returncode, done.stderr.decode()


@pytest.mark.parametrize("name", slow_if(["my sol.java", "my sol.kt"], CRASHES))
async def test_a_debug_builds_crash_has_its_kind_and_the_users_line(name):
    tool, text, kinds = CRASHES[name]
    need(tool)
    built = await built_from(Program(write(f"a földer/{name}", text), debug=True))
    for line, kind in kinds.items():
        status, stderr = stderr_of(built, str(line))
        headline = crash_headline(stderr, built.own_files)
        assert status != 0
        assert headline.startswith(kind), stderr
        assert headline.endswith(f" at {name}:{line}"), stderr


async def test_a_plain_builds_crash_has_what_its_runtime_gives():
    need("g++")
    built = await built_from(Program(write("sol.c", C)))
    headline = crash_headline(stderr_of(built, "6")[1], ["/home/me/sol.c"])
    assert headline == "failed assertion `n < 0` at sol.c:6"
    assert crash_headline(stderr_of(built, "8")[1], built.own_files) == ""
    built = await built_from(Program(write("sol.cpp", CPP)))
    assert crash_headline(stderr_of(built, "7")[1], built.own_files) == "uncaught int"


async def test_the_line_is_the_solutions_and_not_its_graders():
    grader = write("task/grader.py", "import hunt\ndef ask(): 1 / 0\nhunt.find(ask)")
    program = Program(write("mine.py", "def find(ask):\n    ask()"), grader=[grader])
    built = await built_from(program)
    headline = crash_headline(stderr_of(built)[1], built.own_files)
    assert headline == "ZeroDivisionError: division by zero at mine.py:2"


async def test_a_finding_is_seen_in_a_run_that_ends_well():
    need("gcc")
    built = await built_from(Program(write("sol.c", C), flags=["-fsanitize=undefined"]))
    status, stderr = stderr_of(built, "5")
    assert status == 0
    assert sanitizer_finding(stderr).startswith("signed integer overflow")
    assert sanitizer_finding(stderr).endswith(" at sol.c:5")
    assert sanitizer_finding(stderr_of(built, "0")[1]) == ""


async def test_an_abort_is_not_also_a_sanitizers_finding():
    need("gcc")
    text = "#include <assert.h>\nint main(int count, char **words) { assert(count < 0); }"
    report = await run(GUESS, Program(write("sol.c", text), debug=True))
    assert report.message.endswith("failed assertion `count < 0` at sol.c:2")
    assert not [warning for warning in report.warnings if "sanitizer" in warning]


@pytest.mark.parametrize(
    "text",
    ["", "x = 5\nsol.c:3 reached\n", "Error: none so far\n", "panic: not yet\n", "a:1:" * 200_000],
    ids=lambda text: text[:20],
)
def test_a_programs_own_chatter_is_no_crash(text):
    assert (crash_headline(text, ["sol.c"]), sanitizer_finding(text)) == ("", "")


@pytest.mark.parametrize("name", ["sol.c", "sol.cpp", "sol.py", "sol.pypy", "sol.js", "sol.cs"])
async def test_a_right_program_is_accepted_in_a_sandboxed_debug_build(name):
    need("bwrap")
    program = Program(source(name), debug=True, sandbox=True)
    assert (await run(GUESS, program, limits=Limits(time=20, memory=64))).accepted


async def test_a_debug_build_is_local_and_its_flags_can_be_replaced():
    need("gcc")
    text = "int main(void) { return 0\n"
    text += "".join(f"#ifdef {x}\n+ {n}\n#endif\n" for x, n in [("LOCAL", 1), ("ONLINE_JUDGE", 2)])
    path = write("a.c", text, "#ifdef MINE\n+ 4\n#endif\n; }")

    async def status_and_stretch(debug):
        built = await built_from(Program(path, debug=debug))
        return stderr_of(built)[0], built.stretch

    assert [await status_and_stretch(x) for x in (False, True)] == [(2, 1), (1, 4)]
    write("asyncquery.toml", "[c]\ndebug = '-DMINE'")
    assert [await status_and_stretch(x) for x in (False, True)] == [(2, 1), (6, 4)]
    write("asyncquery.toml", "[c.debug]\nstretch = 1.5")
    assert await status_and_stretch(True) == (1, 1.5)
    write("asyncquery.toml", "[c.debug]\nstrech = 2")
    with pytest.raises(UsageError, match="did you mean stretch"):
        await status_and_stretch(True)


@pytest.mark.parametrize("options", [{"flags": ["-Wall"]}, {"debug": True}])
async def test_warnings_that_were_asked_for_are_shown_every_time(options):
    need("gcc")
    text = "#warning always\nint main(void) { int forgotten; }"
    for folder in ("one", "one", "two"):
        path = write(f"{folder}/a.c", text)
        (warning,) = (await run(GUESS, Program(path, **options))).warnings
        assert f"\n{folder}/a.c:2:" in warning
        assert "forgotten" in warning
    assert (await run(GUESS, Program(path))).warnings == ()
