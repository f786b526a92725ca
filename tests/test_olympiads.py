"""Olympiad tasks in the formats of TPS and italy_yaml, and a sample grader with no judge."""

import json
import shutil
from pathlib import Path

import pytest

from asyncquery import Program, UsageError, load_problem, read, run, tell
from support import cli, need, record, records, refusal, write

# In every task here a case is a number, and the right answer is twice that.
CASES = {"0-1": 1, "1-1": 2, "1-2": 3, "2-1": 4}
RIGHT = "read n; echo $((2 * n))"
# One more than the right answer earns half marks.
RULE = """
case $(($got - 2 * n)) in
  0) echo 1; echo translate:success >&2;;
  1) echo 0.5; echo translate:partial >&2;;
  *) echo 0; echo "$got is wrong" >&2;;
esac
"""
CHECKER = 'n=$(cat "$1"); got=$(cat "$3"); [ $(cat "$2") = $((2 * n)) ] || exit 9\n' + RULE
CPP_RULE = """
int rule(int n, int got) {
  puts(got == 2 * n ? "1" : got == 2 * n + 1 ? "0.5" : "0");
  fputs("ruled", stderr);
  return 0;
}
"""
CPP_CHECKER = """
#include "testlib.h"
int main(int, char** argv) {
  int n, got = -1;
  fscanf(fopen(argv[1], "r"), "%d", &n);
  fscanf(fopen(argv[3], "r"), "%d", &got);
  return rule(n, got);
}
"""
# It asks each process, in binary, and rules on the smallest answer.
CPP_MANAGER = """
#include "testlib.h"
int main(int argc, char** argv) {
  int n, least = 99;
  scanf("%d", &n);
  for (int i = 1; i + 1 < argc; i += 2) {
    FILE *to = fopen(argv[i + 1], "w"), *from = fopen(argv[i], "r");
    int got = -1;
    fwrite(&n, 4, 1, to), fflush(to), fread(&got, 4, 1, from);
    least = got < least ? got : least;
  }
  return rule(n, argc == 5 ? least : -1);
}
"""
STUB = """
#include <cstdio>
#include "twice.h"
int main(int argc, char** argv) {
  FILE *in = stdin, *out = stdout;
  OPEN_FIFOS;
  int n;
  fread(&n, 4, 1, in), n = twice(n), fwrite(&n, 4, 1, out);
  return argc != ARGUMENTS;
}
"""
GRADERS = {
    "twice.h": "int twice(int n);\n",
    "grader.cpp": '#include <cstdio>\n#include "twice.h"\n'
    'int main() { int n; scanf("%d", &n); printf("%d\\n", twice(n)); }\n',
    "grader.py": "import twice\nprint(twice.twice(int(input())))\n",
    "grader.java": "public class grader { public static void main(String[] x) {\n"
    "System.out.println(twice.twice(new java.util.Scanner(System.in).nextInt())); } }\n",
}
# A task's own header, which no other could stand for. Like the real one, it names argv[2].
TESTLIB = "#include <cstdio>\n#define OUTPUT argv[2]\n" + CPP_RULE


def cpp(value="2 * n"):
    return f'#include "twice.h"\nint twice(int n) {{ return {value}; }}\n'


def stub(has_fifos):
    opening = 'in = fopen(argv[1], "r"), out = fopen(argv[2], "w")' if has_fifos else ""
    return STUB.replace("OPEN_FIFOS", opening).replace("ARGUMENTS", "4" if has_fifos else "2")


def on(case, action):
    return f"read n; if [ $n = {case} ]; then {action}; else echo $((2 * n)); fi"


def lay_out(files):
    for name, content in files.items():
        write(f"twice/{name}", content if isinstance(content, str) else json.dumps(content))
    return "twice"


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def tps_tests():
    files = {f"tests/{name}.in": f"{n}\n" for name, n in CASES.items()}
    return files | {f"tests/{name}.out": f"{2 * n}\n" for name, n in CASES.items()}


