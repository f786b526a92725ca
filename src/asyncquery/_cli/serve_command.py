from __future__ import annotations

import signal
import sys
from argparse import Namespace

import anyio

from .._api.single import serve
from .cases import case_from
from .process import Output, until_signal
from .status import ACCEPTED, INTERRUPTED


def main(options: Namespace) -> int:
    output = Output(as_json=True)

    async def listen() -> None:
        async with serve(
            options.problem,
            options.listen,
            case_from(options),
            on_report=lambda report: output.record(report.to_dict()),
            max_connections=options.max_connections,
            max_line=options.max_line,
            idle=options.idle,
        ) as address:
            print(f"listening on {address}", file=sys.stderr, flush=True)
            await anyio.sleep_forever()

    # SIGTERM is how a service is meant to end.
    return ACCEPTED if until_signal(listen) == signal.SIGTERM else INTERRUPTED
