"""Building and starting programs: languages, the cache and the sandbox."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from asyncquery import Case, Limits, Program, UsageError, run
from asyncquery._building.build import build_identity
from support import ANSWER, GUESS, SEARCH, cli, need, record, refusal, slow_if, write

C_SEARCH = r"""
#include <stdio.h>
int search(void) {
    int low = 1, high, yes;
    scanf("%d", &high);
    while (low < high) {
        int middle = (low + high) / 2;
        printf("? %d\n", middle);
        FLUSH;
        scanf("%d", &yes);
        if (yes) high = middle; else low = middle + 1;
    }
    return low;
}
int main(void) { printf("! %d\n", search()); }
"""
# Each with its tool, its flush, and its source.
LANGUAGES = {
    "sol.c": ("gcc", "fflush(stdout)", C_SEARCH),
    "sol.cpp": ("g++", "fflush(stdout)", C_SEARCH),
    "sol.py": (sys.executable, "True", SEARCH.replace("True", "FLUSH") + ANSWER),
    "sol.pypy": ("pypy3", "True", SEARCH.replace("True", "FLUSH") + ANSWER),
    "my sol.java": (
        "javac",
        "out.flush()",
        """
        public class Main { public static void main(String[] words) {
            java.util.Scanner in = new java.util.Scanner(System.in);
            java.io.PrintWriter out = new java.io.PrintWriter(System.out);
            int low = 1, high = in.nextInt();
            while (low < high) {
                int middle = (low + high) / 2;
                out.println("? " + middle); FLUSH;
                if (in.nextInt() == 1) high = middle; else low = middle + 1;
            }
            out.println("! " + low); out.flush();
        } }""",
    ),
    "sol.kt": (
        "kotlinc",
        "",
        """
        fun main() {
            var low = 1; var high = readLine()!!.toInt()
            while (low < high) {
                val middle = (low + high) / 2
                println("? $middle")
                if (readLine() == "1") high = middle else low = middle + 1
            }
            println("! $low")
        }""",
    ),
    "sol.rs": (
        "rustc",
        "out.flush().unwrap()",
        """
        use std::io::{self, Write};
        fn next() -> u32 {
            let mut line = String::new();
            io::stdin().read_line(&mut line).unwrap();
            line.trim().parse().unwrap()
        }
        fn main() {
            let mut out = io::BufWriter::new(io::stdout());
            let (mut low, mut high) = (1, next());
            while low < high {
                let middle = (low + high) / 2;
                writeln!(out, "? {middle}").unwrap(); FLUSH;
                if next() == 1 { high = middle } else { low = middle + 1 }
            }
            writeln!(out, "! {low}").unwrap();
        }""",
    ),
    "sol_test.go": (
        "go",
        "out.Flush()",
        """
        package main
        import ("bufio"; "fmt"; "os")
        func main() {
            out := bufio.NewWriter(os.Stdout)
            defer out.Flush()
            low, high, yes := 1, 0, 0
            fmt.Scan(&high)
            for low < high {
                middle := (low + high) / 2
                fmt.Fprintln(out, "?", middle)
                FLUSH
                fmt.Scan(&yes)
                if yes == 1 { high = middle } else { low = middle + 1 }
            }
            fmt.Fprintln(out, "!", low)
        }""",
    ),
    "sol.pas": (
        "fpc",
        "flush(output)",
        """
        var low, high, middle, yes: longint;
        begin
            low := 1; readln(high);
            while low < high do begin
                middle := (low + high) div 2;
                writeln('? ', middle); FLUSH;
                readln(yes);
                if yes = 1 then high := middle else low := middle + 1
            end;
            writeln('! ', low)
        end.""",
    ),
    "sol.php": (
        "php",
        "",
        """<?php
        for ($low = 1, $high = (int)fgets(STDIN); $low < $high;) {
            $middle = intdiv($low + $high, 2);
            echo "? $middle\\n";
            if ((int)fgets(STDIN)) $high = $middle; else $low = $middle + 1;
        }
        echo "! $low\\n";""",
    ),
    "sol.cs": (
        "mcs",
        "output.Flush()",
        """
        using System;
        class Guess { static void Main() {
            var output = new System.IO.StreamWriter(Console.OpenStandardOutput());
            int low = 1, high = (int)System.Numerics.BigInteger.Parse(Console.ReadLine());
            while (low < high) {
                int middle = (low + high) / 2;
                output.WriteLine("? " + middle); FLUSH;
                if (Console.ReadLine() == "1") high = middle; else low = middle + 1;
            }
            output.WriteLine("! " + low); output.Flush();
        } }""",
    ),
    "sol.js": (
        "node",
        "process.stdout.write(held); held = ''",
        r"""
        let low = 1, high = 0, middle, held = '';
        require('readline').createInterface({input: process.stdin}).on('line', line => {
            if (!high) high = +line; else if (+line) high = middle; else low = middle + 1;
            middle = (low + high) >> 1;
            held += low < high ? `? ${middle}\n` : `! ${low}\n`;
            FLUSH;
        });""",
    ),
}


def source(name, flushes=True, folder="a földer"):
    tool, flush, text = LANGUAGES[name]
    need(tool)
    return write(
        f"{folder}/{name}", text.replace("FLUSH", flush if flushes else "0" * ("py" in name))
    )


@pytest.mark.parametrize("name", slow_if(["sol.kt"], LANGUAGES))
async def test_each_language_runs_within_a_small_memory_limit(name):
    # test_graders.py runs the others in the sandbox, and test_crashes.py runs Kotlin outside it.
    sandbox = name == "sol.kt"
    need(*["bwrap"] * sandbox)
    program = Program(source(name), sandbox=sandbox)
    report = await run(GUESS, program, limits=Limits(memory=128, time=10))
    assert (report.verdict, report.queries) == ("AC", 20), report
    assert report.cpu_time is not None


# test_stalls.py has the other languages that can forget it.
@pytest.mark.parametrize("name", ["sol.py", "sol.pas", "sol.cs", "sol.js"])
async def test_a_forgotten_flush_is_diagnosed(name, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    path = source(name, flushes=False)
    if "py" in name:  # input() flushes by itself
        write(path, path.read_text().replace("input()", "sys.stdin.readline()"))
    report = await run(GUESS, path, limits=Limits(wall=100, time=10))
    assert report.verdict == "ILE"
    assert "flush after each line" in report.message
    assert ("likely" in report.message) or name != "sol.js"


async def test_a_compile_error_has_the_compilers_text():
    need("gcc")
    report = await run(GUESS, write("bad.c", "int main() { return missing; }"))
    assert report.verdict == "CE"
    assert "missing" in report.detail
    report = await run(GUESS, write("bad.py", "async def solve(:"))
    assert report.verdict == "CE"
    assert "SyntaxError" in report.detail


async def test_a_missing_toolchain_names_what_to_install(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UsageError, match="apt install golang-go"):
        await run(GUESS, write("a.go", "package main"))


async def test_builds_are_cached_by_content_and_shared_safely():
    need("gcc")
    counting = write("cc", '#!/bin/sh\necho >> builds\nexec gcc "$@"\n')
    counting.chmod(0o755)
    write("asyncquery.toml", f"[c]\nbuild = '{counting} -o {{out}}/program {{sources}}'")
    write("inc/flush.h", '#include "deeper.h"')
    write("inc/deeper.h", "#define FLUSH fflush(stdout)")
    path = write("a.c", '#include "inc/flush.h"\n', C_SEARCH)
    async with anyio.create_task_group() as group:
        for _ in range(4):
            group.start_soon(run, GUESS, path)
    assert (await run(GUESS, path)).accepted
    assert Path("builds").read_text() == "\n"
    write("inc/deeper.h", "#define FLUSH return 0")
    assert (await run(GUESS, path)).verdict == "WA"


@pytest.mark.parametrize(
    ("flags", "start", "file"),
    [
        (["-include", "given.h"], "", "given.h"),
        (["-iquote", "inc"], '#include "given.h"\n', "inc/given.h"),
        ([], "#include <given.h>\n", "searched/given.h"),
        (["other.c"], "extern int status;\n", "other.c"),
    ],
)
async def test_a_file_that_comes_in_by_a_flag_is_part_of_the_build(flags, start, file, monkeypatch):
    need("gcc")
    monkeypatch.setenv("CPATH", "searched")
    program = Program(write("a.c", start, "int main(void) { return status; }"), flags=flags)
    for status in (3, 4):
        write(file, f"int status = {status};")
        assert (await run(GUESS, program)).message.endswith(f"status {status}")


async def test_a_library_in_the_flags_is_linked():
    need("gcc", "ar")
    program = Program(
        write("a.c", "int get(void); int main(void) { return get(); }"), flags=["-L.", "-lown"]
    )
    for status in (3, 4):
        subprocess.run(
            ["gcc", "-c", write("own.c", f"int get(void) {{ return {status}; }}")], check=True
        )
        subprocess.run(["ar", "rcs", "libown.a", "own.o"], check=True)
        assert (await run(GUESS, program)).message.endswith(f"status {status}")


@pytest.mark.parametrize("sanitizer", ["leak", "address", "undefined"])
async def test_a_sanitizer_leaves_a_right_program_accepted(sanitizer):
    need("gcc")
    flags = ["-DFLUSH=fflush(stdout)", f"-fsanitize={sanitizer}"]
    assert (await run(GUESS, Program(write("a.c", C_SEARCH), flags=flags))).accepted


def test_users_can_add_a_language_and_pass_flags():
    need("gcc")
    write("asyncquery.toml", f"[snake]\nextensions = ['.snake']\nrun = '{sys.executable} {{main}}'")
    cli("run", GUESS, write("a.snake", SEARCH, ANSWER), status=0)
    cli("run", GUESS, write("a.c", C_SEARCH), "--flags", "-DFLUSH='fflush(stdout)' -g", status=0)
    write("asyncquery.toml", "[c]\nflag = '-g'")
    assert "did you mean flags" in refusal("run", GUESS, "a.c")


def test_a_sanitizer_explains_a_crash():
    need("g++")
    path = write("a.cpp", "int main(int count, char **) { return (new int[1])[count + 1]; }")
    report = record("run", GUESS, path, "--flags", "-g -fsanitize=address", status=1)
    assert (report["verdict"], "heap-buffer-overflow" in report["detail"]) == ("RTE", True)


async def test_deep_recursion_gets_a_large_stack():
    need("gcc")
    deep = """
        int dive(int n) { volatile char pad[200]; pad[0] = n; return n ? dive(n - 1) + pad[0] : 0; }
        #define FLUSH (middle == 500000 && dive(1000000), fflush(stdout))
        """
    assert (await run(GUESS, write("deep.c", deep, C_SEARCH), limits=Limits(time=20))).accepted


def test_any_command_runs_after_two_dashes():
    write("a.txt", SEARCH, ANSWER)
    assert record("run", GUESS, "--", sys.executable, "-u", "a.txt")["verdict"] == "AC"
    assert "no such command" in refusal("run", GUESS, "--", "no-such-program")
    assert "no language is set up for .txt" in refusal("run", GUESS, "a.txt")


def test_the_case_is_not_in_the_solvers_arguments_environment_or_folder():
    write("secret-case.txt", "(1000, 777)")
    write(
        "spy.py",
        "import os, sys; print(sys.argv, os.listdir(), os.getcwd(), file=sys.stderr)\n",
        "print([x for x in os.environ.values() if 'secret-case' in x], file=sys.stderr)",
    )
    detail = record("run", GUESS, "spy.py", "--case", "secret-case.txt")["detail"]
    assert "spy.py'] []" in detail
    assert "secret-case" not in detail


@pytest.mark.parametrize("kind", ["script", "coroutine"])
def test_the_sandbox_hides_files_and_the_network(kind):
    need("bwrap")
    case = write("case.txt", "(1000, 777)")
    with socket.create_server(("127.0.0.1", 0)) as server:
        probe = f"""
            import os, socket, sys
            reached = socket.socket().connect_ex({server.getsockname()}) == 0
            print("sees", os.path.exists({str(case)!r}), reached, file=sys.stderr)
            """
        rest = SEARCH + ANSWER if kind == "script" else Path(GUESS).read_text()
        path = write("s.py", probe, rest)
        free = record("run", GUESS, path, "--case", case, "--memory-limit", 500)
        confined = record("run", GUESS, path, "--case", case, "--sandbox")
    assert (free["verdict"], free["detail"]) == ("AC", "sees True True")
    assert (confined["verdict"], confined["detail"]) == ("AC", "sees False False")


def test_the_sandbox_refuses_where_it_cannot_work(monkeypatch):
    path = write("s.py", SEARCH, ANSWER)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    assert "apt install bubblewrap" in refusal("run", GUESS, path, "--sandbox")
    write("bin/bwrap", "#!/bin/sh\necho 'no namespaces' >&2; exit 1").chmod(0o755)
    assert "cannot make a sandbox on this machine: no namespaces" in refusal(
        "run", GUESS, path, "--sandbox"
    )


async def test_an_executable_runs_as_it_is():
    shutil.copy(write("s.py", f"#!{sys.executable}\n", SEARCH, ANSWER), "solver")
    os.chmod("solver", 0o755)
    assert (await run(GUESS, "solver", Case(size=9))).accepted


def test_a_home_that_cannot_be_written_gets_a_private_temporary_cache(monkeypatch, scratch):
    monkeypatch.delenv("ASYNCQUERY_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(write("home", "a file, in which not even root can write")))
    need("gcc")
    path = source("sol.c")
    cli("run", GUESS, path, status=0)
    (cache,) = scratch.iterdir()
    assert cache.stat().st_mode & 0o777 == 0o700
    cache.chmod(0o777)
    assert "is not private to you" in refusal("run", GUESS, path)


@pytest.mark.parametrize("flags", [["-I", "inc"], ["-Iinc"], ["-include", "inc/flush.h"]])
async def test_a_folder_of_headers_is_seen_in_the_sandbox(flags):
    need("gcc", "bwrap")
    write("inc/flush.h", "#define FLUSH fflush(stdout)")
    path = write("a.c", "#include <flush.h>\n" * ("-include" not in flags), C_SEARCH)
    assert (await run(GUESS, Program(path, flags=flags, sandbox=True))).accepted


def test_a_builds_identity_has_its_settings_and_no_paths(monkeypatch):
    def identity(folder, **options):
        flags = [f"-I{Path(folder).absolute()}/inc"]
        return json.dumps(build_identity(Program(write(f"{folder}/a.c"), flags=flags, **options)))

    plain = identity("here")
    assert plain == identity("over there")
    assert plain not in (identity("here", sandbox=True), identity("here", language="cpp"))
    write("asyncquery.toml", "[c]\nflags = '-DX'")
    assert plain != identity("here")
    monkeypatch.setenv("PATH", "")
    assert "-DX" in identity("here")
