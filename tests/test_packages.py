"""Problem packages in each format, read and verified."""

import os
import shutil
import stat
import zipfile
from pathlib import Path

import pytest

from asyncquery import UsageError, load_problem, run
from support import cli, need, record, records, refusal, write

# The judge sends the test's number, and wants it back.
VALIDATOR = """
case=$(cat "$1"); feedback=$3; shift 3
echo $case; read answer score
echo "got $answer with $*" > "${feedback}judgemessage.txt"
[ -n "$score" ] && echo $score > "${feedback}score.txt"
[ "$answer" = $case ] && exit 42 || exit 43
"""
ECHO = "read n; echo $n"
HEADS = {
    "legacy": "validation: custom interactive\n",
    "2023-07-draft": "problem_format_version: 2023-07-draft\ntype: interactive\n",
    "2025-09": "problem_format_version: 2025-09\ntype: [interactive]\n",
}
SCORED = HEADS["2025-09"].replace("[", "[scoring, ")


def on(test, action):
    return f"read n; if [ $n = {test} ]; then {action}; else echo $n; fi"


def package(head=HEADS["2025-09"], tests=("sample/1", "secret/2", "secret/3"), **files):
    """`files` are given by their path, in dictionaries."""
    write(
        "p/problem.yaml",
        head,
        "unknown_key: [1]\n",
        "limits: {time_limit: 0.3}\n" * ("limits" not in head),
    )
    for test in tests:
        write(f"p/data/{test}.in", Path(test).name)
    paths = {path: text for group in files.values() for path, text in group.items()}
    if not any(path.startswith("output_validator") for path in paths):
        paths["output_validator/v.sh" if "version" in head else "output_validators/v/v.sh"] = (
            VALIDATOR
        )
    for path, text in paths.items():
        write(f"p/{path}", text)
    return "p"


def submitted(**sources):
    return {f"submissions/{name.replace('__', '/')}.sh": text for name, text in sources.items()}


def verified(path, *words, **options):
    lines = records("verify", path, *words, **options)
    return {
        x["submission"].removesuffix(".sh"): (x["verdict"], x["score"], x["as_expected"])
        for x in lines
    }


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*")}


@pytest.mark.parametrize("version", ["legacy", "2025-09"])
def test_each_folder_has_its_expectation_and_nothing_is_written(version):
    sources = submitted(
        accepted__good=ECHO,
        accepted__bad=on(3, "echo 0"),
        wrong_answer__good=on(2, "echo 0"),
        wrong_answer__bad=ECHO,
        time_limit_exceeded__idle=on(3, "read more"),
        time_limit_exceeded__slow=on(3, "while :; do :; done"),
        run_time_error__good=on(2, "exit 1"),
        other__commented="# @EXPECTED_RESULTS@: WRONG-ANSWER, RUN-ERROR\nexit 1",
    )
    package(HEADS[version], s=sources, d={"data/sample/0.interaction": "<0\n>0\n"})
    before = snapshot("p")
    assert verified("p", status=1) == {
        "accepted/bad": ("WA", None, False),
        "accepted/good": ("AC", None, True),
        "other/commented": ("RTE", None, True),
        "run_time_error/good": ("RTE", None, True),
        "time_limit_exceeded/idle": ("ILE", None, True),
        "time_limit_exceeded/slow": ("TLE", None, True),
        "wrong_answer/bad": ("AC", None, False),
        "wrong_answer/good": ("WA", None, True),
    }
    assert snapshot("p") == before


@pytest.mark.parametrize(("version", "is_fine"), [("legacy", True), ("2025-09", False)])
def test_a_wrong_answer_before_a_timeout_is_allowed_only_in_the_legacy_format(version, is_fine):
    both = "read n; [ $n = 1 ] && echo 0 || read more"
    package(HEADS[version], s=submitted(time_limit_exceeded__both=both))
    assert verified("p")["time_limit_exceeded/both"][2] is is_fine


def test_submissions_yaml():
    rules = """
        accepted/{a,b}.sh: {message: got 3}
        accepted/b*: {secret/2: {required: [WA]}}
        wrong_answer: {permitted: [AC, WA, RTE]}
        odd/*: {required: [RTE], authors: [x], sample: {permitted: [AC]}}
        """
    mixed = "read n; [ $n = 1 ] && echo 0 || exit 1"
    sources = submitted(
        accepted__a=ECHO,
        accepted__b=ECHO,
        wrong_answer__c=mixed,
        odd__d=mixed,
        odd__e=on(3, "exit 1"),
    )
    package(s=sources, y={"submissions/submissions.yaml": rules})
    assert [result[2] for result in verified("p").values()] == [True, False, False, True, True]
    assert "accepted/b.sh: no test of secret/2 got WA" in cli("verify", "p").stdout