def export(files=(), **problem):
    head = {"code": "twice", "task_type": "Batch", "time_limit": 0.3, "memory_limit": 1 << 28}
    subtasks = {
        "00-samples.json": {"score": 0, "testcases": ["0-1"]},
        "01-small.json": {"score": 30, "testcases": ["1-1", "1-2"]},
        "02-rest.json": {"score": 70, "testcases": ["1-2", "2-1"]},
    }
    usual = {"problem.json": head | problem} | tps_tests() | under("subtasks", subtasks)
    return lay_out(usual | dict(files))


def source(files=(), **problem):
    head = {"name": "twice", "type": "Batch", "time_limit": 0.3, "memory_limit": 256}
    subtasks = {"rest": {"index": 1, "score": 70}, "small": {"index": 0, "score": 30}}
    usual = {
        "problem.json": head | {"has_grader": False, "has_checker": False} | problem,
        "subtasks.json": {"subtasks": subtasks},
        "tests/mapping": "small 0-1\nsmall 1-1\nrest 1-1\nrest 1-2\nrest 2-1\n",
    }
    return lay_out(usual | tps_tests() | dict(files))


def italy(files=(), keys='infile: ""\noutfile:\n', mark="task.yaml"):
    usual = {mark: "name: twice\ntime_limit: 0.3\nmemory_limit: 256\n" + keys}
    for number, n in enumerate(CASES.values()):
        usual |= {f"input/input{number}.txt": f"{n}\n", f"output/output{number}.txt": f"{2 * n}\n"}
    return lay_out(usual | dict(files))


def verified(path, *words):
    rows = [row for row in records("verify", path, *words) if "submission" in row]
    return {row["submission"]: (row["verdict"], row["score"], row["as_expected"]) for row in rows}


async def score(path, script):
    return (await run(path, Program(write("solver.sh", script)))).score


def test_a_zipped_export_expects_what_its_folders_say():
    need("g++")
    solutions = {
        "model_solution/a.sh": RIGHT,
        "model_solution/half.sh": on(4, "echo 9"),
        "correct/rest.sh": on(2, "echo 0"),
        "correct/half.sh": on(3, "echo 7"),
        "partially_correct/half.sh": on(4, "echo 9"),
        "partially_correct/full.sh": RIGHT,
        "incorrect/first.sh": on(2, "echo 0"),  # the next test still counts, in the other subtask
        "incorrect/shared.sh": on(3, "echo 0"),
        "incorrect/crash.sh": on(4, "exit 1"),
        "time_limit/a.sh": on(4, "while :; do :; done"),
        "runtime_error/late.sh": on(4, "echo 8; exit 1"),
        "failed/sample.sh": on(1, "echo 3"),
    }
    checker = {"checker/checker.cpp": CPP_CHECKER, "checker/testlib.h": TESTLIB}
    path = export(checker | under("solutions", solutions))
    assert verified(shutil.make_archive("twice-CMS", "zip", ".", path)) == {
        "model_solution/a.sh": ("AC", 100, True),
        "model_solution/half.sh": ("AC", 65, False),
        "correct/rest.sh": ("WA", 70, True),
        "correct/half.sh": ("AC", 50, False),
        "partially_correct/half.sh": ("AC", 65, True),
        "partially_correct/full.sh": ("AC", 100, False),
        "incorrect/first.sh": ("WA", 70, True),
        "incorrect/shared.sh": ("WA", 0, True),
        "incorrect/crash.sh": ("RTE", 30, False),
        "time_limit/a.sh": ("TLE", 30, True),
        "runtime_error/late.sh": ("RTE", 30, True),
        "failed/sample.sh": ("AC", 100, True),
    }


