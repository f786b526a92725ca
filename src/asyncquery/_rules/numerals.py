"""Reads the numbers that other programs print, and writes numbers into messages."""

from __future__ import annotations

import re
from decimal import Decimal

_LONGEST = 2000  # characters, which is more than the full expansion of any double
_LARGEST = 1e300  # so that a sum of scores stays finite

_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,5})?")
_HEX = re.compile(r"[-+]?0x[\da-f]+\.?[\da-f]*p[-+]?\d{1,5}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_number(text: str) -> float:
    """Read a number as any language prints it. A whole one comes back as an exact `int`.

    Raises ValueError, with a message that can follow the word "which".
    """
    text = text.strip().lower()
    if len(text) > _LONGEST:
        raise ValueError("is too long for a number")
    if _AMBIGUOUS.fullmatch(text):
        raise ValueError("has a comma that may mark either thousands or decimals")
    try:
        exact = Decimal(float.fromhex(text) if _HEX.fullmatch(text) else _plain_decimal(text))
    except OverflowError:
        raise ValueError("is out of range") from None
    if not abs(nearest := float(exact)) < _LARGEST or (exact and not nearest):
        raise ValueError("is out of range")
    return round(exact) if nearest.is_integer() else nearest


def _plain_decimal(text: str) -> str:
    """Undo grouping, a locale's decimal comma and Fortran's exponent. Raises ValueError."""
    text = text.replace(",", "" if _THOUSANDS.fullmatch(text) else ".").replace("d", "e")
    text = re.sub(r"(?<=\d)_(?=\d)", "", text)
    if not _DECIMAL.fullmatch(text):
        raise ValueError("is not a number")
    return text


def numeral(number: float, *others: float) -> str:
    """Write a number without the noise of rounding, unless only that tells it from the others."""
    if isinstance(number, int):
        return str(number)
    short = f"{number:.15g}"
    looks_alike = any(other != number and f"{other:.15g}" == short for other in others)
    return repr(number).removesuffix(".0") if looks_alike else short
