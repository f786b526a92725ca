"""Asks each compiler what it read. What a compiler cannot say is never reused from the cache."""

from __future__ import annotations

import os
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .._rules.errors import Fault
from .._rules.textfiles import read_bytes
from .layout import Layout
from .sources import C_FAMILY

Runner = Callable[[list[str]], Awaitable[bytes]]  # runs a command as the compiler was run

_GCC = r"(.*-)?(gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(-[\d.]+|-posix|-win32)?"
_LIBRARY_FLAG = re.compile(r"--extern|-[Ll]|-cp|-classpath|-r:|-reference|-pkg|-res|-recurse|@")
_PROFILE_FLAG = re.compile(r"-f(auto-profile|profile-(instr-)?use|plugin)|-specs")


class Reads(NamedTuple):
    """What a build read, besides its command."""

    files: Sequence[str] = ()  # and any folders whose listing counts
    variables: Sequence[str] = ()
    is_complete: bool = True


class Inquiry:
    """Asks one run of a compiler what it read. This base is for one that cannot say."""

    heeds = ""  # a pattern for the names of the variables that bear on every build
    answers_on_stdout = False

    def __init__(self, words: Sequence[str] = ()) -> None:
        self._words = words  # of the build's command

    def settings(self) -> list[object]:
        """List what steers the compiler from outside its command."""
        return [x for x in sorted(os.environ.items()) if re.fullmatch(self.heeds, x[0])]

    def flags(self, out: Path) -> list[str]:
        """Return the words that make the compiler answer, to go after its others."""
        return []

    def sift(self, printed: str) -> str:
        """Take the answer out of the compiler's messages, and return the rest."""
        return printed

    async def answer(self, argv: list[str], stdout: bytes, out: Path, run: Runner) -> Reads:
        """Say what the successful command `argv` read."""
        return Reads(is_complete=False)

    def missing(self, printed: str, folders: Sequence[Path]) -> Iterator[Path]:
        """Yield each place where a file might be that a failed build says it could not find."""
        return iter(())

    def _has_flag(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.match, self._words))


class _OnlySources(Inquiry):
    """A tool whose language has no way to bring in a file, or that only checks syntax."""

    heeds = "JAVA_HOME|JAVA_OPTS|MONO_PATH"

    async def answer(self, argv: list[str], stdout: bytes, out: Path, run: Runner) -> Reads:
        return Reads(is_complete="{main}" in self._words or not self._has_flag(_LIBRARY_FLAG))


class Gcc(Inquiry):
    """GCC or Clang, which print a rule for Make for each source. The linker lists its inputs."""

    heeds = "CPATH|C(PLUS)?_INCLUDE_PATH|(LIBRARY|COMPILER|LD_RUN)_PATH|GCC_EXEC_PREFIX|SDKROOT"
    answers_on_stdout = True

    def flags(self, out: Path) -> list[str]:
        return ["-MD", "-MF", "-", "-MT", "read", "-Wl,-t"]

    async def answer(self, argv: list[str], stdout: bytes, out: Path, run: Runner) -> Reads:
        text = os.fsdecode(stdout).partition("Cross Reference Table")[0]
        sources = prerequisites(text, "read")
        linked = (re.sub(r"\([^/]*\)$", "", line) for line in text.splitlines())
        files = [*sources, *filter(os.path.isfile, dict.fromkeys(linked))]
        return Reads(files, (), bool(sources) and not self._has_flag(_PROFILE_FLAG))

    def missing(self, printed: str, folders: Sequence[Path]) -> Iterator[Path]:
        for includer, name in re.findall(r"(?m)^(.+?):\d+:\d+: fatal error: '?(.+?)[:'] ", printed):
            yield from (folder / name for folder in [Path(includer).parent, *folders])


class _Rustc(Inquiry):
    """Writes a rule for Make, which has modules, included files and variables, but no libraries."""

    heeds = "RUSTUP_(TOOLCHAIN|HOME)|RUSTC_BOOTSTRAP"

    def settings(self) -> list[object]:
        # `rustc` is often rustup, which stays the same when the compiler behind it changes.
        home = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
        files = [home / "settings.toml", *home.glob("toolchains/*/bin/rustc*")]
        here = Path.cwd()
        for name in ("rust-toolchain", "rust-toolchain.toml"):
            files += [folder / name for folder in [here, *here.parents]]
        stamps = [(str(x), os.path.getmtime(x)) for x in files if os.path.isfile(x)]
        return [*super().settings(), *sorted(stamps)]

    def flags(self, out: Path) -> list[str]:
        # A comma would end the path.
        return [] if "," in str(out) else [f"--emit=link,dep-info={out / 'read.d'}"]

    async def answer(self, argv: list[str], stdout: bytes, out: Path, run: Runner) -> Reads:
        reads = _from_dep_info(out / "read.d", [out / "read.d"])
        return reads._replace(is_complete=reads.is_complete and not self._has_flag(_LIBRARY_FLAG))

    def missing(self, printed: str, folders: Sequence[Path]) -> Iterator[Path]:
        pattern = r"""create file "(.+?)" or "(.+?)"|couldn't read `?(.+?)`?: """
        return (Path(name) for names in re.findall(pattern, printed) for name in names if name)


class Cargo(_Rustc):
    """Leaves beside the binary one rule for Make, with the sources of every local crate."""

    heeds = f"{_Rustc.heeds}|CARGO_.*|RUSTC(_.*WRAPPER)?|RUSTFLAGS"

    def reads_of(self, binary: Path, messages: bytes | bytearray) -> Reads:
        """Say what went into a binary. A build script or a macro's crate may have read anything."""
        reads = _from_dep_info(binary.with_suffix(".d"), list(binary.parent.glob("deps/*.d")))
        runs_code = re.search(rb'"(custom-build|proc-macro)"', messages)
        is_open = runs_code or self._has_flag(_LIBRARY_FLAG)
        return reads._replace(is_complete=reads.is_complete and not is_open)


