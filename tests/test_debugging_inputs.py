"""--watch, --gdb and `sample` on the inputs that are easy to get wrong."""

import signal
import sys
from pathlib import Path

import psutil
import pytest

from asyncquery._dialogue.paced_judges import Reply
from asyncquery._problems.samples import load_sample
from asyncquery._rules.errors import UsageError
from support import PATIENCE, cli, is_alive, need, record, refusal, started, wait_until, write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a shell")


def test_watch_follows_an_answer_and_its_round_does_not_outlive_it(tmp_path_factory):
    log = tmp_path_factory.mktemp("log") / "log"
    judge = f'cat "$2" >> {log}; grep -q hang "$2" && sleep {2 * PATIENCE}; exit 42\n'
    words = "--interactor", write("v.sh", judge), "--convention", "icpc", write("s.sh", "true\n")
    words += "--judge-time-limit", 2 * PATIENCE, "--wall-limit", 2 * PATIENCE
    write("t/1.ans", "first\n"), log.touch()
    with started("run", *words, "--case", write("t/1.in", "1\n"), "--watch") as watcher:
        wait_until(lambda: "first" in log.read_text())
        write("t/1.ans", "hang\n")
        wait_until(lambda: "hang" in log.read_text())
        family = psutil.Process(watcher.pid).children(recursive=True)
        watcher.send_signal(signal.SIGKILL)
        wait_until(lambda: not any(is_alive(member.pid) for member in family))


@pytest.fixture
def gdb(monkeypatch):
    """Stands in for gdb, and prints the arguments and the input that the solver would get."""
    script = """
        #!/bin/sh
        for word; do case $word in "set args "*) line=${word#set args };; esac; done
        eval "given() { echo arguments: \\"\\$*\\"; od -An -v -tx1; }; given $line"
    """
    write("bin/gdb", script).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=":")

    def opened(command, *words):
        printed = cli(command, "--gdb", *words).stdout
        arguments, _, data = printed.partition("arguments:")[2].partition("\n")
        return arguments.split(), bytes.fromhex(data)

    return opened


def test_gdb_gets_the_case_of_a_lone_grader(gdb):
    need("gcc")
    words = "--grader", write("grader.c", "int f(void); int main() { return f(); }\n")
    words += (write("s.c", "int f(void) { return 1; }\n"),)
    assert gdb("run", *words, "--case", write("1.in", "5 6\n")) == ([], b"5 6\n")
    assert gdb("run", *words, "--generator", "echo {seed}", "--seed", 7) == ([], b"7\n")


def test_gdb_gets_binary_replies_and_the_number_of_its_process(gdb):
    manager = """
        exec 3>"$2" 4<"$1" 5>"$4" 6<"$3"
        printf '\\0' >&3; head -c1 <&4 >/dev/null
        printf '\\1\\n\\0\\377' >&5; head -c1 <&6 >/dev/null; echo 0
    """
    solver = write("solver", "#!/bin/sh\nhead -c1; cat >/dev/null\n")
    solver.chmod(0o755)
    words = "--interactor", write("m.sh", manager), "--convention", "cms", "--processes", 2
    words += "--case", write("1.in", "1\n")
    assert gdb("run", *words, "--", solver) == (["1"], b"\1\n\0\xff")
    assert "FIFOs" in refusal("run", *words, "--user-io", "fifo_io", "--gdb", "--", solver)


def test_sample_reads_a_transcript():
    write("1.interaction", "<4\n>? 2\n<<\n>! 1\n")
    solver = write("s.sh", 'read n; echo "? $((n / 2))"; read sign; [ "$sign" = "<" ] && echo ! 1')
    assert record("sample", solver, "1.interaction")["message"] == "the solver keeps to the sample"
    write("pasted", Path("1.interaction").read_text())
    assert load_sample("pasted", None) == ([Reply("4", 0), Reply("<", 1)], ["? 2", "! 1"])


def test_replies_that_look_like_marks_are_no_transcript():
    sample = load_sample(str(write("in", "<\n>=\n>\n")), None)
    assert [reply.text for reply in sample.replies] == ["<", ">=", ">"]


@pytest.mark.parametrize(
    ("names", "why"),
    [
        (("1.interaction", "out"), "leave out OUTPUT"),
        (("out", "1.interaction"), "name it alone"),
        (("2.interaction", None), "several runs"),
        (("3.interaction", None), "line 2"),
    ],
)
def test_a_transcript_that_is_no_sample_is_refused(names, why):
    write("out", "1\n")
    for number, text in enumerate(["<1\n>2\n", "<1\n---\n<2\n", "<1\n2\n"], 1):
        write(f"{number}.interaction", text)
    with pytest.raises(UsageError, match=why):
        load_sample(*names)
