"""The pool on a Dask cluster. The user's files travel with the work, so no disk need be shared."""

from __future__ import annotations

import pickle
import re
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import anyio

from .._core.errors import UsageError
from .._core.interaction import Observer
from .._core.textfiles import read_bytes
from .._programs.cache import cached, fingerprint
from .._programs.flags import anchored
from .._programs.program import Program, argv_of
from .processes import open_processes
from .travel import pack
from .work import Outcome, Setup, Work

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_REPLACEMENT_SECONDS = 20

Parcel = tuple[str, dict[str, bytes], bytes]  # a key, the files by their path, and the setup


class Cluster:
    stride = 2.0  # each piece starts a process, in which a stuck solver can be stopped

    def __init__(self, client: Any, parcel: Any, setup: Setup) -> None:
        self.width = 2 * sum(client.nthreads().values())
        self._client = client
        self._parcel = parcel
        self._staffed_at = monotonic()
        self._limits = setup.limits
        self._threads = anyio.CapacityLimiter(self.width)

    async def run(self, work: Work, observe: Observer | None = None) -> Outcome:
        order = pickle.dumps((work, self._limits))
        future = self._client.submit(_judge_piece, self._parcel, order, pure=False)
        try:
            while not await anyio.to_thread.run_sync(_is_done, future, limiter=self._threads):
                await anyio.to_thread.run_sync(self._check_workers, limiter=self._threads)
            data = await anyio.to_thread.run_sync(future.result, limiter=self._threads)
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(self._explain(error)) from None
        finally:
            future.release()
        return pickle.loads(data)  # type: ignore[no-any-return]

    def _check_workers(self) -> None:
        if self._client.nthreads():
            self._staffed_at = monotonic()
        elif monotonic() > self._staffed_at + _REPLACEMENT_SECONDS:
            raise UsageError(
                f"the cluster has lost every worker, and none came in {_REPLACEMENT_SECONDS} s"
            )

    def _explain(self, error: Exception) -> str:
        if self._client.status != "running" or isinstance(error, (OSError, CancelledError)):
            return "the connection to the cluster's scheduler was lost"
        if isinstance(error, (ImportError, AttributeError, pickle.UnpicklingError)):
            return f"the cluster failed: {error!r}; each worker needs this release of asyncquery"
        return f"the cluster failed: {error!r}"


def _is_done(future: Any) -> bool:
    with suppress(TimeoutError):
        future.exception(timeout=1)
    return bool(future.done())


@asynccontextmanager
async def open_cluster(setup: Setup, address: str) -> AsyncIterator[Cluster]:
    try:
        import distributed
    except ImportError:
        raise UsageError(
            "a scheduler needs Dask: install asyncquery with the extra [dask]"
        ) from None
    parcel = pickle.dumps(_wrap(setup))
    connect = partial(distributed.Client, address, timeout=_CONNECT_SECONDS, set_as_default=False)
    try:
        client = await anyio.to_thread.run_sync(connect)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    try:
        try:
            wait = partial(client.wait_for_workers, 1, timeout=_WORKER_SECONDS)
            await anyio.to_thread.run_sync(wait, abandon_on_cancel=True)
        except (TimeoutError, distributed.TimeoutError):
            raise UsageError(f"the scheduler at {address} has no workers") from None
        # As a task's result, and not scattered, it is made again if its worker is lost.
        yield Cluster(client, client.submit(bytes, parcel, pure=False), setup)
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(client.close)


def _wrap(setup: Setup) -> Parcel:
    files = [*setup.task.files(), *(path for each in setup.entrants for path in each.files())]
    contents = {str(path): read_bytes(path) for path in files}

    def moved(word: str) -> str | Path:
        return path if str(path := Path(word).absolute()) in contents else word

    def reduce(value: object) -> object:
        if isinstance(value, Path) and value.is_absolute():
            return _on_worker, (str(value),)
        if isinstance(value, Program):
            source = list(map(moved, argv_of(value))) or value.source
            return _program_on_worker, (vars(value), source, anchored(value.flags, Path.cwd()))
        return None

    return fingerprint(contents, files), contents, pack(setup, reduce)


def _program_on_worker(fields: dict[str, Any], source: Any, flags: list[str]) -> Program:
    """Remake a program, with the shipped files and folders that its flags name."""

    def moved(found: re.Match[str]) -> str:
        return str(place) if (place := _on_worker(found[0])).exists() else found[0]

    flags = [re.sub(r"/.+", moved, flag) for flag in flags]
    return Program(**{**fields, "source": source, "flags": flags})


def _on_worker(path: str) -> Path:
    """Where a shipped file lies. The worker process runs in the folder that holds them."""
    return Path.cwd() / _inside(path)


def _inside(path: str) -> Path:
    return Path(*Path(path).parts[1:])


def _judge_piece(parcel: bytes, order: bytes) -> bytes:
    key, contents, packed = pickle.loads(parcel)
    work, limits = pickle.loads(order)

    async def unwrap(folder: Path) -> None:
        for path, content in contents.items():
            target = folder / _inside(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
            target.chmod(0o755)

    async def judge() -> Outcome:
        folder = await cached(key, unwrap)
        async with open_processes(packed, limits, 1, folder=str(folder)) as pool:
            return await pool.run(work)

    return pickle.dumps(anyio.run(judge))
