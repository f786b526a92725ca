"""Tells a judge program that was called wrongly from one that has rejected the solver.

Both exit with a status other than 0, so only their last words differ. A plain failed assertion is
no sign of misuse, since many small judges reject with one.
"""

from __future__ import annotations

import re

from .base import Contradiction

_CANNOT_RUN = (126, 127)  # a shell's statuses for a command that it cannot start
_SIGNS = re.compile(
    # A message about usage comes first, where a judge cannot be quoting the solver.
    r"\A\s*(\S+: )?((?i:error): )?(?i:usage)(:| of \S+:$)"
    r"|\A\S+: can't open file "
    r"|: (unbound variable|parameter not set|parameter null or not set)$"
    r"|^(ImportError|ModuleNotFoundError|SyntaxError|FileNotFoundError|IsADirectoryError): "
    r"|^Exception in thread \"main\" java\.(io\.FileNotFound|nio\.file\.NoSuchFile)Exception"
    r"|^Error: Could not find or load main class "
    # The line at which a Python traceback ends, and perhaps the marks under it.
    r"|^    .*\bargv\b.*\n( +[~^]+\n)?(Index|Value|Assertion)Error\b",
    re.MULTILINE,
)


def check_usage(status: int, stderr: str) -> None:
    """Raise Contradiction if the judge has died of its arguments, or could not start at all."""
    if status and (status in _CANNOT_RUN or _SIGNS.search(stderr)):
        raise Contradiction("could not run as it was called")
