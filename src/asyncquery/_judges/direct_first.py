"""The fast route for long dialogues of which only the verdict is wanted, as in `verify`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from .._conventions import convention_named
from .._core.case import Case
from .._core.errors import Fault
from .._engine.process_party import ProgramEntrant
from .._engine.stage import Judge, Stage
from .direct_wiring import UNDECIDED
from .program_judge import ProgramJudge

LONG = 2000  # queries


@dataclass(frozen=True)
class DirectFirst:
    """A judge program that is joined directly to solvers which have passed a long dialogue.

    A test that does not pass in that way is judged again through the relay, as are all later ones.
    """

    judge: ProgramJudge

    async def run(self, case: Case, stage: Stage) -> None:
        memo, key, trial = stage.host.built, (stage.entrant.name, "is joined directly"), None
        if memo.get(key):
            direct = Stage(stage.limits, stage.host, often=stage.often)
            direct.is_admitted = True  # in our place, for which it would wait in vain
            judge = replace(self.judge, is_direct=True)
            trial = await direct.interact(judge, stage.entrant.afresh(), case)
            if trial.accepted:
                return stage.interaction.adopt(direct.interaction)
            memo[key] = False
        await self.judge.run(case, stage)
        if trial is not None and trial.verdict is not UNDECIDED:
            # A solver that fails only at times gets no second chance.
            raise Fault(trial.verdict, trial.message, trial.detail)
        if stage.interaction.queries >= LONG and _can_be_joined(stage):
            memo.setdefault(key, True)

    def files(self) -> list[Path]:
        return self.judge.files()

    def secrets(self) -> list[Path]:
        return self.judge.secrets()

    def identity(self) -> object:
        return self.judge.identity()


def _can_be_joined(stage: Stage) -> bool:
    entrant = stage.entrant  # a sandbox would hide from us how much it has written
    is_plain_program = isinstance(entrant, ProgramEntrant) and not entrant.program.sandbox
    return is_plain_program and stage.host.system.can_join


def direct_first(judge: Judge) -> Judge:
    """Put a judge on this route, if it is a program that talks on its stdin and stdout."""
    if isinstance(judge, ProgramJudge) and convention_named(judge.convention).wiring == "stdio":
        return DirectFirst(judge)
    return judge
