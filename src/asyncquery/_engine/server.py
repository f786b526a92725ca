"""Listens on a socket, and hands each connection to a function."""

from __future__ import annotations

import errno
import os
import socket
import stat
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import anyio
from anyio.abc import AnyByteStream, SocketAttribute, SocketListener, SocketStream, TaskGroup

from .._core.errors import UsageError
from .._core.streams import LINGER
from .links import GONE, parse_address
from .task_groups import background


@asynccontextmanager
async def listening(
    address: str, most: int, handle: Callable[[AnyByteStream], Awaitable[None]]
) -> AsyncIterator[str]:
    """Yields the address that was bound. Connections beyond `most` wait in the kernel's queue."""
    async with AsyncExitStack() as stack:
        try:
            listener, bound = await _bind(address, stack)
        except OSError as error:
            raise UsageError(f"cannot listen on {address}: {error.strerror or error}") from None
        connections = await stack.enter_async_context(background(wait=True))
        async with background() as accepting:
            accepting.start_soon(_accept, listener, anyio.Semaphore(most), handle, connections)
            yield bound
        # A client may have just sent its last line, and its report is still to be made.
        connections.cancel_scope.deadline = anyio.current_time() + LINGER


async def _bind(address: str, stack: AsyncExitStack) -> tuple[SocketListener, str]:
    place = parse_address(address)
    if isinstance(place, str):
        _refuse_if_taken(place)
        listener = await stack.enter_async_context(await anyio.create_unix_listener(place))
        stack.callback(_unlink, place)
        return listener, address
    host = "127.0.0.1" if place[0] == "localhost" else place[0]
    both = await anyio.create_tcp_listener(local_host=host, local_port=place[1])
    listener = (await stack.enter_async_context(both)).listeners[0]  # type: ignore[assignment]
    host, port = listener.extra(SocketAttribute.raw_socket).getsockname()[:2]
    return listener, f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _refuse_if_taken(path: str) -> None:
    """A socket file that no one listens on is left over, and may be replaced."""
    if os.path.exists(path):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            is_socket = stat.S_ISSOCK(os.stat(path).st_mode)
            if not is_socket or probe.connect_ex(path) != errno.ECONNREFUSED:
                raise OSError(errno.EADDRINUSE, "the path is in use")


def _unlink(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


async def _accept(
    listener: SocketListener,
    places: anyio.Semaphore,
    handle: Callable[[AnyByteStream], Awaitable[None]],
    group: TaskGroup,
) -> None:
    async def attend(stream: SocketStream) -> None:
        try:
            await handle(stream)
        finally:
            places.release()
            with suppress(*GONE):
                await anyio.aclose_forcefully(stream)

    while True:
        await places.acquire()
        try:
            group.start_soon(attend, await listener.accept())
        except GONE:  # out of descriptors, or the client has gone already
            places.release()
            await anyio.sleep(0.02)
