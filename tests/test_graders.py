"""Programs of several parts: source text, graders, and a package's included files."""

import os
import pickle
import shutil
from pathlib import Path

import pytest

from asyncquery import Case, Limits, Program, UsageError, run, stress
from asyncquery._building.build import MissingTool, NotAProgram, build_identity, files_of
from asyncquery._building.program import with_recipe
from support import ANSWER, GUESS, SEARCH, in_turn, need, slow_if, write
from test_builds import built_from
from test_programs import source

NAMES = {"my sol.java": "java", "sol.pypy": "pypy", "sol.py": "python", "sol.js": "javascript"}
NAMES |= {"sol.c": "c", "sol.cpp": "cpp", "sol.rs": "rust", "sol_test.go": "go", "sol.cs": "csharp"}
NAMES |= {"sol.pas": "pascal", "sol.php": "php"}
GRADERS = {
    "headers/hunt.h": "int ask(int x); int find(int n);",
    "c/stub.c": r"""
        #include <stdio.h>
        #include "hunt.h"
        int ask(int x) { printf("? %d\n", x); fflush(stdout); scanf("%d", &x); return x; }
        int main(void) { int n; scanf("%d", &n); printf("! %d\n", find(n)); }""",
    "pas/grader.pas": """
        uses Hunt;
        function ask(x: longint): longint; begin writeln('? ', x); flush(output); readln(ask) end;
        var n: longint;
        begin readln(n); n := find(n, @ask); writeln('! ', n) end.""",
    "py/grader.py": """
        import sys, os.path
        import hunt
        def ask(x):
            print("?", x, flush=True)
            return int(input())
        print("!", hunt.find(int(input()), ask))""",
    "java/grader.java": """
        public class grader {
            static java.util.Scanner in = new java.util.Scanner(System.in);
            static int ask(int x) { System.out.println("? " + x); return in.nextInt(); }
            public static void main(String[] words) { System.out.println("! " + hunt.find(in.nextInt())); }
        }""",
}
GRADERS["cpp/stub.cpp"] = GRADERS["c/stub.c"]
FIND = "int find(int high) { int low = 1; while (low < high) { int m = (low + high) / 2; if (ASK(m) == 1) high = m; else low = m + 1; } return low; }"
SOLUTIONS = {
    "c": ("gcc", "my try.c", '#include "hunt.h"\n' + FIND.replace("ASK", "ask")),
    "cpp": ("g++", "my try.cpp", '#include "hunt.h"\n' + FIND.replace("ASK", "ask")),
    "java": (
        "javac",
        "my try.java",
        f"public class hunt {{ static {FIND.replace('ASK', 'grader.ask')} public static void main(String[] w) {{}} }}",
    ),
    "pascal": (
        "fpc",
        "my try.pas",
        """unit Hunt;
        interface type Oracle = function(x: longint): longint;
        function find(high: longint; ask: Oracle): longint;
        implementation function find(high: longint; ask: Oracle): longint; var low: longint = 1;
        begin
            while low < high do
                if ask((low + high) div 2) = 1 then high := (low + high) div 2
                else low := (low + high) div 2 + 1;
            find := low
        end; end.""",
    ),
    "python": (
        "sh",
        "my try.py",
        "def find(high, ask, low=1):\n    while low < high:\n        m = (low + high) // 2\n"
        "        low, high = (low, m) if ask(m) else (m + 1, high)\n    return low\n",
    ),
}


@pytest.fixture
def graders():
    return [write(f"task/{name}", text) for name, text in GRADERS.items()]


@pytest.mark.parametrize("name", slow_if(["my sol.java"], NAMES))
async def test_source_text_runs_in_each_language(name):
    need("bwrap")
    program = Program.from_source(source(name).read_text(), NAMES[name], sandbox=True)
    shutil.rmtree("a földer")
    report = await run(
        GUESS, pickle.loads(pickle.dumps(program)), limits=Limits(memory=128, time=10)
    )
    assert report.accepted, report
    assert files_of(program) == []


@pytest.mark.slow
@pytest.mark.parametrize("start", ["public class Answer", "package a.b; class Answer"])
async def test_a_java_text_names_its_own_class(start):
    text = source("my sol.java").read_text().replace("public class Main", start)
    assert (await run(GUESS, Program.from_source(text, "java"))).accepted


@pytest.mark.parametrize("sandbox", [False, True])
async def test_a_python_text_may_be_a_coroutine(sandbox):
    need(*["bwrap"] * sandbox)
    program = Program.from_source(Path(GUESS).read_text(), "python", sandbox=sandbox)
    report = await run(GUESS, program)
    assert (report.verdict, report.warnings) == ("AC", ())


