"""`sample` and `play --as-judge`: trying a solver before there is a judge."""

import os
import pty
import signal
from pathlib import Path

import pytest

from asyncquery import UsageError
from asyncquery._problems.samples import load_sample
from support import ANSWER, GUESS, SEARCH, cli, need, record, refusal, started, write

REPLIES, QUERIES = ["4", "0", "1"], ["? 2", "? 3", "! 3"]
TABLE = "Input\tOutput\tDescription\n4\t\tN is given.\n\t? 2\tAsk.\n0\t\tNo.\n\t? 3\tAsk.\n1\t\tYes.\n\t! 3\tDone.\n"
LAYOUTS = {
    "blank lines": ("4\n\n0\n\n1\n", "\n? 2\n\n? 3\n\n! 3\n"),
    "blank lines, with the first lost": ("4\n\n0\n\n1\n", "? 2\n\n? 3\n\n! 3\n"),
    "no blank lines": ("4\n0\n1\n", "? 2\n? 3\n! 3\n"),
    "a table": (TABLE,),
}
PASTES = {
    **LAYOUTS,
    "headed halves": ("Input\nCopy\n4\n\n0\n\n1", "outputCopy\n? 2\n\n? 3\n\n! 3"),
    "the whole example": ("Example\nInputCopy\n4\n\n0\n\n1\nOutputCopy\n\n? 2\n? 3\n! 3\nNote\nIt is 3.",),
    "from after the first heading": ("Copy\n4\n0\n1\nOutput\nCopy\n? 2\n? 3\n! 3\n",),
    "in Russian": ("Входные данныеСкопировать\n4\n0\n1\nВыходные данныеСкопировать\n? 2\n? 3\n! 3",),  # noqa: RUF001
    "CRLF and odd spaces": ("\ufeff4\xa0\r\n\xa0\r\n0\r\n\r\n1\u200b\r\n", "?\xa02\r\n?\u30003\r\n! 3 \r\n"),
    "comments": ("4   // n\n\n0 // no\n\n1\n", "? 2 // is it low?\n\n? 3\n\n! 3\n"),
    "a table under prose": ("Sample Interaction\nHere N = 4.\n\n" + TABLE,),
    "a table in Japanese": (TABLE.replace("Input\tOutput\tDescription", "入力\u3000\t出力\t説明"),),
    "a table with no heading": (TABLE.partition("\n")[2],),
    "a table of two columns": ("Input\tOutput\n4\n\t? 2\n0\t\n\t? 3\n1\n\t! 3\n",),
    "a table with formulas": (
        TABLE.replace("N is given.", "\nN is at most \n10 \n9\n .")
        .replace("Ask.", "Ask for \nS \n1\n\u200b\t\n .")
        .replace("\t! 3", "\t\n! 3"),
    ),
    "a table in Markdown": (
        "| Input | Output | Description |\n|:--|---|---|\n| `4` | | $N$ |\n| | `?` `2` | |\n|$0$|||\n"
        "| | `? 3` | x |\n| 1 | | |\n| | ! 3 | |\nSo it is 3.\n",
    ),
}  # fmt: skip


def saved(*halves):
    for name, text in zip(("in.txt", "out.txt"), halves):
        Path(name).write_bytes(text.encode())
        yield name


def loaded(*halves):
    return load_sample(*[*saved(*halves), None][:2])


@pytest.mark.parametrize("name", PASTES)
def test_a_sample_reads_the_same_however_it_was_pasted(name):
    sample = loaded(*PASTES[name])
    assert ([reply.text for reply in sample.replies], sample.output) == (REPLIES, QUERIES)


@pytest.mark.parametrize(
    ("halves", "cause"),
    [
        (["\n \n"], "has no input"),
        (["4", "\n"], "none of the solver's output"),
        (["Output\n? 1"], "headed Output"),
        (["4", "Input\n4"], "headed Input"),
        (["Input\n4\nOutput\n! 1\nInput\n5"], "line 5: a second sample"),
        ([TABLE, "? 2"], "leave out OUTPUT"),
        ([TABLE.replace("0\t\tNo.", "0\t? 3\tNo.")], "line 4: both sides"),
        ([TABLE.replace("0\t\tNo.", "7 7\n0\t\tNo.")], "line 4: '7 7' has no tabs"),
        ([TABLE.expandtabs()], "parted by tabs"),
        (["Output\tInput\n\t4\n"], "starts with the columns Input and Output"),
        (["Input\tOutput\n4\t\n"], "has no output"),
        (["4\n" * (1 << 19) + "4"], "limit of 1 MiB"),
        (["4 4 4\n\0\0"], "not plain text"),
    ],
)
def test_a_sample_that_cannot_be_understood_is_refused(halves, cause):
    with pytest.raises(UsageError, match=cause):
        loaded(*halves)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_dialogue_is_shown_in_order_with_its_debug_output(layout):
    solver = write("s.py", SEARCH, "print('low is', low, file=sys.stderr)\n", ANSWER)
    shown = cli("sample", solver, *saved(*LAYOUTS[layout]), status=0).stdout
    assert " ".join(shown.split()) == (
        "< 4 1 > ? 2 < 0 2 > ? 3 < 1 # low is 3 > ! 3 OK the solver keeps to the sample"
    )


