"""Reads files as people save them, writes files safely, and checks the headers of our formats."""

from __future__ import annotations

import json
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from .errors import UsageError
from .limits import MIB

MAX_FILE = 256 * MIB


def read_bytes(path: Path) -> bytes:
    """Read a user's file. Raises UsageError if that fails, or if it is too large."""
    try:
        with path.open("rb") as file:
            too_big = os.fstat(file.fileno()).st_size > MAX_FILE
            data = b"" if too_big else file.read(MAX_FILE + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if too_big or len(data) > MAX_FILE:
        raise UsageError(f"{path} is larger than the limit of {MAX_FILE // MIB} MiB")
    return data


def read_text(path: Path) -> str:
    """Read a user's file as text. Raises UsageError as `read_bytes` does."""
    return decode(read_bytes(path))


def decode(data: bytes) -> str:
    """Decode a person's file from UTF-8, -16 or -32, and make every line ending a newline."""
    text = data.decode(json.detect_encoding(data), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def header(kind: str) -> dict[str, Any]:
    """Return the keys that open a file of ours of this kind."""
    return {"format": f"asyncquery-{kind}", "version": 1}


def check_header(data: Any, kind: str, source: object) -> None:
    """Raise UsageError unless this is the header of such a file, in a version that we read."""
    expected = header(kind)
    if not isinstance(data, dict) or data.get("format") != expected["format"]:
        raise UsageError(f"{source} is not an asyncquery {kind} file")
    if not isinstance(data.get("version"), (int, float)):
        raise UsageError(f"{source}: its version should be a number")
    if data["version"] != expected["version"]:
        raise UsageError(
            f"{source} has format version {data.get('version')!r}, "
            f"and this release reads version {expected['version']}: upgrade asyncquery"
        )


def parse_json(text: str, place: object) -> Any:
    """Parse JSON, or raise a UsageError that starts with `place`."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{place}: not valid JSON: {error}") from None


def is_stream(path: Path) -> bool:
    """Tell whether a path is a device, a pipe or an open descriptor, and so not to be replaced."""
    if str(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


class Draft:
    """A file that takes a path's place when its block ends, so that a failure leaves the old one.

    A log is worth having in part, so Ctrl-C keeps what it holds. An OSError becomes a UsageError.
    """

    def __init__(self, path: Path, is_log: bool = False) -> None:
        self._path = path
        self._is_log = is_log
        self._target = Path(os.path.realpath(path))
        name = f".{self._target.name[:50]}.{os.urandom(4).hex()}.part"
        self._draft = None if is_stream(path) else self._target.parent / name
        try:
            self._file = self._draft.open("xb") if self._draft else path.open("ab")
        except OSError as error:
            raise cannot_write(path, error) from None

    def write(self, data: str | bytes) -> None:
        content = data.encode("utf-8", "backslashreplace") if isinstance(data, str) else data
        try:
            self._file.write(content)
            if self._draft is None:  # someone may be following it
                self._file.flush()
        except OSError as error:
            raise cannot_write(self._path, error) from None

    def __enter__(self) -> Draft:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            self._file.close()
            if self._draft and (kind is None or (self._is_log and kind is KeyboardInterrupt)):
                with suppress(OSError):  # there may be no old file
                    self._draft.chmod(stat.S_IMODE(self._target.stat().st_mode))
                self._draft.replace(self._target)
        except OSError as error:
            raise cannot_write(self._path, error) from None
        finally:
            if self._draft:
                self._draft.unlink(missing_ok=True)


def write_whole(path: Path, data: str | bytes) -> None:
    """Replace the file in one step, and make its folder if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None
    with Draft(path) as draft:
        draft.write(data)


def cannot_write(path: Path, error: OSError) -> UsageError:
    return UsageError(f"cannot write {path}: {error.strerror or error}")


def lock(descriptor: int) -> bool:
    """Lock an open file until it is closed, and return False if someone else has.

    A lock on the file itself holds under any of its names, and leaves nothing behind after a kill.
    """
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, 1 << 40, os.SEEK_SET)  # a locked byte cannot even be read
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # any other error means that the file system has no locks
        return not isinstance(error, (BlockingIOError, PermissionError))
    return True