@pytest.mark.parametrize(
    ("version", "files", "expected"),
    [
        ("legacy", {"data/secret/testdata.yaml": "output_validator_flags: b c"}, "a b c"),
        ("2023-07-draft", {"data/testdata.yaml": "output_validator_args: [b, 5]"}, "a b 5"),
        ("2025-09", {"data/secret/2.yaml": "output_validator_args: [no, 1.50]"}, "a no 1.50"),
        ("legacy", {"data/testdata.yaml": "output_validator_flags: {name: v, flags: b}"}, "a b"),
        (
            "2025-09",
            {
                "data/secret/test_group.yaml": "output_validator_args: [b]",
                "data/secret/2.yaml": "output_validator_args: [own]",
            },
            "a own",
        ),
    ],
)
def test_the_validator_gets_its_arguments_after_the_feedback_folder(version, files, expected):
    package(HEADS[version] + "validator_flags: a\n", f=files)
    report = record("run", "p", write("s.sh", ECHO), "--case", "secret/2")
    assert report["message"] == f"got 2 with {expected}"


def test_scores_of_the_current_format():
    groups = {
        "data/secret/a/test_group.yaml": "max_score: 20",
        "data/secret/b/test_group.yaml": "max_score: 30\nscore_aggregation: sum",
        "data/secret/c/test_group.yaml": "max_score: 50\nscore_aggregation: min\nrequire_pass: secret/a",
        "submissions/submissions.yaml": "rejected/b.sh: {score: [80, 90]}\nrejected/a.sh: {score: 1}",
    }
    tests = ["sample/0", *(f"secret/{x}" for x in ("a/1", "a/2", "b/3", "b/4", "c/5", "c/6"))]
    sources = submitted(
        accepted__all=ECHO,
        accepted__part=on(5, "echo 5 10"),
        accepted__greedy=on(3, "echo 3 16"),
        rejected__a=on(1, "echo 0"),
        rejected__b=on(3, "echo 0"),
    )
    assert verified(package(SCORED, tests, g=groups, s=sources), status=3) == {
        "accepted/all": ("AC", 100, True),
        "accepted/greedy": ("JE", 85, False),
        "accepted/part": ("AC", 60, True),
        "rejected/a": ("WA", 30, False),
        "rejected/b": ("WA", 85, True),
    }
    assert record("run", "p")["score"] == 100
    compared = records("compare", "p", "p/submissions/accepted/all.sh", "p/submissions/rejected")
    assert [each["score"] for each in compared] == [100, 30, 85]


def test_scores_of_the_legacy_format():
    groups = {
        "data/testdata.yaml": "on_reject: continue\nrange: 0 100\ngrader_flags: ignore_sample",
        "data/secret/testdata.yaml": "grader_flags: accept_if_any_accepted",
        "data/secret/a/testdata.yaml": "on_reject: break\naccept_score: 30\ngrader_flags: min",
        "data/secret/b/testdata.yaml": "on_reject: break\naccept_score: 70\ngrader_flags: min",
    }
    tests = ["sample/0", *(f"secret/{x}" for x in ("a/1", "a/2", "b/3", "b/4"))]
    sources = submitted(
        accepted__all=on(0, "echo 9"),
        partially_accepted__b=on(1, "echo 0"),
        partially_accepted__full=ECHO,
        wrong_answer__none="echo 9",
    )
    assert verified(package(HEADS["legacy"] + "type: scoring\n", tests, g=groups, s=sources)) == {
        "accepted/all": ("AC", 100, False),
        "partially_accepted/b": ("AC", 70, True),
        "partially_accepted/full": ("AC", 100, False),
        "wrong_answer/none": ("WA", 0, True),
    }


@pytest.mark.parametrize(
    ("head", "limit"),
    [
        (HEADS["2025-09"] + "limits: {time_resolution: 7}\n", "7 s (derived)"),
        (HEADS["legacy"] + "limits: {time_multiplier: 0.001}\n", "1 s (derived)"),
    ],
)
def test_a_time_limit_is_derived(head, limit):
    assert (
        f"time limit {limit}" in cli("verify", package(head, s=submitted(accepted__a=ECHO))).stdout
    )


