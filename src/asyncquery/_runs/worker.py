"""Runs as a worker process, which judges the work that comes on stdin until stdin ends."""

from __future__ import annotations

import asyncio
import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from typing import IO, Any

import anyio

from .._dialogue.watchdog import Watchdog
from .._process.concurrency import background
from .._process.loop import run_loop
from .._rules.errors import UsageError, is_shortage
from .._rules.report import Exchange
from .._rules.stdio import take_stdout
from .case_runner import CaseRunner
from .pools import LocalPool
from .work import Work, frame, map_pulse, take_frames


def main() -> None:
    """Set the standard streams aside for messages, and serve the pool until it hangs up."""
    gc.freeze()
    # A solver that reads or prints must not touch our messages.
    incoming, outgoing = os.dup(0), os.fdopen(take_stdout(), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with open(sys.argv[1], "r+b") as pulse_file:
        pulse_file.seek(0, os.SEEK_END)
        if hasattr(faulthandler, "register"):
            faulthandler.register(signal.SIGUSR1, pulse_file, all_threads=True)
        run_loop(_serve(incoming, outgoing, pulse_file))
    sys.stderr.flush()
    os._exit(0)  # a solver may have left threads running


async def _serve(incoming: int, outgoing: IO[bytes], pulse_file: IO[bytes]) -> None:
    """Load the setup from the first message, and then judge or cancel the work of each."""
    inbox: asyncio.Queue[tuple[Any, ...]] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    threading.Thread(target=_listen, args=(incoming, loop, inbox), daemon=True).start()
    scopes: dict[int, anyio.CancelScope] = {}

    def tell(*message: Any) -> None:
        with suppress(ConnectionError):
            outgoing.write(frame(*message))
            outgoing.flush()

    async def judge(ticket: int, work: Work, is_observed: bool) -> None:
        def observe(exchange: Exchange) -> None:
            tell(ticket, exchange)

        with scopes[ticket]:
            try:
                tell(ticket, await pool.run(work, observe if is_observed else None, ticket))
            except (UsageError, OSError) as error:
                if isinstance(error, OSError) and not is_shortage(error):
                    error = UsageError(str(error))
                tell(ticket, error)
        del scopes[ticket]

    if not (greeting := await inbox.get()):
        return None
    sys.path[:], packed = greeting
    try:
        setup = pickle.loads(packed)
    except Exception as error:
        return tell(None, UsageError(f"a worker cannot load the problem or the solver: {error}"))
    watchdog = Watchdog(setup.limits, map_pulse(pulse_file))
    async with CaseRunner(watchdog, setup.is_long, setup.concurrency) as runner:
        pool = LocalPool(setup, runner)
        async with background() as group:
            while message := await inbox.get():
                if len(message) > 1:
                    scopes[message[0]] = anyio.CancelScope()
                    group.start_soon(judge, *message)
                elif message[0] in scopes:
                    scopes[message[0]].cancel()
    return None


def _listen(descriptor: int, loop: asyncio.AbstractEventLoop, inbox: asyncio.Queue[Any]) -> None:
    """Read messages in a thread, since Windows cannot poll a pipe. An empty one marks the end."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    buffer = bytearray()
    try:
        while data := os.read(descriptor, 1 << 16):
            buffer += data
            for message in take_frames(buffer):
                loop.call_soon_threadsafe(inbox.put_nowait, message)
    finally:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(inbox.put_nowait, ())


if __name__ == "__main__":
    main()