@pytest.mark.parametrize("halves", [*LAYOUTS.values(), ["4\n0\n1\n"], ["4\n0\n"]])
def test_a_missing_flush_is_a_verdict(halves):
    solver = write("s.py", SEARCH.replace(", flush=True", "").replace("input()", "sys.stdin.readline()"), ANSWER)  # fmt: skip
    report = record("sample", solver, *saved(*halves), status=1)
    assert report["verdict"] == "ILE"
    assert "flush" in report["message"]


def test_a_blank_line_between_tests_is_no_turn():
    solver = write("s.py", "for _ in range(int(input())): input(); print(7, flush=True); input()")
    report = record("sample", solver, *saved("2\n5\n\n-1\n\n6\n\n-1\n", "7\n\n7\n"), status=0)
    assert report["departure"] is None
    assert "before '6'" in report["warnings"][0]


@pytest.mark.parametrize(
    ("source", "departure"),
    [
        ("input(); print('? 1'); assert input() == 'never sent'", [1, "? 1", "? 2"]),
        ("input(); print('?  2'); input()", [2, None, "? 3"]),
        (SEARCH + ANSWER + "print('more', end='')", [4, "more", None]),
    ],
)
def test_departing_from_the_sample_is_no_wrong_answer(source, departure):
    words = write("s.py", source), *saved(*LAYOUTS["blank lines"])
    assert list(record("sample", *words, status=0)["departure"].values()) == departure
    assert f"DIFFERS  at line {departure[0]} " in cli("sample", *words, status=0).stdout


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("input(); print('? 1', flush=True); 1 / 0", "RTE"),
        ("input(); print('? 2', end='', flush=True); input()", "ILE"),
        ("import sys; sys.stdin.read()", "ILE"),
        ("input()\nwhile True: pass", "TLE"),
        ("import time; input(); time.sleep(99)", "TLE"),
        ("input(", "CE"),
    ],
)
def test_a_fault_of_the_solvers_own_is_a_verdict(source, verdict):
    words = write("s.py", source), *saved(*LAYOUTS["no blank lines"]), "--time-limit", 0.3
    assert record("sample", *words, status=1)["verdict"] == verdict


@pytest.mark.parametrize(
    ("replies", "outcome"),
    [("4\n0\n1\n", "ends"), ("4\n0\n", "has no more"), ("4\n0\n1\n9\n", "1 line unread")],
)
def test_with_no_output_replies_are_given_as_the_solver_asks(system, replies, outcome):
    report = record("sample", write("s.py", SEARCH, ANSWER), "-", input=replies, status=0)
    assert report["queries"] == 2
    assert report["message"].endswith(outcome)


def test_coroutines_commands_and_runtimes_with_threads_take_a_sample():
    need("node")
    script = """
        const lines = ["? 2", "? 3", "! 3"], reader = require("readline").createInterface(process.stdin);
        reader.on("line", () => { console.log(lines.shift()); if (!lines.length) process.exit(); });
    """
    halves = [*saved(*LAYOUTS["blank lines"])]
    for words in ([GUESS, *halves], [*halves, "--", "node", write("s.js", script)]):
        assert record("sample", *words)["message"] == "the solver keeps to the sample"


def test_a_person_answers_their_own_solver(system):
    solver = write("s.py", SEARCH, ANSWER)
    words = "play", "--as-judge", solver, "--transcript", "t.interaction"
    shown = cli(*words, input="4\n0\n1\n", status=0).stdout
    assert " ".join(shown.split()).startswith("< 4 1 > ? 2 < 0 2 > ? 3 < 1 > ! 3 OK")
    cli("replay", "t.interaction", solver, status=0)
    assert "EOFError" in cli(*words, input="4\n", status=1).stdout


def test_at_a_terminal_the_sides_differ_in_colour_and_ctrl_c_ends_the_game(scratch):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    with started("play", "--as-judge", GUESS, stdin=theirs, stdout=theirs, env=environment) as game:
        os.close(theirs)
        os.write(ours, b"4\n")
        screen = b""
        while screen.count(b"< ") < 2:
            screen += os.read(ours, 1000)
        game.send_signal(signal.SIGINT)
        assert (game.wait(), b"Traceback" in game.stderr.read()) == (130, False)
    os.close(ours)
    assert b"\x1b[36m> ? 2" in screen
    assert b"\x1b[1;32m          < " in screen
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["play"], "either a PROBLEM"),
        (["play", GUESS, "--as-judge", GUESS], "either a PROBLEM"),
        (["play", "--as-judge", GUESS, "--size", 3], "yours to make up"),
        (["sample", GUESS, "none.txt"], "cannot read none.txt"),
        (["sample", GUESS, "-", "-"], "only one file"),
    ],
)
def test_a_bad_call_is_refused(words, cause):
    assert cause in refusal(*words)
