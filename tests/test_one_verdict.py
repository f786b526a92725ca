"""Random protocols and random misbehaving solvers get one verdict on every route."""

from pathlib import Path

import anyio
from hypothesis import given, settings
from hypothesis import strategies as st

from asyncquery import (
    Case,
    Interactor,
    Limits,
    Message,
    Program,
    batch,
    problem,
    read,
    reject,
    row,
    run,
    tell,
)
from asyncquery import ask as ask_for
from asyncquery._api.arguments import as_spec, as_task
from asyncquery._dialogue.judging import judge_case
from asyncquery._process.host import Host
from asyncquery._rules.limits import settle
from support import LOOPS, over_socket, over_stream, write

AWKWARD = [True, 1.0, "1 2", "7", "x", "", None, float("nan"), 2**63, -(2**70), "+3", "1_0", [4]]
values = st.one_of(
    *[st.integers(0, 9)] * 12, st.sampled_from([13, 14, 15, 16]), st.sampled_from(AWKWARD)
)


@st.composite
def scenarios(draw):
    width = draw(st.integers(1, 3))
    line = st.tuples(st.sampled_from(["?"] * 30 + ["!", "q"]), *[values] * width)
    steps = draw(st.lists(st.one_of(line, st.lists(line, max_size=6)), max_size=8))
    ending = draw(st.sampled_from([[("!", 0)], [("!", 0)], [("!", 1)], [], [("!", 0), ("!", 0)]]))
    rules = draw(st.integers(0, 20)), draw(st.sampled_from([None, -1])), draw(st.booleans())
    return width, steps, ending, rules


def problem_of(scenario):
    width, _, _, (limit, farewell, is_async) = scenario

    def oracle(*fields):
        if fields[0] == 13:
            reject("unlucky")
        return (
            {9: True, 14: 2**80, 15: "x"}.get(fields[0], sum(fields)) if fields[0] != 16 else 1 // 0
        )

    async def awaited(*fields):
        await anyio.lowlevel.checkpoint()
        return oracle(*fields)

    @problem(lambda rng, size: size, on_reject=farewell)
    async def judge(wire, case):
        wire.write(case)
        query = Message("?", *[int] * width, reply=int)
        await wire.answer(query, awaited if is_async else oracle, limit=limit)
        if await wire.read(Message("!", row(int))) != [0]:
            reject("wrong")
        return wire.used

    return judge


def solver_of(scenario, replies):
    _, steps, ending, _ = scenario

    def request(line):
        return tell(*line) if 15 in line[1:2] else ask_for(*line)

    async def solver():
        yield read(int)
        for step in steps:
            replies.append(
                (yield batch(map(request, step)) if type(step) is list else request(step))
            )
        for line in ending:
            yield tell(*line)

    return solver


async def in_step(judge, solver, case):
    """Judge as the command line and its workers do, with the fast routes for programs."""
    task = as_task(judge)
    with Host(dedicated=True) as host:
        sides = task.judge, as_spec(solver, task)
        return await judge_case(*sides, task.resolve(case), settle(None, Limits(time=30)), host)


def essence(report):
    recent = [(each.query, each.sent, each.reply) for each in report.recent]
    return report.verdict, report.message, report.queries, report.score, report.margin, recent


def is_in_step(scenario):
    """15 gets a reply that is no integer, on which a coroutine would crash and a script not."""
    lines = [x for step in scenario[1] for x in (step if type(step) is list else [step])]
    return all(15 not in line for line in lines)


@settings(max_examples=120)
@given(scenarios())
def test_the_fast_route_in_process_agrees_with_the_plain_one(scenario):
    async def main():
        judge, fast, plain = problem_of(scenario), [], []
        quick = await run(judge, solver_of(scenario, fast))
        slow = await run(judge, solver_of(scenario, plain), observe=lambda exchange: None)
        assert essence(quick) == essence(slow)
        assert fast == plain

    anyio.run(main)


@settings(max_examples=60)
@given(
    scenarios().filter(is_in_step),
    st.lists(st.integers(1, 12), min_size=1),
    st.sampled_from(list(LOOPS)),
)
def test_every_transport_loop_and_split_gives_one_verdict(scenario, sizes, loop):
    async def main():
        judge, solver = problem_of(scenario), solver_of(scenario, [])
        expected = essence(await run(judge, solver))
        assert essence(await over_stream(judge, solver, sizes=sizes)) == expected
        assert essence(await over_socket(judge, solver)) == expected

    anyio.run(main, **LOOPS[loop])


@settings(max_examples=60)
@given(scenarios().filter(is_in_step))
def test_the_fast_routes_for_a_program_agree_with_a_coroutine(scenario):
    def text(line):
        return " ".join(str(*x) if type(x) is list else str(x) for x in line)

    script = ["read n"]
    for step in scenario[1]:
        group = step if type(step) is list else [step]
        sent = "".join(text(line) + r"\n" for line in group)
        script.append(f"printf '{sent}'")
        script += ["read reply || exit 0"] * len(group)
    script += [f"echo '{text(line)}'" for line in scenario[2]]
    program = Program(["sh", str(write("solver.sh", "\n".join(script)))])

    async def main():
        judge = problem_of(scenario)
        expected = essence(await run(judge, solver_of(scenario, [])))
        assert essence(await in_step(judge, program, Case())) == expected
        assert essence(await run(judge, program)) == expected

    anyio.run(main)


QUERIES = [*["? 1"] * 6, "7", "? 2 ", "? 3\r", " ? 4", "! 5", "? " + "6" * 125, "? " + "8" * 300]
REPLIES = [*["1"] * 6, "", "2 ", "3\n4", "5" * 300]


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from(QUERIES), st.sampled_from(REPLIES)), max_size=25),
    st.sampled_from(["echo '!'", "printf '!'", "printf '? 9'; exit 1", "exit 0", "read more"]),
    st.sampled_from([42, 43]),
)
def test_the_relays_fast_route_agrees_with_its_plain_one(exchanges, ending, status):
    asking, answering = ["read size"], ["echo 5"]
    for query, reply in exchanges:
        asking += [f"echo '{query}'", *["read reply"] * (reply.count("\n") + 1)]
        answering += ["read query", f"echo '{reply}'"]
    solver = Program(["sh", str(write("solver.sh", "\n".join([*asking, ending])))])
    script = write("judge.sh", "\n".join([*answering, f"read answer; exit {status}"]))
    judge = Interactor(Program(["sh", str(script)]), "icpc")

    async def main():
        quick = await in_step(judge, solver, write("case", "5"))
        assert essence(quick) == essence(await run(judge, solver, Path("case")))

    anyio.run(main)