@pytest.mark.parametrize(
    ("tool", "name", "text"),
    [
        ("g++", "mine.cpp", "#ifdef EVAL\n" + cpp() + "#endif\n"),
        ("sh", "mine.py", "def twice(n):\n    return 2 * n\n"),
        pytest.param(
            "javac",
            "mine.java",
            "public class twice { static int twice(int n) { return 2 * n; } }",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_solver_is_built_with_the_grader_in_its_language(tool, name, text):
    need(tool)
    report = record("run", export(under("graders", GRADERS), time_limit=20), write(name, text))
    assert (report["verdict"], report["score"], report["queries"]) == ("AC", 100, 0)
    assert report["subtasks"] == {"00-samples": 0, "01-small": 30, "02-rest": 70}


@pytest.mark.parametrize(
    ("parameters", "has_fifos"),
    [
        ('{"task_type_parameters_Communication_num_processes": 2}', False),
        ('{"task_type_parameters_Communication_num_processes": 2}', True),
        ([2, "stub", "std_io"], False),
        ([2, "stub", "fifo_io"], True),
    ],
)
def test_an_exported_communication_task(parameters, has_fifos):
    need("g++")
    graders = {"manager.cpp": CPP_MANAGER, "testlib.h": TESTLIB, "twice.h": GRADERS["twice.h"]}
    graders["grader.cpp"] = stub(has_fifos)
    solutions = {"model_solution/a.cpp": cpp(), "partially_correct/b.cpp": cpp("2 * n + n / 4")}
    files = under("graders", graders) | under("solutions", solutions)
    assert verified(export(files, task_type="Communication", task_type_params=parameters)) == {
        "model_solution/a.cpp": ("AC", 100, True),
        "partially_correct/b.cpp": ("AC", 65, True),
    }


def test_a_communication_task_in_source_form():
    need("g++")
    files = {
        "grader/manager.cpp": CPP_MANAGER,
        "grader/testlib.h": TESTLIB,
        "grader/cpp/twice.h": GRADERS["twice.h"],
        "grader/cpp/stub.cpp": stub(has_fifos=True),
    }
    path = source(files, type="Communication", num_processes=2, has_grader=True, grader_name="stub")
    assert record("run", path, write("a.cpp", cpp()))["subtasks"] == {"small": 30, "rest": 70}


# It prints the solver's answer, and leaves the ruling to a checker.
ONLY_A_MANAGER = {
    "grader/manager.cpp": CPP_MANAGER.replace("return rule(n, argc == 5 ? least : -1)", 'printf("%d", least)'),
    "grader/testlib.h": TESTLIB,
}  # fmt: skip


@pytest.mark.parametrize(
    ("has_checker", "script", "is_checked"),
    [(True, "", True), (None, "NAME=twice", True), (None, "read has_checker", False)],
)
def test_a_managers_output_may_go_to_a_checker(has_checker, script, is_checked):
    need("g++")
    files = ONLY_A_MANAGER | under("checker", {"checker.cpp": CPP_CHECKER, "testlib.h": TESTLIB})
    files |= under("grader/cpp", {"twice.h": GRADERS["twice.h"], "grader.cpp": stub(False).replace("!= 2", "!= 1")})  # fmt: skip
    problem = {"name": "twice", "type": "Communication", "time_limit": 1}
    files["problem.json"] = problem | ({"has_checker": True} if has_checker else {})
    path = source(files | {"scripts/internal/problem_data.sh": script})
    report = record("run", path, write("a.cpp", cpp("n == 4 ? 9 : 2 * n")), "--case", "2-1")
    assert report["score"] == (0.5 if is_checked else 9)


def test_verify_runs_each_validator_on_its_subtasks_and_names_those_that_it_skips():
    subtasks = {
        "rest": {"score": 70, "validators": ["below.py 4", "grep x"]},
        "small": {"score": 30},
    }
    listing = {"global_validators": ["below.py 9"], "subtasks": subtasks}
    files = {
        "subtasks.json": listing | {"subtask_sensitive_validators": ["named.py {subtask}"]},
        "validator/below.py": "import sys; sys.exit(int(input()) >= int(sys.argv[1]) and 'large')",
        "validator/named.py": "import sys; sys.exit(sys.argv[1] + input() == 'small2' and 'two')",
        "solution/right.sh": RIGHT,
    }
    assert sorted(record("verify", source(files))["warnings"]) == [
        "below.py 4 rejects 2-1: large",
        "named.py small rejects 1-1: two",
        "the validator 'grep x' is skipped: it is not in validator/",
    ]
    shutil.rmtree("twice")
    (warning,) = record("verify", italy({"gen/valida.py": "", "sol/a.sh": RIGHT}))["warnings"]
    assert warning.startswith("gen/valida.py is skipped")


def test_solutions_json_has_exceptions_by_subtask():
    late = on(4, "echo 0")
    entries = {
        "model.sh": (RIGHT, {"verdict": "model_solution"}),
        "plain.sh": (late, {"verdict": "incorrect"}),
        "listed.sh": (late, {"verdict": "incorrect", "except": {"small": "correct"}}),
        "inverse.sh": (late, {"verdict": "correct", "except": {"rest": "incorrect"}}),
        "early.sh": (on(2, "echo 0"), {"verdict": "incorrect", "except": {"small": "correct"}}),
        "slip.sh": (late, {"verdict": "incorrect", "except": {"smal": "correct"}}),
    }
    files = {f"solution/{name}": text for name, (text, _) in entries.items()}
    files["solutions.json"] = {name: entry for name, (_, entry) in entries.items()}
    results = verified(source(files))
    assert {name for name, row in results.items() if not row[2]} == {"early.sh", "slip.sh"}
    assert results["listed.sh"] == ("WA", 30, True)
    assert record("run", "twice")["score"] == 100


def test_compare_ranks_by_the_tasks_score():
    write("a.sh", on(2, "echo 0")), write("b.sh", on(4, "echo 0"))
    rows = records("compare", export(), "a.sh", "b.sh")
    assert {row["solver"]: row["score"] for row in rows} == {"a.sh": 70, "b.sh": 30}


GEN = "# n\n#ST: 40\n#STNAME: easy\n#COPY: one.txt\n2 # a remark\n\n# ST: 60\n3\n4\n"
CASES_GEN = ": GEN default g.py\n:SUBTASK 40 ea sy\n: COPY a\n2\n: SUBTASK 60\n: RUN g 3\n# no\n4\n"


def scored_by(kind, parameters):
    return f"n_input: 4\nscore_type: {kind}\nscore_type_parameters: {parameters}\n"


@pytest.mark.parametrize(
    ("files", "keys", "points"),
    [
        ({}, "", 62.5),
        ({}, "total_value: 8\n", 5),
        ({}, "score_type: min\n", 50),
        ({"gen/GEN": "1\n2\n3\n4\n"}, "", 62.5),
        ({"gen/GEN": GEN}, "", 50),
        ({"gen/GEN": GEN}, "score_type: sum\n", 60),
        ({"gen/GEN": "stale\n", "gen/cases.gen": CASES_GEN}, "", 50),
        ({"gen/GEN": "#ST: 10\n#STNAME: a\n1\n#ST: 90\n2\n3\n4\n"}, "", 55),
        ({"gen/GEN": "#ST: 10\n#STDEP: b\n1\n#ST: 90\n#STNAME: b\n2\n3\n4\n"}, "", 50),
        ({"gen/GEN": GEN}, scored_by("Sum", 2), 5),
        ({}, scored_by("GroupMin", "[[10, 1], [20, 3]]"), 20),
        ({}, scored_by("GroupMul", "[[10, 1], [80, 3]]"), 20),
        ({}, scored_by("GroupMin", '[[10, "000"], [20, "00[03]"]]'), 20),
        ({}, scored_by("GroupMin", '[{max_score: 10, testcases: ["000"]}]'), 10),
        ({}, scored_by("GroupThreshold", "[[10, 1, 0.7], [20, 3, 0.7]]"), 20),
    ],
)
async def test_score_types(files, keys, points):
    path = italy(
        files | {"check/checker.sh": CHECKER}, keys + 'infile: ""\noutfile: ""\nscore_precision: 1'
    )
    assert await score(path, "read n; echo $((2 * n + (n > 1)))") == points


def test_check_comments():
    late, half = on(4, "echo 0"), on(4, "echo 9")
    solutions = {
        "solution.sh": half,
        "wrong.sh": "# @check-accepted: ea*\n# @check-wrong-answer: 2\n" + late,
        "zero.sh": "# @check-zero: easy 2\n" + late,
        "half.sh": "# @check-partial-score: 2\n" + half,
        "worse.sh": "# @check-partial-score: 2\nread n; echo $((n == 3 ? 7 : 0))",
        "slip.sh": "# @check-acepted: easy\n" + RIGHT,
        "nobody.sh": "# @check-accepted: hard\n" + RIGHT,
        "silent.sh": late,
        "template.sh": "",
    }
    files = {"gen/cases.gen": CASES_GEN, "cor/correttore.sh": CHECKER} | under("sol", solutions)
    results = verified(italy(files, "", "task.yaml.orig"))
    assert len(results) == len(solutions) - 1
    assert {name for name, row in results.items() if row[2]} == {"wrong.sh", "half.sh", "silent.sh"}


@pytest.mark.parametrize(
    ("script", "verdict", "words"),
    [
        ("read n < input.txt; echo noise; echo $((2 * n)) > output.txt", "AC", "correct"),
        ("read n < input.txt; echo $((2 * n))", "WA", "did not write output.txt"),
        ("ln -s {}/twice/output/output0.txt output.txt", "WA", "did not write output.txt"),
        ("mkfifo output.txt", "WA", "did not write output.txt"),
        ("read n; echo $n > output.txt", "WA", "expected '2', found nothing"),
    ],
)
async def test_input_txt_and_output_txt_are_the_default(script, verdict, words):
    solver = Program(write("a.sh", script.format(Path.cwd())))
    report = await run(italy(keys=""), solver, "000")
    assert report.verdict == verdict
    assert words in report.message


@pytest.mark.parametrize(
    ("output", "answer", "words"),
    [
        (b" a\tb \r\n\nc", b"\xef\xbb\xbfa b\r\n\r\nc\r\n\r\n", "output is correct"),
        (b"a\nb\n", b"a b\n", "line 1 of the output: expected 'a b', found 'a'"),
        (b"a\n\nb\n", b"a\nb\n", "line 2 of the output: expected 'b', found nothing"),
        (b"a\n\n\xff\n", b"a\n", "line 3 of the output: expected nothing"),
        (b"1 " * 99 + b"2", b"1 " * 100, "from token 100, expected '1', found '2'"),
        (b"7\n" * 200_000, b"7\n" * 200_000, "output is correct"),
    ],
    ids=range(6),
)
async def test_tokens_are_compared_line_by_line(output, answer, words):
    path = italy()
    Path(path, "input/input0.txt").write_bytes(output)
    Path(path, "output/output0.txt").write_bytes(answer)
    report = await run(path, Program(["cat"]), "000")
    assert words in report.message
    assert (report.accepted, report.queries) == (words == "output is correct", 0)


@pytest.mark.parametrize("checker", ["echo 1; exit 1", "echo fine", "kill -SEGV $$", "echo -1"])
async def test_a_broken_checker_is_not_the_solvers_fault(checker):
    report = await run(italy({"check/checker.sh": checker}), Program(["cat"]), "000")
    assert report.verdict == "JE"
    assert report.message.startswith("the checker")


async def test_a_coroutine_can_solve_a_batch_task():
    async def solve():
        yield tell(2 * (yield read(int)))

    assert (await run(italy(), solve)).score == 100


def test_a_manager_with_no_stub_uses_stdio():
    manager = 'read n; exec 4>"$2" 3<"$1"; echo $n >&4; read got <&3\n' + RULE
    path = italy({"check/manager.sh": manager, "sol/soluzione.sh": RIGHT}, "")
    assert verified(path) == {"soluzione.sh": ("AC", 100, True)}


@pytest.mark.parametrize(
    ("make", "missing", "words"),
    [
        (lambda: export(task_type="TwoSteps"), "", "TwoSteps is not supported"),
        (lambda: source(type="OutputOnly"), "", "OutputOnly is not supported"),
        (lambda: italy(keys="output_only: true"), "", "OutputOnly tasks are not supported"),
        (lambda: italy({"check/controller.cpp": ""}), "", "controller in check/ is not supported"),
        (lambda: source(ONLY_A_MANAGER, type="Communication", has_checker=True), "", "no checker/"),
        (source, "tests", "run `tps gen`"),
        (source, "tests/mapping", "run `tps gen`"),
        (lambda: italy({"gen/GEN": GEN}), "input", "run `task-maker-rust`"),
        (lambda: italy(mark="task.toml"), "", "run `task-maker-rust`"),
        (lambda: italy({"gen/GEN": GEN + "5\n"}), "", "lists 5 tests, and input/ has 4"),
        (lambda: italy({"gen/GEN": "#ST: ten\n"}), "", "gen/GEN, line 1: the subtask's score"),
        (lambda: italy({"gen/GEN": GEN + "#STDEP: x\n"}), "", "STDEP names 'x'"),
        (italy, "input/input1.txt", "input/input1.txt is missing"),
        (lambda: italy(keys="infile: ../x"), "", "infile should be a plain file name"),
        (lambda: italy(keys=scored_by("GroupMin", "[[9, 5]]")), "", "from 1 to the 4 left"),
        (lambda: italy(keys=scored_by("GroupMin", '[[9, "("]]')), "", "not a regular expression"),
        (export, "tests/1-1.in", "01-small.json lists the test '1-1', which is missing"),
        (export, "tests/1-1.out", "test 1-1 has no file of the correct output"),
        (lambda: export(time_limit=None), "", "problem.json: time_limit is missing"),
        (lambda: italy({"task.yaml": ""}), "", "task.yaml: time_limit is missing"),
        (lambda: export(memory_limit=256), "", "memory_limit should be in bytes"),
        (lambda: export(task_type="Communication"), "", "has no graders/manager.cpp"),
        (lambda: italy({"check/manager.sh": ""}, "num_processes: 257"), "", "up to 256"),
        (lambda: export(task_type_params=["alone", ["", ""], "comparator"]), "", "no checker/"),
        (lambda: export({"problem.json": "[]"}), "", "should hold a JSON object"),
    ],
)
def test_refusals_name_their_cause(make, missing, words):
    path = Path(make(), missing)
    if missing:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(UsageError) as raised:
        load_problem("twice")
    assert words in str(raised.value)


SAMPLE_GRADER = """
import twice
n = int(input())
got = twice.twice(n)
print("Invalid argument" if got < 0 else f"Result: {got}")
"""


def with_sample_grader(value, command="run"):
    write("grader.py", SAMPLE_GRADER), write("01.in", "3\n")
    return command, "--grader", "grader.py", write("a.py", f"def twice(n):\n    return {value}\n")


@pytest.mark.parametrize(
    ("value", "answer", "words", "verdict", "is_checked"),
    [
        ("5", None, [], "AC", False),
        ("-1", None, [], "WA", True),
        ("1 // 0", None, [], "RTE", True),
        ("6", "Result: 6", [], "AC", True),
        ("5", "Result: 6", [], "WA", True),
        ("5", "Result: 6", ["--accept", r"^Result: \d$"], "AC", True),
        ("10", None, ["--accept", r"^Result: \d$"], "WA", True),
        ("6", None, ["--checker", "testlib.sh"], "AC", True),
        ("5", None, ["--checker", "testlib.sh"], "WA", True),
        ("6", None, ["--checker", "cms.sh", "--convention", "cms"], "AC", True),
    ],
)
def test_a_sample_grader_needs_no_judge(value, answer, words, verdict, is_checked):
    write("testlib.sh", 'grep -q 6 "$2"'), write("cms.sh", 'grep -c 6 "$3"')
    if answer:
        write("01.out", answer)
    report = record(*with_sample_grader(value), "--case", "01.in", *words)
    assert report["verdict"] == verdict
    assert any("was not checked" in each for each in report["warnings"]) != is_checked


def test_stress_with_a_sample_grader_gives_a_command_that_repeats():
    write("generate.sh", "echo $1")
    words = "--generator", "generate.sh {size}", "--size", "1..3"
    done = cli(*with_sample_grader("1 - n", "stress"), *words, status=1)
    assert "Invalid argument" in done.stdout
    (saved,) = [path for path in Path().rglob("*") if path.is_file() and path.name in done.stdout
                and path.read_text() == "2\n"]  # fmt: skip
    assert record(*with_sample_grader("1 - n"), "--case", saved)["verdict"] == "WA"


def test_a_sample_grader_over_a_folder_of_cases():
    lay_out({"1.in": "1", "1.out": "Result: 2", "2.in": "2", "2.out": "Result: 4"})
    assert record(*with_sample_grader("2 * n"), "--tests", "twice")["verdict"] == "AC"
    assert record(*with_sample_grader("2"), "--tests", "twice")["test"].endswith("2.in")
    assert "not a regular expression" in refusal(*with_sample_grader("2"), "--accept", "(")
