"""The pool on a Dask cluster. The user's files travel with the work, so no disk need be shared."""

from __future__ import annotations

import io
import pickle
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import cloudpickle

from .._core.errors import UsageError
from .._core.log import Observer
from .._core.textfiles import read_bytes
from .._programs.cache import cached, fingerprint
from .._programs.program import Program, argv_of
from .identity import source_files
from .processes import open_processes
from .travel import pack
from .work import Outcome, Setup, Work

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60

Parcel = tuple[str, dict[str, bytes], bytes]  # a key, the files by their path, and the setup


class Cluster:
    stride = 2.0  # each piece starts a process, in which a stuck solver can be stopped

    def __init__(self, client: Any, parcel: Any, setup: Setup) -> None:
        self.width = 2 * sum(client.nthreads().values())
        self._client = client
        self._parcel = parcel
        self._limits = setup.limits
        self._threads = anyio.CapacityLimiter(self.width)

    async def run(self, work: Work, observe: Observer | None = None) -> Outcome:
        order = pickle.dumps((work, self._limits))
        future = self._client.submit(_judge_piece, self._parcel, order, pure=False)
        try:
            data = await anyio.to_thread.run_sync(
                future.result, abandon_on_cancel=True, limiter=self._threads
            )
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"the cluster failed: {error!r}; each worker needs this release of asyncquery"
            ) from None
        finally:
            future.release()
        return pickle.loads(data)  # type: ignore[no-any-return]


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


def _files(setup: Setup) -> list[Path]:
    files = [path for part in (setup.problem, *setup.solvers) for path in source_files(part)]
    for test in getattr(setup.problem, "_tests", ()):
        files += filter(None, [test.input, test.answer])
        files += source_files(test.recipe[0]) if test.recipe else []
        files += source_files(test.model) if test.model else []
        files += filter(Path.is_file, test.solver_files.rglob("*") if test.solver_files else ())
    return list(dict.fromkeys(files))


def _wrap(setup: Setup) -> Parcel:
    files = _files(setup)
    names = set(map(str, files))

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Path) and value.is_absolute():
                return _on_worker, (str(value),)
            if isinstance(value, Program) and argv_of(value):
                words = [
                    Path(w).absolute() if str(Path(w).absolute()) in names else w
                    for w in argv_of(value)
                ]
                return partial(Program, sandbox=value.sandbox), (words,)
            return super().reducer_override(value)

    def dumps(value: object) -> bytes:
        Pickler(buffer := io.BytesIO()).dump(value)
        return buffer.getvalue()

    contents = {str(path): read_bytes(path) for path in files}
    return fingerprint(contents, files), contents, pack(setup, dumps)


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