class _Javac(Inquiry):
    """Logs each source and class that it loads."""

    heeds = "CLASSPATH|JAVA_HOME|JDK_JAVAC_OPTIONS|JAVA_TOOL_OPTIONS"
    _LOG = re.compile(r"(?m)^\[(?:parsing|loading|checking|wrote|total|search path) .*\]\r?$\n?")
    _LOADED = re.compile(r"\[loading (?:\w+\[)?(.+?\.(?:java|class|jar))(?:\(.*\))?\]+\s*")
    _log: Sequence[str] = ()

    def flags(self, out: Path) -> list[str]:
        return ["-verbose", "-J-Duser.language=en"]

    def sift(self, printed: str) -> str:
        self._log = self._LOG.findall(printed)
        return self._LOG.sub("", printed)

    async def answer(self, argv: list[str], stdout: bytes, out: Path, run: Runner) -> Reads:
        loaded = [found[1] for found in map(self._LOADED.fullmatch, self._log) if found]
        return Reads(list(filter(os.path.isfile, loaded)), (), bool(loaded))

    def missing(self, printed: str, folders: Sequence[Path]) -> Iterator[Path]:
        for names in re.findall(r"package ([\w.]+) does not exist|location: package (.+)", printed):
            for folder in folders:
                yield from folder.joinpath(*"".join(names).strip().split(".")).glob("*.java")


class _Go(Inquiry):
    """Answers a second command, `go list`, which takes the flags of `go build`."""

    heeds = "GO[A-Z0-9]+|CGO_.*"
    _LISTING = (
        '{{if not .Standard}}{{.Dir}}{{"\\n"}}{{with .Module}}{{.GoMod}}{{"\\n"}}{{end}}'
        + "".join(
            "{{range ." + kind + 'Files}}{{$.Dir}}/{{.}}{{"\\n"}}{{end}}'
            for kind in ("Go", "Embed", "S", "Syso")
        )
        + '{{if .CgoFiles}}cgo{{"\\n"}}{{end}}{{end}}'  # whose C headers Go does not know
    )

    def settings(self) -> list[object]:
        return [*super().settings(), os.getcwd()]  # whose module gives imports their meaning

    async def answer(self, argv: list[str], stdout: bytes, out: Path, run: Runner) -> Reads:
        if argv[1:2] != ["build"] or "-o" not in argv:
            return Reads(is_complete=False)
        words = [*argv[2 : argv.index("-o")], *argv[argv.index("-o") + 2 :]]
        try:
            listing = await run([argv[0], "list", "-deps", "-f", self._LISTING, *words])
        except Fault:
            return Reads(is_complete=False)
        names = os.fsdecode(listing).splitlines()
        return Reads(list(filter(os.path.isabs, names)), (), "cgo" not in names)


_BY_TOOL: dict[str, type[Inquiry]] = {
    _GCC: Gcc,
    "rustc": _Rustc,
    "javac": _Javac,
    "go": _Go,
    r"kotlinc|mcs|node|php|\{check_python\}": _OnlySources,
}
_WRAPPERS = re.compile(r"env|\w+=.*|s?ccache|nice|\{python\}|pypy3|-[ISc]")


def inquiry_for(layout: Layout) -> Inquiry:
    """Choose how to ask by the name of the compiler, since users may define any language."""
    words = [*layout.language.build, *layout.flags]
    if layout.crate is not None:
        return Cargo(words)
    tool = next((word for word in words if not _WRAPPERS.fullmatch(word)), "")
    name = re.sub(r"(?i)\.(exe|bat)$", "", os.path.basename(tool))
    kinds = (kind for pattern, kind in _BY_TOOL.items() if re.fullmatch(pattern, name))
    return next(kinds, Inquiry)(words)


def uses_incbin(source: Path) -> bool:
    """Tell whether a source has the assembler read a file, of which its compiler knows nothing."""
    return source.suffix.lower() in {*C_FAMILY, ".rs", ".s"} and b".incbin" in read_bytes(source)


def probed_headers(source: Path) -> list[str]:
    """List the headers that a source tests for. No compiler reports one that it did not find."""
    text = read_bytes(source) if source.suffix.lower() in C_FAMILY else b""
    names = re.findall(rb'__has_include\s*\(\s*["<]([^">\n\0]+)', text)
    return [str(source.parent / os.fsdecode(name)) for name in names]


def prerequisites(rules: str, target: str = ".+?") -> list[str]:
    """List the files on which rules for Make depend. `target` is a pattern for their targets."""
    lists = re.findall(rf"(?m)^(?!#){target}: (.*)", re.sub(r"\\\r?\n", " ", rules))
    words = re.findall(r"(?:\\ |[^ \t\r])+", " ".join(lists))
    return [re.sub(r"\\([ #:])|\$(\$)", r"\1\2", word) for word in dict.fromkeys(words)]


def _from_dep_info(rules: Path, with_variables: Sequence[Path]) -> Reads:
    if not rules.is_file():
        return Reads(is_complete=False)
    comments = b"".join(path.read_bytes() for path in with_variables)
    variables = re.findall(r"(?m)^# env-dep:([^=\r\n]+)", os.fsdecode(comments))
    return Reads(prerequisites(os.fsdecode(rules.read_bytes())), sorted(set(variables)))
