"""Reads files as people save them, writes files safely, and checks the headers of our formats."""

from __future__ import annotations

import json
import os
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


def write_whole(path: Path, data: str | bytes) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one."""
    content = data.encode() if isinstance(data, str) else data
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
            path.write_bytes(content)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None


def check_writable(path: Path) -> None:
    """Raise UsageError now for a file that could not be written after a long run."""
    folder = next(each for each in path.absolute().parents if each.exists())
    if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"cannot write {path}: it is a folder, or its folder is not writable")


def cannot_write(path: Path, error: OSError) -> UsageError:
    return UsageError(f"cannot write {path}: {error.strerror or error}")
