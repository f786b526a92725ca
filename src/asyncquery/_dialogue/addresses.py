"""Parses socket addresses as users write them. It needs no anyio, so `solve` starts fast."""

from __future__ import annotations

from .._rules.errors import UsageError

# What resolving or using an address can raise. A malformed host name gives a UnicodeError.
BAD_ADDRESS = (OSError, ValueError)


def parse_address(address: object) -> str | tuple[str, int]:
    """Return a Unix socket's path, or a host and a port."""
    if isinstance(address, str):
        if address.startswith("unix:") and address[5:]:
            return address[5:]
        host, _, port = address.rpartition(":")
        is_port = port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536
        if is_port and "/" not in host:
            return host.strip("[]") or "127.0.0.1", int(port)
    raise UsageError(f"an address is HOST:PORT or unix:PATH, not {address!r:.200}")


def cannot(action: str, address: str, error: Exception) -> UsageError:
    """Make the error for an address that we could not "connect to" or "listen on"."""
    cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
    why = isinstance(cause, OSError) and cause.strerror
    return UsageError(f"cannot {action} {address}: {why or cause}")
