"""A service that judges a submission in the sandbox, and streams its dialogue as JSON Lines.

uvicorn web_service:app --app-dir examples
curl -N --data-binary @solution.cpp http://127.0.0.1:8000/judge/cpp
"""

import json
from pathlib import Path

import anyio
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from asyncquery import Program, UsageError, load_problem, run

PROBLEM = load_problem(Path(__file__).with_name("guess_number.py"))
MAX_SOURCE = 64 * 1024


async def submit(request):
    source = b""
    async for chunk in request.stream():
        if len(source := source + chunk) > MAX_SOURCE:
            return PlainTextResponse("the source is over 64 KiB", 413)
    try:
        program = Program.from_source(source.decode(), request.path_params["lang"], sandbox=True)
    except (UsageError, UnicodeDecodeError) as error:
        return PlainTextResponse(str(error), 400)

    async def respond(scope, receive, send):
        async def emit(record, more=True):
            line = json.dumps(record).encode() + b"\n"
            await send({"type": "http.response.body", "body": line, "more_body": more})

        async def observe(exchange):  # a slow client holds the dialogue back, at no one's cost
            await emit({"sent": exchange.sent, "reply": exchange.reply})

        async def cancel_on_disconnect():
            while (await receive())["type"] != "http.disconnect":
                pass
            print(f"a submission was abandoned by {request.client}", flush=True)
            group.cancel_scope.cancel()  # this ends the compiler or the program

        headers = [(b"content-type", b"application/jsonl")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        outcome = None
        async with anyio.create_task_group() as group:
            group.start_soon(cancel_on_disconnect)
            try:
                outcome = (await run(PROBLEM, program, observe=observe)).to_dict()
            except UsageError as error:  # such as a language whose compiler is not installed
                outcome = {"error": str(error)}
            group.cancel_scope.cancel()
        await emit(outcome, more=False)

    return respond


app = Starlette(routes=[Route("/judge/{lang}", submit, methods=["POST"])])