async def test_a_text_travels_to_workers_and_outlives_the_cache(monkeypatch):
    monkeypatch.setenv("ASYNCQUERY_CACHE", "cache")
    program = Program.from_source(SEARCH + ANSWER, "python")
    assert (await run(GUESS, program)).accepted
    shutil.rmtree("cache")
    summary = await stress(GUESS, program, cases=6, jobs=2)
    assert (summary.cases, summary.failure) == (6, None)
    assert build_identity(program) != build_identity(Program.from_source(SEARCH, "python"))


@pytest.mark.parametrize(
    ("language", "tool", "text", "shown"),
    slow_if(
        ["java"],
        [
            ("c", "gcc", "int main() { return missing; }", "solution.c:1:"),
            ("c", "gcc", "int missing(); int main() { return missing(); }", "undefined reference"),
            ("python", "sh", "x = (", 'File "solution.py", line 1'),
            ("java", "javac", "public class A { int x = y; }", "solution.java:1:"),
            ("go", "go", "package main\nfunc main() { y++ }", "\nsolution.go:2:"),
            ("rust", "rustc", "fn main() { y }", "--> solution.rs:1:"),
            ("csharp", "mcs", "class A { int x = y; }", "solution.cs(1,"),
            ("javascript", "node", "x = (", "solution.js:1"),
        ],
    ),
)
@pytest.mark.parametrize("sandbox", [False, True])
async def test_compiler_text_shows_no_scratch_paths(language, tool, text, shown, sandbox, scratch):
    need(tool, *["bwrap"] * sandbox)
    report = await run(GUESS, Program.from_source(text, language, sandbox=sandbox))
    assert report.verdict == "CE"
    assert shown in report.detail
    for hidden in ("/tmp/", "cache", "asyncquery-", scratch.name):
        assert hidden not in report.detail


async def test_a_missing_toolchain_has_an_error_of_its_own(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MissingTool, match="apt install mono-mcs"):
        await built_from(Program.from_source("", "csharp"))


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: Program(5), "a program is a path"),
        (lambda: Program(b"a.c"), "a program is a path"),
        (lambda: Program(["python", 3]), "cannot hold 3"),
        (lambda: Program("a\0.c"), "cannot hold"),
        (lambda: Program([]), "the command is empty"),
        (lambda: Program("int main() {\n}"), "Program.from_source"),
        (lambda: Program("a.c", flags="-g -O1"), r"such as \['-g', '-O1'\]"),
        (lambda: Program("a.c", flags=None), "flags is a list of words"),
        (lambda: Program("a.c", language=3), "language is a name"),
        (lambda: Program("a.c", sandbox="no"), "sandbox is True or False"),
        (lambda: Program("a.c", grader="stub.c"), r"such as \['stub.c'\]"),
        (lambda: Program(["true"], grader=["stub.c"]), "cannot join a command"),
        (lambda: Program.from_source(b"", "c"), "a string, not bytes"),
        (lambda: Program.from_source("", "cppp"), "did you mean cpp"),
        (lambda: Program.from_source("", None), "no language None"),
    ],
)
def test_a_wrong_argument_is_refused_in_the_librarys_words(make, said):
    with pytest.raises(UsageError, match=said):
        make()


@pytest.mark.parametrize(
    ("language", "form"),
    slow_if(
        ["java"],
        in_turn(SOLUTIONS, ["file"]) + in_turn(["c", "java", "python"], ["sandboxed text"]),
    ),
)
async def test_a_solution_is_built_with_the_grader_of_its_language(language, form, graders):
    tool, name, text = SOLUTIONS[language]
    need(tool, "bwrap")
    # The task's own template lies beside the grader and the solution, and must not be used.
    for folder in ("task/py", "task/java", "."):
        write(f"{folder}/hunt.py", "def find(high, ask): return 0")
        write(f"{folder}/hunt.java", "public class hunt { static int find(int n) { return 0; } }")
    if form == "file":
        program = Program(write(name, text), grader=graders)
        assert {*graders, program.source} == set(files_of(program))
    else:
        program = Program.from_source(text, language, grader=graders, sandbox=True)
    report = await run(GUESS, program)
    assert (report.verdict, report.queries) == ("AC", 20), report


async def test_a_changed_grader_or_header_is_built_again(graders):
    need("gcc")
    program = Program(write(*SOLUTIONS["c"][1:]), grader=graders)
    assert (await run(GUESS, program)).accepted
    write("task/headers/hunt.h", "#error changed")
    assert "task/headers/hunt.h:1" in (await run(GUESS, program)).detail


