"""The `data` folder of an ICPC package: its tests, their arguments, and how groups are scored."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._conventions.base import Scoring
from .._core.errors import UsageError
from .._core.textfiles import read_text
from .._engine.program_judge import Test
from .._engine.stage import Start
from .._tasks.scoring import Group
from .programs import filled_in, visible
from .settings import Settings, parse_settings

_GROUP_FILES = ("test_group.yaml", "testdata.yaml")  # a draft package may use either
_VALIDATOR_KEYS = ("output_validator_args", "output_validator_flags")
_LEGACY_KEYS = ("on_reject", "grading", "grader_flags", "accept_score", "reject_score")
_VERDICT_RULES = ("worst_error", "first_error", "always_accept")
_AGGREGATIONS = ("sum", "avg", "min", "max")
_MAX_DEPTH = 20
_UNSCORED = Scoring(counts=False)


@dataclass
class TestData:
    root: Path
    problem: Settings
    is_legacy: bool
    is_scored: bool
    judge_scores: bool  # legacy only: the validator gives each test's score
    constants: Mapping[str, str]
    tests: list[Test] = field(default_factory=list)
    best_score: float | None = None

    def read(self) -> Group:
        folder = self.root / "data"
        chain = [self._group_settings(folder)]
        top = self._group("", chain)
        for name in ("sample", "secret"):
            if (folder / name).is_dir():
                self._read_folder(folder / name, top, chain)
        if self.is_legacy:
            low, high = chain[0].span("range") or (-math.inf, math.inf)
            objective = self.problem.section("grading").text("objective", "max")
            self.best_score = low if objective == "min" else high
        elif self.is_scored:
            self._share_out_scores(top)
        return top

    def _read_folder(self, folder: Path, parent: Group, chain: list[Settings]) -> None:
        name = folder.relative_to(self.root / "data").as_posix()
        if len(chain) > _MAX_DEPTH:
            raise UsageError(f"data/{name} is nested too deep: does a link lead back to it?")
        chain = [self._group_settings(folder), *chain]
        group = parent
        # Since the draft, a folder with no settings file only tidies its parent's tests.
        if self.is_legacy or "/" not in name or any((folder / x).exists() for x in _GROUP_FILES):
            group = self._group(name, chain)
        for entry in sorted(visible(folder), key=lambda each: each.name.removesuffix(".in")):
            if entry.is_dir() and entry.suffix != ".files":
                self._read_folder(entry, group, chain)
            elif entry.suffix == ".in":
                group.members.append(len(self.tests))
                self.tests.append(self._test(entry, f"{name}/{entry.stem}", chain))
        if group is not parent and group.members:
            parent.members.append(group)

    def _group_settings(self, folder: Path) -> Settings:
        paths = [folder / name for name in _GROUP_FILES]
        return self._settings(next(filter(Path.is_file, paths), paths[0]))

    def _settings(self, path: Path) -> Settings:
        text = read_text(path) if path.is_file() else ""
        text = filled_in(text.encode(), self.constants).decode()
        return parse_settings(text, path.relative_to(self.root).as_posix())

    def _test(self, path: Path, name: str, chain: list[Settings]) -> Test:
        if not path.is_file():
            raise UsageError(f"data/{name}.in is a link to nothing")
        if not self.is_legacy:
            chain = [self._settings(path.with_suffix(".yaml")), *chain]
        own = _nearest(chain, *_VALIDATOR_KEYS)
        arguments = self.problem.words("validator_flags")
        arguments += [word for key in _VALIDATOR_KEYS for word in own.words(key)]
        scoring = _UNSCORED
        if self.is_legacy and self.is_scored:
            full = _nearest(chain, "accept_score").number("accept_score")
            scoring = Scoring(1 if full is None else full, is_open=False)
            scoring = Scoring() if self.judge_scores else scoring
        answer, files = path.with_suffix(".ans"), path.with_suffix(".files")
        return Test(
            name,
            path,
            answer if answer.is_file() else None,
            tuple(arguments),
            Start(tuple(_nearest(chain, "args").words("args")), files if files.is_dir() else None),
            scoring,
        )

    def _group(self, name: str, chain: list[Settings]) -> Group:
        uses_graders = any(key in settings for settings in chain for key in _LEGACY_KEYS)
        if uses_graders and self.is_scored and not self.is_legacy:
            key = next(key for settings in chain for key in _LEGACY_KEYS if key in settings)
            if key != "on_reject":
                _nearest(chain, key).refuse(key, "is supported only in the legacy format")
        return _legacy_group(name, chain) if self.is_legacy else self._current_group(name, chain[0])

    def _current_group(self, name: str, settings: Settings) -> Group:
        if not self.is_scored or not name.startswith("secret"):
            return Group(name, counts=name != "sample" or not self.is_scored)
        keys = "max_score", "score_aggregation"
        if "scoring" in settings:  # as the draft first had it
            settings, keys = settings.section("scoring"), ("score", "aggregation")
        most = None if settings.text(keys[0]) == "unbounded" else settings.number(keys[0])
        if name == "secret" and keys[0] not in settings:
            most = 100
        default = "sum" if name == "secret" else "pass-fail"
        aggregation = settings.choice(keys[1], ("pass-fail", "sum", "min"), default)
        if aggregation == "pass-fail" and most is None:
            settings.refuse(keys[0], "is needed, as the group is passed or failed as a whole")
        return Group(name, [], aggregation, most, requires=settings.words("require_pass"))

    def _share_out_scores(self, top: Group) -> None:
        groups = {group.name: group for group in top.groups()}
        for group in groups.values():
            for name in group.requires:
                if name not in groups and not (self.root / "data" / name).is_dir():
                    raise UsageError(f"data/{group.name}: require_pass names no group: {name}")
            own = [member for member in group.members if isinstance(member, int)]
            most = group.most
            if most is not None and own and group.aggregation == "sum":
                most /= len(own)
            scoring = Scoring(most, most)
            if group.aggregation == "pass-fail":
                scoring = Scoring(is_open=False)
            for number in own if group.name.startswith("secret") else ():
                self.tests[number] = replace(self.tests[number], scoring=scoring)
        self.best_score = groups["secret"].most if "secret" in groups else None


def _legacy_group(name: str, chain: list[Settings]) -> Group:
    grading = _nearest(chain, "grading")
    if grading.choice("grading", ("default", "custom"), "default") == "custom":
        grading.refuse("grading", "is custom, and graders/ are not supported")
    owner = _nearest(chain, "grader_flags")
    flags = owner.words("grader_flags")
    for flag in flags:
        known = (*_VERDICT_RULES, *_AGGREGATIONS, "ignore_sample", "accept_if_any_accepted")
        Settings({"grader_flags": flag}, owner.source).choice("grader_flags", known, "")
    on_reject = _nearest(chain, "on_reject").choice("on_reject", ("break", "continue"), "break")
    return Group(
        name,
        aggregation=["sum", *(flag for flag in flags if flag in _AGGREGATIONS)][-1],
        breaks=on_reject == "break",
        verdict_rule=["worst_error", *(flag for flag in flags if flag in _VERDICT_RULES)][-1],
        accepts_if_any="accept_if_any_accepted" in flags,
        takes_last=not name and "ignore_sample" in flags,
        reject_score=_nearest(chain, "reject_score").number("reject_score") or 0,
    )


def _nearest(chain: list[Settings], *keys: str) -> Settings:
    """Settings are inherited key by key."""
    return next((each for each in chain if any(key in each for key in keys)), chain[0])
