"""Checks a generated response against a known answer. Nothing that a model wrote is ever executed."""

import math
import re
from fractions import Fraction

from evaluator.judges.replies import after_reasoning
from evaluator.names import fold

CHECKS = ("auto", "choice", "numeric", "exact")
_STATED = re.compile(r"\banswer(?: is:?| ?:)\s*([^\n]+)|\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}", re.I)
_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d{0,30}\.?\d{1,30})(?:\.\d{1,30})?(?:[eE][+-]?\d{1,2})?(?:/\d{1,30})?")
_CHOICE = re.compile(r"(?:option |choice )?\(?([a-j])(?:[).:].*)?", re.I)


def check_for(known: str) -> str:
    if re.fullmatch(r"\(?[A-J]\)?", known.strip()):
        return "choice"
    return "numeric" if _NUMBER.fullmatch(known.strip()) else "exact"


def is_correct(response: str, known: str, check: str) -> bool | None:
    """None when the response states no answer of the right kind: it is then neither right nor wrong."""
    text = re.sub(r"[*`$]", "", after_reasoning(response) or "").strip()
    stated = [found[1] or found[2] for found in _STATED.finditer(text)] or (
        [text] if "\n" not in text and len(text) < 40 else []
    )
    if not stated or not stated[-1]:
        return None
    given = re.sub(r"\\d?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", stated[-1])
    given = re.sub(r"\\(?:boxed|text)\{([^{}]*)\}", r"\1", given).replace("−", "-").strip(" .\"'")
    check = check_for(known) if check == "auto" else check
    if check == "choice":
        letter = _CHOICE.fullmatch(given)
        return None if letter is None else letter[1].upper() == known.strip("() ").upper()
    if check == "numeric":
        numbers, expected = _numbers(given.rpartition("=")[2]), _numbers(known)
        return math.isclose(numbers[0], expected[0], rel_tol=1e-6) if len(numbers) == 1 and expected else None
    return fold(given) == fold(known).strip(" .\"'")


def _numbers(text: str) -> list[float]:
    try:
        return [float(Fraction(found.replace(",", ""))) for found in _NUMBER.findall(text)]
    except (ValueError, ZeroDivisionError):
        return []