async def test_a_folder_may_hold_its_own_copy_of_the_grader(graders):
    need("gcc")
    write("mine/sol.c", SOLUTIONS["c"][2])
    write("mine/stub.c", "int main(void) { return 3; }")
    assert (await run(GUESS, Program("mine", grader=graders))).accepted


@pytest.mark.parametrize("start", ["import queue as hunt; queue = hunt", "import hunt, pytest"])
async def test_the_tasks_module_is_told_from_libraries(start):
    text = GRADERS["py/grader.py"].replace("import hunt", start)
    text = text.replace("hunt.", "queue.") if "queue" in start else text
    text = text.replace("hunt, pytest", "pytest, hunt")
    write("helper.py", SOLUTIONS["python"][2])
    path = write("a.py", "import helper\ndef find(n, ask): return helper.find(n, ask)")
    program = Program(path, grader=[write("task/stub.py", text)])
    assert (await run(GUESS, program, Case(size=9))).accepted


async def test_a_python_solutions_syntax_error_is_ce_under_its_own_name(graders):
    report = await run(GUESS, Program(write("mine/a.py", "def find(:"), grader=graders))
    assert report.verdict == "CE"
    assert f'File "{os.path.join("mine", "a.py")}", line 1' in report.detail


async def test_a_grader_that_does_not_fit_is_refused(graders):
    with pytest.raises(NotAProgram, match=r"a\.js is in javascript, and no grader is"):
        await built_from(Program(write("a.js"), grader=graders))
    with pytest.raises(NotAProgram, match=r"a\.c is in c, and no grader is"):
        await built_from(Program(write("a.c"), grader=[graders[0], graders[-1]]))
    with pytest.raises(UsageError, match=r"the grader .*gone\.c does not exist"):
        await run(GUESS, Program("a.c", grader=["gone.c"]))


def including(path, **options):
    return with_recipe(Program(path, **options), included=(Path("include").absolute(),))


async def test_included_files_may_supply_the_entry_point():
    need("javac", "g++", "bwrap")
    driver = write("include/python3/main.py", GRADERS["py/grader.py"])
    write("include/java/Main.java", GRADERS["java/grader.java"].replace("grader", "Main"))
    write("include/default/driver.cpp", GRADERS["cpp/stub.cpp"])
    write("include/default/hunt.h", GRADERS["headers/hunt.h"])
    write("library.h")
    paths = [
        write("hunt.py", SOLUTIONS["python"][2]),
        write("a.java", SOLUTIONS["java"][2].replace("grader", "Main")),
        write("sub/a.cpp", '#include "../library.h"\n', SOLUTIONS["cpp"][2]),
    ]
    for path in paths:
        report = await run(GUESS, including(path, sandbox=True))
        assert report.accepted, report
    assert set(files_of(including(paths[0]))) == {driver, paths[0]}


async def test_included_files_change_neither_the_language_nor_a_scripts_entry():
    write("include/default/helper.cpp", "int helper() { return 1; }")
    write("include/default/a_library.py", "if __name__ == '__main__': exit(3)")
    table = write("include/default/table.txt", "7")
    program = including(write("sol.py", SEARCH, ANSWER))
    assert (await run(GUESS, program)).accepted
    assert table in files_of(program)


async def test_included_files_replace_the_programs_own():
    write("include/python3/settings.py", "status = 4")
    write("sol/settings.py", "status = 3")
    write("sol/a.py", "import settings; exit(settings.status)")
    for path in ("sol", "sol/a.py"):
        assert (await run(GUESS, including(path))).message.endswith("status 4")


async def test_a_sandboxed_text_cannot_bring_in_a_file_that_it_was_not_given(graders):
    need("gcc", "bwrap")
    reference = write("task/headers/reference.c", SOLUTIONS["c"][2])

    async def verdict(name, **options):
        program = Program.from_source(f'#include "{name}"', "c", grader=graders, **options)
        return (await run(GUESS, program)).verdict

    for name in (reference, "reference.c"):
        assert [await verdict(name, sandbox=x) for x in (False, True)] == ["AC", "CE"]
    assert await verdict("reference.c", sandbox=True, flags=["-Itask/headers"]) == "AC"


async def test_a_change_in_a_pascal_unit_or_include_is_built_again():
    need("fpc")
    write("parts.pas", "unit Parts; interface {$I value.inc} implementation end.")
    write("s.pas", "uses Parts; begin writeln('! ', VALUE) end.")
    for value, verdict in ((2, "WA"), (1, "AC")):
        write("value.inc", f"const VALUE = {value};")
        assert (await run(GUESS, "s.pas", Case(size=1))).verdict == verdict
    assert sorted(os.listdir()) == ["parts.pas", "s.pas", "value.inc"]
