"""Turns a Program into a command that is ready to run."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path

from .._core.errors import Fault, UsageError, Verdict, suggest
from .._core.textfiles import read_bytes
from .cache import cached, fingerprint
from .coroutines import is_coroutine_solver
from .host import Host
from .languages import SETTINGS, Language, expand, language_of, load_languages
from .launching import Built, command, run_tool
from .program import Program, argv_of, recipe_of
from .sources import CODE, anchored, compiler_name, main_class, main_file, with_dependencies
from .warming import NATIVE_SOURCE, object_to_link, python_zygote

BUILD_SECONDS = 120
_MAX_COMPILER_TEXT = 16_000
_NOT_STATICALLY = "static link|-static|cannot find -l|undefined reference|multiple def|zygote"
_FOLDERS = re.compile(r"""((?:^|[\s=,@'"])(?:-[A-Za-z]+?)??)(?:[A-Z]:)?[/\\](?:[^/\\]*[/\\])*""")
_CHECK_PYTHON = (
    "import sys; sys.tracebacklimit = 0; "
    "compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"
)


class NotAProgram(UsageError):
    """Among many solvers, this is the one file's fault and not the caller's."""


async def build(program: Program, host: Host) -> Built:
    """Raises Fault(CE) for a compile error, and UsageError for what the caller must mend."""
    if program not in host.built:
        try:
            host.built[program] = await _build(program, host)
        except Fault as fault:
            if fault.verdict is not Verdict.CE:  # a watchdog's, which says nothing of the program
                raise
            host.built[program] = fault
    built = host.built[program]
    if isinstance(built, Fault):
        raise Fault(built.verdict, built.message, built.detail)
    return built


def files_of(program: Program) -> list[Path]:
    """The user's files that make up the program."""
    if not isinstance(program.source, Path):
        return [Path(word).absolute() for word in argv_of(program) if os.path.isfile(word)]
    if program.source.is_dir():
        return files_in(program.source)
    return with_dependencies([program.source], program.flags)


def build_identity(program: Program) -> list[object]:
    """List what can change how the program behaves, besides the contents of its files."""
    facts: list[object] = [program.language, program.sandbox, repr(recipe_of(program))]
    words, tools = [*program.flags, *argv_of(program)], list(argv_of(program)[:1])
    with suppress(UsageError, OSError):
        if isinstance(program.source, Path) and (language := _identify(program, program.source)[0]):
            words += [word for value in astuple(language) for word in str(value).split()]
            tools = expand(shlex.split(language.build)[:1], {"python": sys.executable})
            tools += shlex.split(language.run)[:1]
    words = [_FOLDERS.sub(r"\1", word) for word in words]
    return [*facts, words, [_tool_identity(tool) for tool in tools]]


def _tool_identity(name: str) -> list[float] | None:
    found = shutil.which(name)
    return [os.path.getsize(found), os.path.getmtime(found)] if found else None


async def _build(program: Program, host: Host) -> Built:
    if program.sandbox:
        from . import sandbox

        sandbox.check_available()
    source = program.source
    if not isinstance(source, Path):
        return _ready_made(argv_of(program), program, os.getcwd())
    if not source.exists():
        raise UsageError(f"{source} does not exist")
    if recipe_of(program).scripted and any((source / name).is_file() for name in ("build", "run")):
        return await _build_scripted(source, host)
    language, sources = _identify(program, source)
    if language is None:
        return _ready_made([str(source)], program, None)
    try:
        return await _compile(program, language, sources, host)
    except Fault:
        for flag in recipe_of(program).other_flags:
            with suppress(Fault):
                other = replace(program, flags=(*program.flags, flag))
                return await _compile(other, language, sources, host)
        raise


def _ready_made(argv: Sequence[str], program: Program, folder: str | None) -> Built:
    found = shutil.which(argv[0])
    if found is None:
        why = "it is not executable" if os.path.isfile(argv[0]) else "there is no such command"
        raise UsageError(f"cannot run {argv[0]}: {why}")
    if not program.sandbox:
        built = command([os.path.abspath(found), *argv[1:]], folder)
        if program.warm_start and len(argv) == 1:
            built.executable = os.path.abspath(found)
        return built
    from .sandbox import toolchain

    files = {word: Path(word).absolute() for word in [found, *argv[1:]] if os.path.isfile(word)}
    built = command([str(files.get(word, word)) for word in [found, *argv[1:]]])
    built.readable = [*toolchain(argv[0]), *list(files.values())[1:]]
    if os.sep in argv[0] and argv[0] != sys.executable:
        built.readable.append(files[found])
    return built


def _identify(program: Program, source: Path) -> tuple[Language | None, list[Path]]:
    languages = load_languages()
    files = files_in(source)
    if program.language is not None:
        if program.language not in languages:
            hint = suggest(program.language, languages)
            raise UsageError(f"there is no language {program.language}{hint}")
        chosen = languages[program.language]
        suffixes = [*chosen.extensions, *([".py"] if "py" in chosen.name else [])]
        return chosen, [path for path in files if path.suffix in suffixes] or files[:1]
    known = [(language, path) for path in files if (language := language_of(path, languages))]
    if known:
        names = [language.name for language, _ in known]
        name = "cpp" if "cpp" in names else max(names, key=names.count)
        if name == "python" and is_coroutine_solver(source):
            return languages["coroutine"], [source]
        return languages[name], [path for language, path in known if language.name == name]
    if source.is_file() and _is_executable(source):
        return None, [source]
    endings = ", ".join(sorted({path.suffix or path.name for path in files})) or "an empty folder"
    raise NotAProgram(
        f"cannot run {source.name}: it is not executable, and no language is set up for "
        f"{endings}; add one in {SETTINGS}"
    )


def _is_executable(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(512)
    return os.access(path, os.X_OK) and (
        start.startswith(b"#!") or b"\0" in start or os.name == "nt"
    )


async def _compile(program: Program, language: Language, sources: list[Path], host: Host) -> Built:
    main = main_file(sources, recipe_of(program).entry)
    flags = anchored([*shlex.split(language.flags), *program.flags], Path.cwd())
    needed = with_dependencies([main, *(path for path in sources if path != main)], flags)
    values: dict[str, str | Sequence[str]] = {
        "main": str(main),
        "folder": str(main.parent),
        "class": recipe_of(program).entry or main_class(main),
        "function": recipe_of(program).entry or "solve",
        "flags": flags,
        "python": sys.executable,
        "check_python": _CHECK_PYTHON,
    }
    building, running = shlex.split(language.build), shlex.split(language.run)
    tools = [_tool(words[0], values, language) for words in (building, running) if words]
    readable = None
    if program.sandbox:
        from .sandbox import our_folders, toolchain

        readable = [folder for tool in tools if tool for folder in toolchain(tool)]
        readable += [path for path in needed if path in sources or path.suffix in CODE]
        readable += our_folders() if language.name == "coroutine" else []

    async def make(out: Path) -> None:
        staged = []
        for path in sources:
            if compiler_name(path) != path.name:
                path = Path(shutil.copyfile(path, out / compiler_name(path)))
            staged.append(str(path))
        argv = expand(building, {**values, "out": str(out), "sources": staged})
        if readable is not None:
            from .sandbox import confine

            argv = confine(argv, readable, out)
        # Loading libstdc++ costs more than a whole small case, but sanitizers need the loader.
        is_sanitized = any(word.startswith("-fsanitize") for word in argv)
        if "{static}" in argv and host.system.has_recent_glibc and not is_sanitized:
            try:
                linked = [] if program.sandbox else await object_to_link(host)
                place = argv.index("{static}")
                static = [*argv[:place], "-static", *linked, *argv[place + 1 :]]
                return await _run_build(command(static, os.getcwd()), host, program)
            except Fault as fault:
                if not re.search(_NOT_STATICALLY, fault.detail):
                    raise
        plain = [word for word in argv if word != "{static}"]
        return await _run_build(command(plain, os.getcwd()), host, program)

    if building:
        identity = tools[0] and (os.path.realpath(tools[0]), _tool_identity(tools[0]))
        names = [os.path.relpath(path, main.parent) for path in needed]
        key = fingerprint(
            [building, flags, identity, names, program.sandbox], [*needed, NATIVE_SOURCE]
        )
        values["out"] = str(out := await cached(key, make))
        readable = None if readable is None else [*readable, out]

    def with_sizes(sizes: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        argv = expand(running, {**values, **sizes})
        variables = expand(list(map(str, language.environment.values())), sizes)
        return [tools[-1] or argv[0], *argv[1:]], dict(zip(language.environment, variables))

    built = Built(with_sizes, overhead=language.overhead, readable=readable)
    if recipe_of(program).brings_data and isinstance(program.source, Path):
        data = [x for x in files_in(program.source) if x not in needed and x.suffix not in CODE]
        built.data = {path.relative_to(program.source): path for path in data}
    if program.warm_start and not program.sandbox:
        if running == ["{python}", "{flags}", "{main}"] and not flags:
            built.zygote = python_zygote
        elif len(running) == 1 and not language.environment:
            built.executable = tools[-1] or expand(running, values)[0]
    if language.name == "python" and re.search(rb"(?m)^from asyncquery import", read_bytes(main)):
        built.warning = f"{main.name} has no `async def solve`, so it ran as a script"
    return built


def _tool(word: str, values: dict[str, str | Sequence[str]], language: Language) -> str:
    """The path of the command that a template starts with; empty if the build will make it."""
    if "{out}" in word:
        return ""
    (name,) = expand([word], values)
    found = shutil.which(name)
    if found is None:
        raise UsageError(f"{language.name} needs {name}: install {language.install or 'it'}")
    return os.path.abspath(found)


async def _build_scripted(source: Path, host: Host) -> Built:
    files = files_in(source)

    async def make(out: Path) -> None:
        for path in files:
            target = out / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
            target.chmod(0o755)  # a zip file loses the executable bit
        if (out / "build").is_file():
            await _run_build(command(_script(out / "build"), str(out)), host, source.name)
        if not any((out / name).is_file() for name in ("run", "runjury")):
            raise Fault(Verdict.CE, f"the build script of {source.name} made no file named run")

    out = await cached(fingerprint([str(path.relative_to(source)) for path in files], files), make)
    # DOMjudge's `run` joins the pipes itself, and its build leaves the validator as `runjury`.
    return command(_script(out / ("runjury" if (out / "runjury").is_file() else "run")), str(out))


def _script(path: Path) -> list[str]:
    return [str(path)] if _is_executable(path) else ["sh", str(path)]


async def _run_build(built: Built, host: Host, name: object) -> None:
    tool, output = await run_tool(built, host, BUILD_SECONDS)
    if (fault := tool.fault("its compiler")) is not None:
        text = (output.decode("utf-8", "replace") + tool.error_text()).strip()
        if "No space left on device" in text:
            raise UsageError(f"cannot build {name}: the disk is full")
        if "Resource temporarily unavailable" in text or "Too many open files" in text:
            raise UsageError(f"cannot build {name}: out of processes or file descriptors")
        why = f": {fault.message}" if tool.broke_a_limit() else ""
        raise Fault(Verdict.CE, f"{name} does not compile{why}", text[:_MAX_COMPILER_TEXT])


def files_in(folder: Path) -> list[Path]:
    """List the visible files in a folder, at any depth. A file is its own list."""
    if not folder.is_dir():
        return [folder]

    def is_wanted(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        return path.is_file() and not any(p.startswith(".") or p == "__pycache__" for p in parts)

    return sorted(filter(is_wanted, folder.rglob("*")))