@pytest.mark.parametrize(
    ("rule", "is_timed"),
    [
        ("{}", False),
        ("{use_for_time_limit: lower}", True),
        ("{secret/2: {permitted: [AC]}}", True),
        ("{secret/3: {permitted: [AC]}}", False),
        ("{secret/2: {permitted: [AC], use_for_time_limit: false}}", False),
    ],
)
def test_what_may_not_time_out_bounds_the_derived_limit(rule, is_timed):
    limits = "limits: {time_resolution: 10, time_multipliers: {ac_to_time_limit: 40}}\n"
    slow = "import time\nn = input()\nwhile n == '2' and time.process_time() < 0.3: pass\nprint(n)"
    files = {"submissions/odd/slow.py": slow, "submissions/submissions.yaml": f"odd/*: {rule}"}
    files["submissions/submissions.yaml"] += "\nodd: {language: python}"
    package(HEADS["2025-09"] + limits, s=submitted(accepted__a=ECHO), f=files)
    assert ("time limit 10 s" not in cli("verify", "p", status=0).stdout) is is_timed


@pytest.mark.parametrize("flags", [[], ["--sandbox"]])
def test_programs_find_their_data_files_and_start_at_the_file_that_nothing_imports(flags):
    need(*["bwrap"] * len(flags))
    files = {
        "output_validator/a_helper.py": "def main(): print(open('word').read(), flush=True)",
        "output_validator/check.py": "import a_helper; a_helper.main(); exit(42 + (input() != 'wxyz'))",
        "output_validator/word": "w",
        "submissions/accepted/s/run.sh": "read w; echo $w$(cat data/own given note)",
        "submissions/accepted/s/data/own": "x",
        "include/default/given": "y",
        "data/secret/1.files/note": "z",
    }
    package(HEADS["2025-09"] + "limits: {time_limit: 9}\n", ["secret/1"], f=files)
    assert verified("p", *flags) == {"accepted/s": ("AC", None, True)}


def test_a_derived_limit_holds_for_run_too():
    package(HEADS["2025-09"] + "limits: {time_resolution: 0.4}\n", s=submitted(accepted__a=ECHO))
    assert "0.4 s of CPU" in record("run", "p", write("s.sh", "while :; do :; done"))["message"]


@pytest.mark.parametrize(
    ("name", "text"), [("domjudge-problem.ini", "timelimit = '2.5'"), (".timelimit", "2.5\r\n")]
)
def test_domjudges_time_limit(name, text):
    assert (
        load_problem(package(HEADS["legacy"] + "limits: {}\n", f={name: text})).limits.time == 2.5
    )


def test_passes_share_the_feedback_folder_and_each_has_its_own_limits():
    validator = """
        cat "$1"; echo; read said; echo $said >> "$3/heard"
        [ $said = first ] && echo again > "$3/nextpass.in"
        echo $(cat "$3/heard") > "$3/judgemessage.txt"; exit 42
        """
    package(HEADS["2025-09"].replace("[", "[multi-pass, "), v={"output_validator/v.sh": validator})
    write("s.sh", "read n; sleep 0.7; [ $n = again ] && echo second || echo first")
    words = "--case", "secret/2", "--wall-limit", 1.3, "--transcript", "t.interaction"
    assert record("run", "p", "s.sh", *words)["message"] == "first second"
    assert "---" in Path("t.interaction").read_text()
    cli("replay", "t.interaction", "s.sh", status=0)
    assert record("run", "p", write("s.sh", "echo first"))["verdict"] == "JE"


def test_scripts_nesting_includes_constants_and_files():
    files = {
        "output_validator/inner/build": "#!/bin/sh\ncp v.txt run; chmod +x run",
        "output_validator/inner/v.txt": "#!/bin/sh" + VALIDATOR.replace("got", "{{word}}"),
        "submissions/accepted/multi/__main__.py": "import own, given; print(own.get() + given.ZERO)",
        "submissions/accepted/multi/own.py": "def get():\n open('note'); return int(input())",
        "include/python3/given.py": "ZERO = 0",
        "data/secret/1.files/note": "",
    }
    package(
        HEADS["2025-09"] + "constants: {word: saw}\nlimits: {time_limit: 9}\n",
        ["secret/1"],
        f=files,
    )
    assert record("run", "p", "--case", "secret/1")["message"] == "saw 1 with"


