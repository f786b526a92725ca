"""Listens on a socket, and hands each connection to a function."""

from __future__ import annotations

import errno
import os
import socket
import stat
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from itertools import count

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

from .._core.waits import LINGER
from .._engine.task_groups import background
from .addresses import BAD_ADDRESS, cannot, parse_address
from .socket_link import SocketLink

Handler = Callable[[SocketLink], Awaitable[None]]
_BACKLOG = 65535
_BURST = 64  # connections accepted in one turn. One at a time, a crowd would overflow the backlog.


@asynccontextmanager
async def listening(address: str, most: int, handle: Handler) -> AsyncIterator[str]:
    """Yield the address that was bound. Connections beyond `most` wait in the kernel's queue."""
    with ExitStack() as stack:
        place = parse_address(address)
        try:
            if isinstance(place, str):
                listener, bound = _listen_on_path(place, stack), address
            else:
                listener, bound = await _listen_on_port(*place, stack)
        except BAD_ADDRESS as error:
            raise cannot("listen on", address, error) from None
        listener.setblocking(False)
        links: set[SocketLink] = set()
        stack.callback(_close_all, links)  # asyncio never starts a task that is cancelled early
        async with background(wait=True) as connections:
            async with background() as accepting:
                accepting.start_soon(_accept, listener, most, handle, connections, links)
                yield bound
            # A client may have just sent its last line, and its report is still to be made.
            connections.cancel_scope.deadline = anyio.current_time() + LINGER


async def _listen_on_port(host: str, port: int, stack: ExitStack) -> tuple[socket.socket, str]:
    host = "127.0.0.1" if host == "localhost" else host
    found = await anyio.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    family, *_, place = min(found)  # IPv4, if the name has both kinds
    listener = stack.enter_context(socket.create_server(place, family=family, backlog=_BACKLOG))
    host, port = listener.getsockname()[:2]
    return listener, f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _listen_on_path(path: str, stack: ExitStack) -> socket.socket:
    _remove_if_left_over(path)
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(path)
    stack.callback(_unlink, path)
    listener.listen(_BACKLOG)
    return listener


def _remove_if_left_over(path: str) -> None:
    """Remove a socket file that no one listens on, and refuse to replace any other file."""
    if os.path.exists(path):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            is_socket = stat.S_ISSOCK(os.stat(path).st_mode)
            if not is_socket or probe.connect_ex(path) != errno.ECONNREFUSED:
                raise OSError(errno.EADDRINUSE, "the path is in use")
        os.unlink(path)


def _unlink(path: str) -> None:
    with suppress(OSError, ValueError):
        os.unlink(path)


def _close_all(links: set[SocketLink]) -> None:
    for link in links:
        link.close()


async def _accept(
    listener: socket.socket, most: int, handle: Handler, group: TaskGroup, links: set[SocketLink]
) -> None:
    """Accept connections for good, and handle each in a task, with up to `most` at once."""
    places = anyio.Semaphore(most, fast_acquire=True)

    async def attend(link: SocketLink) -> None:
        try:
            await handle(link)
        finally:
            places.release()
            links.remove(link)
            link.close()

    for attempt in count():
        await places.acquire()
        if attempt % _BURST == 0:
            await anyio.lowlevel.checkpoint()
        try:
            connection, _ = listener.accept()
        except BlockingIOError:
            places.release()
            await anyio.wait_readable(listener)
            continue
        except OSError:  # we are out of descriptors, or the client has gone already
            places.release()
            await anyio.sleep(0.02)
            continue
        with suppress(OSError):  # a Unix socket has no such delay to turn off
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        links.add(link := SocketLink(connection))
        group.start_soon(attend, link)
