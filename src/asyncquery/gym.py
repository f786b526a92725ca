"""Presents any problem as a Gymnasium environment. It needs the extra `gym`."""

from __future__ import annotations

import string
from contextlib import ExitStack
from os import PathLike
from typing import Any, NoReturn

import gymnasium
from anyio.from_thread import BlockingPortal, start_blocking_portal
from gymnasium.spaces import Text
from gymnasium.vector.utils import create_shared_memory

from ._api.arguments import AnyProblem, as_task
from ._api.episodes import Episode, episode
from ._problems.loading import load_problem
from ._rules.case import Case
from ._rules.checking import wrong_argument
from ._rules.errors import UsageError

__all__ = ["Env"]

_LONGEST_ACTION, _LONGEST_OBSERVATION = 1 << 16, 1 << 26  # characters


class _Observations(Text):
    """The judge's text, which is a class of its own only so that it can refuse shared memory."""


@create_shared_memory.register(_Observations)
def _refuse_shared_memory(space: _Observations, *arguments: Any, **options: Any) -> NoReturn:
    # Gymnasium would set aside room for the longest text, and read that only once, while empty.
    raise UsageError(
        "text observations cannot go through shared memory: pass shared_memory=False to "
        'AsyncVectorEnv, or vector_kwargs={"shared_memory": False} to make_vec'
    )


class Env(gymnasium.Env[str, str]):
    """An environment whose actions are the solver's lines, and whose observations are the judge's.

    The first observation starts with the statement. The reward is 0 until the episode ends. It is
    then the score, or 1 for acceptance where the problem gives no score.

    Args:
        problem: A problem, its name, or the path of its file or package.
        size: The size of the generated cases. By default, the largest.
        family: The family of the generated cases. By default, the first.
        retries: How many rejected lines are taken back. The observation then gives the reason.
        render_mode: Only None, since the observations are all that there is to show.

    Raises:
        UsageError: The problem cannot be loaded, or `render_mode` is not None.
    """

    def __init__(
        self,
        problem: AnyProblem,
        *,
        size: int | None = None,
        family: str | None = None,
        retries: int = 0,
        render_mode: None = None,
    ) -> None:
        if render_mode is not None:
            raise wrong_argument("render_mode", "None, as there is nothing to render", render_mode)
        self.action_space = Text(_LONGEST_ACTION, min_length=0, charset=string.printable)
        self.observation_space = _Observations(
            _LONGEST_OBSERVATION, min_length=0, charset=string.printable
        )
        self._problem = load_problem(problem) if isinstance(problem, (str, PathLike)) else problem
        self._task = as_task(self._problem)
        self._size, self._family, self._retries = size, family, retries
        self._resources, self._playing = ExitStack(), ExitStack()
        self._portal: BlockingPortal | None = None
        self._game: Episode | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Start an episode, and return its first observation and an empty info.

        Args:
            seed: Seeds the choice of this case and of later ones.
            options: Its key "case", if it has one, gives the case to play, as in `episode`.

        Raises:
            UsageError: The case, or the environment's `size`, `family` or `retries`, is wrong.
        """
        super().reset(seed=seed)
        self._playing.close()
        self._portal = self._portal or self._resources.enter_context(start_blocking_portal())
        draw, tests = int(self.np_random.integers(1 << 31)), self._task.tests
        case = Case(self._size, draw, self._family)
        if self._task.has_fixed_cases:
            case = self._task.cases.of_test(tests[draw % len(tests)])
        playing = episode(self._problem, (options or {}).get("case", case), retries=self._retries)
        game = self._playing.enter_context(self._portal.wrap_async_context_manager(playing))
        self._game = game
        return _observation(f"{game.statement}\n\n{game.opening}".lstrip()), {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Send a line, and return the observation, the reward, terminated, truncated and the info.

        At the end, the info has the `verdict`, its `message` and the `queries`. For a line that was
        taken back, it has the `error`.

        Args:
            action: The solver's line.

        Raises:
            UsageError: `action` is not text, or no episode is under way.
        """
        if self._game is None or self._portal is None:
            raise UsageError("call reset before step")
        step = self._portal.call(self._game.step, action)
        if (report := step.report) is None:
            info = {} if step.error is None else {"error": step.error}
            return _observation(step.error or step.text), 0.0, False, False, info
        reward = float(report.accepted if report.score is None else report.score)
        facts = {
            "verdict": report.verdict.value,
            "message": report.message,
            "queries": report.queries,
        }
        return _observation(step.text), reward, True, False, facts

    def close(self) -> None:
        """Abandon any episode that is under way, and end the thread that runs the judge."""
        self._playing.close()
        self._resources.close()
        self._game = self._portal = None


def _observation(text: str) -> str:
    """Spell out the characters that the observation space does not have."""
    return "".join(each if each in string.printable else ascii(each)[1:-1] for each in text)