def test_older_cpp_still_builds_and_a_missing_toolchain_is_named():
    need("g++")
    old = '#include <cstdio>\nint main() { int concept; scanf("%d", &concept); printf("%d\\n", concept); }'
    write("asyncquery.toml", "[go]\nbuild = 'no-such-go {sources}'")
    package(f={"submissions/accepted/old.cpp": old, "submissions/accepted/a.go": ""})
    assert verified("p", status=2) == {
        "accepted/a.go": (None, None, False),
        "accepted/old.cpp": ("AC", None, True),
    }


async def test_included_files_reach_any_solver_and_leave_its_language_alone():
    files = {
        "include/python3/main.py": "import sol; print(sol.answer(int(input())) - {{step}})",
        "include/default/helper.cpp": "int helper();",
    }
    package(HEADS["2025-09"] + "constants: {step: 1}\nlimits: {time_limit: 20}\n", f=files)
    assert (await run("p", write("sol.py", "def answer(n): return n + 1"))).accepted
    assert (await run("p", write("sol.sh", ECHO))).accepted


@pytest.mark.parametrize(("version", "verdict"), [("legacy", "AC"), ("2025-09", "OLE")])
async def test_stderr_counts_as_output_in_the_current_format(version, verdict):
    package(HEADS[version] + "limits: {time_limit: 20, output: 1}\n", ["secret/1"])
    noisy = write("s.sh", f"head -c 3000000 /dev/zero >&2; {ECHO}")
    assert (await run("p", noisy)).verdict == verdict


def zipped(*extra):
    with zipfile.ZipFile(
        shutil.make_archive("p", "zip", ".", "p"), "a", zipfile.ZIP_DEFLATED
    ) as archive:
        for name, content, is_link in extra:
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFLNK if is_link else stat.S_IFREG) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return "p.zip"


def test_linked_tests_work_in_a_folder_and_in_a_zip():
    package(s=submitted(accepted__a=ECHO))
    archive = zipped(("p/data/secret/4.in", "../sample/1.in", True))
    os.symlink("../sample/1.in", "p/data/secret/4.in")
    for path in ("p", archive):
        assert list(record("verify", path)["tests"]) == [
            "sample/1",
            "secret/2",
            "secret/3",
            "secret/4",
        ]


@pytest.mark.parametrize(
    "member",
    [
        ("../out", "", False),
        ("/out", "", False),
        ("p\\..\\..\\out", "", False),
        ("p/x", "/etc", True),
        ("p/x", "../..", True),
    ],
)
def test_a_zip_that_escapes_is_refused(member):
    package()
    assert "points outside it" in refusal("verify", zipped(member))


def test_a_zip_that_expands_too_far_is_refused():
    package()
    links = [(f"p/copy{n}", "big", True) for n in range(300)]
    assert "expands past the limit" in refusal(
        "verify", zipped(("p/big", bytes(1 << 20), False), *links)
    )


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"problem.yaml": "type: [oops"}, "problem.yaml, line 1: not valid YAML"),
        ({"problem.yaml": "a: !!python/object/apply:os.getcwd []"}, "not valid YAML"),
        ({"problem.yaml": "name: x"}, "problem.yaml: type does not say interactive"),
        ({"problem.yaml": "problem_format_version: 2031"}, "problem_format_version cannot be"),
        (
            {"problem.yaml": "type: interactive\nlimits: {memory: lots}"},
            "limits.memory should be a number",
        ),
        ({"static_validator/v.py": ""}, "static_validator/ can change verdicts"),
        (
            {"problem.yaml": HEADS["legacy"], "data/testdata.yaml": "grading: custom"},
            "data/testdata.yaml: grading is custom, which only",
        ),
        (
            {
                "problem.yaml": HEADS["legacy"] + "type: scoring",
                "data/testdata.yaml": "grading: custom",
            },
            "graders/ must hold exactly one program",
        ),
        ({"submissions/submissions.yaml": "'*': {required: [OK]}"}, r"\*.required may list only"),
    ],
)
def test_a_broken_package_names_the_file_and_the_key(files, why):
    with pytest.raises(UsageError, match=why):
        load_problem(package(f=files, s=submitted(accepted__a=ECHO)))


