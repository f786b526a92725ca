import json
import runpy
import socket
import ssl
import subprocess
import sys
from contextlib import suppress

import anyio
import httpx
import psutil
import pytest
import trustme
from anyio.streams.tls import TLSStream

from asyncquery import Program, assert_accepted, compare, run
from support import (
    ANSWER,
    EXAMPLES,
    GUESS,
    PATIENCE,
    SEARCH,
    cli,
    is_alive,
    need,
    record,
    wait_until,
    write,
)

EMBEDDINGS = ("agent", "embedding", "ranking", "tls_solver", "web_service")
PROBLEMS = sorted(path for path in EXAMPLES.glob("*.py") if path.stem not in EMBEDDINGS)


@pytest.mark.parametrize("path", PROBLEMS, ids=lambda path: path.stem)
async def test_an_example_gets_the_same_result_in_process_on_stdio_and_exported(path):
    await assert_accepted(path, cases=30)
    # It is judged below, so `export` is not shown the problem, and spends no time on that.
    write("example.py", path.read_text()), write("s.py", "from example import solve")
    cli("export", "s.py:solve", "-o", "exported.py", status=0)
    summaries = await compare(path, [path, Program(path), "exported.py"], cases=1, size=30)
    assert {(each.accepted, each.queries) for each in summaries} == {(True, summaries[0].queries)}


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_the_embedding_runs(backend):
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "embedding.py", backend], text=True
    )
    assert output.count("got AC after 20 queries") == 3
    assert "300 of 300" in output


def test_the_ranking_keeps_to_its_budget_and_goes_on_from_its_journal(capsys):
    main = runpy.run_path(str(EXAMPLES / "ranking.py"))["main"]
    for _ in range(4):
        anyio.run(main, "answers.jsonl")
    first, *_, last = capsys.readouterr().out.splitlines()
    assert first.startswith("paid for 40 comparisons")
    assert last == "paid for 0 comparisons; the top three: report 00, report 01, report 02"


def test_the_agent_recovers_from_its_slip():
    output = subprocess.check_output([sys.executable, EXAMPLES / "agent.py"], text=True)
    assert output == "AC after 6 queries\n"


def test_the_adaptive_judge_gives_luck_no_chance():
    write("lucky.py", "input(); print('! 1')")
    assert record("run", EXAMPLES / "adaptive.py", "lucky.py", "--size", 2)["verdict"] == "WA"


@pytest.mark.parametrize("is_trusted", [True, False])
async def test_the_tls_solver_plays_only_a_judge_that_it_trusts(is_trusted):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    (authority if is_trusted else trustme.CA()).cert_pem.write_to_path("ca.pem")
    verdicts = []

    async def judge():
        async with await listener.accept() as connection:
            with suppress(ssl.SSLError, anyio.BrokenResourceError, anyio.EndOfStream):
                stream = await TLSStream.wrap(
                    connection, server_side=True, ssl_context=context, standard_compatible=False
                )
                verdicts.append((await run(GUESS, stream, (1000, 617))).verdict)

    listener = (await anyio.create_tcp_listener(local_host="127.0.0.1")).listeners[0]
    port = listener.extra(anyio.abc.SocketAttribute.local_port)
    async with listener, anyio.create_task_group() as group:
        group.start_soon(judge)
        argv = [sys.executable, EXAMPLES / "tls_solver.py", "127.0.0.1", str(port), "ca.pem"]
        done = await anyio.run_process(argv, check=False)
    if is_trusted:
        assert (verdicts, done.returncode, done.stdout) == (["AC"], 0, b"finished 617\n")
    else:
        assert (verdicts, b"CERTIFICATE_VERIFY_FAILED" in done.stderr) == ([], True)


@pytest.fixture
def web_service():
    """Yield a client of the example under uvicorn, and the server's process."""
    need("bwrap")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        argv = [sys.executable, "-m", "uvicorn", "web_service:app", "--app-dir", EXAMPLES]
        argv += ["--fd", str(listener.fileno()), "--log-level", "warning"]
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with (
            psutil.Popen(argv, pass_fds=[listener.fileno()], **pipes) as server,
            httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client,
        ):
            try:
                yield client, server
            finally:
                server.terminate()
            assert server.stderr.read() == b""


def test_the_web_service_streams_the_dialogue_and_then_the_report(web_service):
    client, _ = web_service
    response = client.post("/judge/python", content=SEARCH + ANSWER)
    *dialogue, report = map(json.loads, response.iter_lines())
    assert report["verdict"] == "AC"
    assert [x["sent"][0] for x in dialogue[1:]] == ["?"] * report["queries"] + ["!"]
    peeking = client.post("/judge/python", content=f"open({GUESS!r})").text.splitlines()[-1]
    assert "FileNotFoundError" in json.loads(peeking)["detail"]
    assert client.post("/judge/klingon", content="").status_code == 400
    assert client.post("/judge/python", content="#" * 70_000).status_code == 413


def test_the_web_service_ends_a_submission_whose_client_has_left(web_service):
    client, server = web_service
    sleeper = "import time; input(); print('? 1', flush=True); time.sleep(999)"
    with client.stream("POST", "/judge/python", content=sleeper) as response:
        lines = response.iter_lines()
        next(lines), next(lines)
        running = [x for x in server.children(recursive=True) if x.name() == "bwrap"]
        assert running
    wait_until(lambda: not any(is_alive(each.pid) for each in running))
    assert "abandoned" in server.stdout.readline().decode()
