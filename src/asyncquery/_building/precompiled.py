"""Precompiles <bits/stdc++.h>, which is most of the time that a contest's C++ takes to build.

The header is then forced in ahead of the source. That changes nothing only if every source opens
by including it anyway, under flags that we understand. Any other build goes the plain way.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .._process.host import Host
from .._process.launching import command
from .._rules.errors import Fault, Verdict
from .._rules.limits import MIB
from .._rules.textfiles import read_bytes
from .cache import Lease, cache_limit, cached, fingerprint, is_being_made, stored
from .inquiries import Gcc, Reads, prerequisites
from .receipts import Receipts
from .sources import header_folders
from .tools import run_compiler, tool_identity

_HEADER_TROUBLE = re.compile(r"precompiled header|\bPCH\b|\.gch\b|internal compiler error")
_HEADER = "stdc++.h"
_SMALLEST_CACHE = 512 * MIB  # one header takes from 120 to 200 MiB
_BUILDS_THAT_REPAY_IT = 3
# A backslash or a trigraph could carry a comment on to the next line, so neither is passed over.
_OPENING = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|//(?:(?!\?\?/)[^\\\r\n])*+|/\*(?:(?!\*/|\*\\|\?\?/)[\s\S])*+\*/)*+"
    rb'#[ \t]*include[ \t]*(?:<bits/stdc\+\+\.h>|"bits/stdc\+\+\.h")'
)
_GCC = re.compile(r"(.*-)?g\+\+(-[\w.]+)?(\.exe)?", re.IGNORECASE)
_NOT_FOR_THE_HEADER = re.compile(r"-[IlLo].+|-Wl,.*|-static\S*|\{static\}|\{sources\}")
_FOR_THE_HEADER = re.compile(
    r"-(O\w*|std=.*|[DU].+|W(?![ap],).*|w|pedantic.*|g.*|m.*|pthread"
    r"|f(?!plugin|profile|dump|module|pch|preprocessed|input-charset|syntax-only).*)"
)


class Header(NamedTuple):
    """A precompiled header."""

    path: Path
    parts: Sequence[str]  # the files that it was made of


def header_key(argv: Sequence[str], sources: Sequence[Path]) -> str | None:
    """Return the cache's key of the header that would suit a build, if any would.

    `argv` is the compiler's command, with `{sources}` still in it.
    """
    flags = _header_flags(argv)
    if flags is None or not _all_open_with_it(sources):
        return None
    return fingerprint([_HEADER, argv[0], tool_identity(argv[0]), Gcc().settings(), flags], [])


def is_repaid_by(builds: int) -> bool:
    """Say whether a header is worth making for so many builds."""
    return builds > _BUILDS_THAT_REPAY_IT and cache_limit() >= _SMALLEST_CACHE


async def precompiled_header(
    argv: Sequence[str], sources: Sequence[Path], host: Host, lease: Lease, is_awaited: bool
) -> Header | None:
    """Return a header to force into this build with -include, or None if it should have none.

    One that `is_awaited` is made now, or is waited for if another build is making it.
    """
    key = await host.off_loop(lambda: header_key(argv, sources))
    if key is None:
        return None

    receipts = Receipts(argv[0], [])

    async def make(out: Path) -> None:
        header = out / _HEADER
        header.write_text("#include <bits/stdc++.h>\n")
        words = [argv[0], *(_header_flags(argv) or []), "-x", "c++-header", str(header)]
        words += ["-o", f"{header}.gch", "-MD", "-MF", "-"]
        rule = bytearray()
        try:
            printed = await run_compiler(command(words), host, _HEADER, rule)
        except Fault as fault:
            if fault.verdict is not Verdict.CE:
                raise
            printed = fault.message
        if printed:  # even a warning, which a plain build would have shown
            Path(f"{header}.gch").unlink(missing_ok=True)
        reads = Reads(prerequisites(os.fsdecode(bytes(rule))))
        await host.off_loop(lambda: receipts.write(out, reads, 0))

    found = await host.off_loop(lambda: receipts.find(key, lease))
    if found.folder is None:
        is_due = partial(_is_worth_making, found.key, sources[0], lease)
        if not (is_awaited or await host.off_loop(is_due)):
            return None
        await cached(found.key, make, host, lease)
        found = await host.off_loop(lambda: receipts.find(key, lease))
    if found.folder is None:
        return None
    header = Header(found.folder / _HEADER, found.reads.files)
    return header if await host.off_loop(lambda: _is_usable(header, header_folders(argv))) else None


def header_may_be_at_fault(compiler_text: str) -> bool:
    """Say whether a failed build should be tried again without the header.

    A compiler that cannot load it may say so, or may just crash and report no error in the source.
    """
    return bool(_HEADER_TROUBLE.search(compiler_text)) or "error" not in compiler_text


def _header_flags(argv: Sequence[str]) -> list[str] | None:
    """Pick the flags that bear on the header. Return None if any flag is unknown."""
    flags, words = [], iter(argv[1:])
    for word in words:
        if word in ("-D", "-U", "-I", "-L", "-l", "-o"):
            word += next(words, "")
        if word == "-I-" or not (
            _NOT_FOR_THE_HEADER.fullmatch(word) or _FOR_THE_HEADER.fullmatch(word)
        ):
            return None
        if not _NOT_FOR_THE_HEADER.fullmatch(word):
            flags.append(word)
    return flags if _GCC.fullmatch(Path(argv[0]).name) and "{sources}" in argv else None


def _all_open_with_it(sources: Sequence[Path]) -> bool:
    if header_folders([]):  # the header is made without the user's folders, and CPATH adds some
        return False
    return all(_OPENING.match(read_bytes(x)) and not x.with_name("bits").exists() for x in sources)


def _is_worth_making(key: str, source: Path, lease: Lease) -> bool:
    """Note a build that lacks the header, and say whether many more are likely to follow.

    They are once a file is built for the second time, or once several files have gone without.
    A first run, of a judge and a solution, must not wait for a header that it would not repay.
    """
    if cache_limit() < _SMALLEST_CACHE:
        return False
    notes = stored(fingerprint(["wanted", key], []), lambda folder: None, lease)
    earlier, name = os.listdir(notes), fingerprint([source], [])
    if name in earlier or is_repaid_by(len(earlier) + 1):
        return not is_being_made(key)
    (notes / name).touch()
    return False


def _is_usable(header: Header, searched: Sequence[Path]) -> bool:
    """Say whether the header was made, and no folder of the user's hides a part of it."""
    if not os.path.isfile(f"{header.path}.gch"):
        return False
    standard = {name for part in header.parts for name in re.split(r"[/\\]", part)}
    standard -= {"usr", "lib", "include"}
    for place in searched:
        with suppress(OSError):
            if not standard.isdisjoint(os.listdir(place)):
                return False
    return True