POLYGON = """<?xml version="1.0" encoding="utf-8"?>
<problem short-name="echo"><judging><testset name="tests">
  <time-limit>1500</time-limit><memory-limit>268435456</memory-limit>
  <input-path-pattern>tests/%02d</input-path-pattern>
  <answer-path-pattern>tests/%02d.a</answer-path-pattern>
  <tests><test method="manual" points="0" group="0"/><test cmd="gen 7" points="40" group="1"/>
    <test cmd="gen 8" points="60" group="2"/></tests>
  <groups><group name="2" points-policy="complete-group">
    <dependencies><dependency group="1"/></dependencies></group></groups>
</testset></judging>
<files><executables><executable><source path="files/gen.sh"/></executable></executables></files>
<assets>
  <checker><source path="files/check.sh"/><testset><test-count>0</test-count></testset></checker>
  <interactor><source path="files/v.sh"/></interactor>
  <solutions>
    <solution tag="main"><source path="solutions/good.sh"/></solution>
    <solution tag="wrong-answer"><source path="solutions/late.sh"/></solution>
    <solution tag="time-limit-exceeded"><source path="solutions/early.sh"/></solution>
    <solution tag="do-not-run"><source path="solutions/none.sh"/></solution>
  </solutions>
</assets></problem>
"""


def polygon(xml=POLYGON):
    files = {
        "problem.xml": xml,
        "tests/01": "1\n",
        "files/gen.sh": "echo $1",
        "files/v.sh": 'cat "$1"; read said; echo $said > "$2"',
        "files/check.sh": 'cmp -s "$1" "$2"',
        "solutions/good.sh": ECHO,
        "solutions/late.sh": on(8, "echo 0"),
        "solutions/early.sh": on(7, "echo 0"),
    }
    for path, text in files.items():
        write(f"p/{path}", text)
    return "p"


def test_polygon():
    assert verified(polygon()) == {
        "early": ("WA", 0, False),
        "good": ("AC", 100, True),
        "late": ("WA", 40, True),
    }
    assert (load_problem("p").limits.time, load_problem("p").limits.memory) == (1.5, 256)


def test_polygons_missing_answers_come_from_the_main_solution():
    polygon()
    write("p/files/check.sh", 'cmp -s "$2" "$3"')
    before = snapshot("p")
    verdicts = verified("p")
    assert (verdicts["good"], verdicts["late"]) == (("AC", 100, True), ("WA", 40, True))
    assert snapshot("p") == before
    write("p/solutions/good.sh", "exit 1")
    (warning,) = record("run", "p", write("s.sh", ECHO), "--case", "tests/01")["warnings"]
    assert warning == "the answer file is missing, and good.sh could not make it"


@pytest.mark.parametrize("runs", ["", "<runs><run>1</run><run>2</run></runs>"])
async def test_polygons_second_run_reads_what_the_interactor_wrote(runs):
    xml = POLYGON.replace("<judging>", '<judging run-count="2">')
    polygon(xml.replace("</interactor>", f"{runs}</interactor>"))
    write("p/tests/01.a", "")
    write("p/files/check.sh", '[ $(cat "$2") = $(($(cat "$1") + 2)) ]')
    for step, verdict in ((1, "AC"), (2, "WA")):
        report = await run("p", write("s.sh", f"read n; echo $(($n + {step}))"), "tests/01")
        assert report.verdict == verdict


async def test_polygons_resources_for_solutions_are_built_in():
    resource = '<file path="files/grader.py"><assets><asset name="solution"/></assets></file>'
    polygon(POLYGON.replace("<files>", f"<files><resources>{resource}</resources>"))
    write("p/tests/01.a", "")
    write("p/files/grader.py", "import solution\nprint(solution.echo(input()))")
    assert (await run("p", write("s.py", "def echo(x): return x"), "tests/01")).accepted


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("<problem ", '<!DOCTYPE x [<!ENTITY a "b">]><problem ', "not safe XML"),
        ("<judging>", '<judging run-count="3">', "run-count"),
        ("1500", "soon", "time-limit should be a number"),
        ("files/v.sh", "../v.sh", "points outside the package"),
        ('cmd="gen 7"', "", "tests/02 is missing"),
    ],
)
def test_a_broken_polygon_package(old, new, why):
    with pytest.raises(UsageError, match=why):
        load_problem(polygon(POLYGON.replace(old, new)))


async def test_a_package_is_a_problem_for_the_library_and_for_stress():
    package(s=submitted(accepted__a=ECHO))
    assert (await run("p", case=Path("p/data/secret/3.in"))).accepted
    summary = record("stress", "p", write("s.sh", on(3, "echo 0")))
    assert (summary["cases"], summary["failure"]["test"]) == (3, "secret/3")
