"""Reads a verdict out of a judge's reply. A reply without a clear one is unscored, never guessed at."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from evaluator.core.scores import Cause
from evaluator.reading.values import LIKERT, preference

Reading = tuple[float | None, Cause]

_THINK_END = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]", re.I)
_THINK_START = re.compile(r"<(?:think|thinking|reasoning)>|\[THINK\]", re.I)
_LABEL = re.compile(
    r"\b(?:score|rating|verdict|grade|decision|final(?: answer)?)[\"']? ?(?:\([^()\n]{1,20}\))? ?[:=]\s*|\[\[", re.I
)
_NUMBER = r"-?\d{1,9}(?:[.,]\d{1,9})?"
_LIKERT = r"very[ _-]?bad|very[ _-]?good|bad|mediocre|good"
_FIVE_WAY = r"[AB] ?(?:>>?|<<?|=) ?[AB]"


@dataclass(frozen=True)
class _Grammar:
    """`verdict` follows a label or fills a line. `in_prose` is tried, in order, only when neither occurs."""

    verdict: str
    value: Callable[[str], float | None]
    in_prose: tuple[str, ...]


def _numeric(text: str) -> float | None:
    number, *rest = re.findall(_NUMBER, text)
    value = float(number.replace(",", "."))
    return value if 0 <= value <= 100 and rest in ([], ["100"]) else None


def _likert(text: str) -> float | None:
    return LIKERT.get(re.sub(r"^very[ _-]?", "very ", text.lower()))


_SCORE = rf"{_NUMBER}(?: ?(?:/|out of|-|to) ?\d+)?"
_COMPARISON = _Grammar(rf"{_FIVE_WAY}|tie", preference, (rf"\b({_FIVE_WAY})\b",))
_GRAMMARS = {
    "numeric": _Grammar(
        _SCORE,
        _numeric,
        (rf"(?<![\w.])({_NUMBER} ?(?:/|out of) ?\d+)", rf"(?:\b(?:is|of|it|a|an|as|at|say)|:) ({_SCORE})\W*\Z"),
    ),
    "likert": _Grammar(_LIKERT, _likert, (rf"\b((?:not |n't )?(?:{_LIKERT}))\W*\Z", rf"\A\W*({_LIKERT}) ?[.:,–—-]")),
    "yes_no": _Grammar("yes|no", lambda text: int(text.lower() == "yes"), (r"\A\W*(yes|no)[.,]",)),
    "anchor": _COMPARISON,
    "solve_first": _COMPARISON,
    "vanilla": _Grammar(
        r"(?:response |output )?\(?(?-i:[AB])\)?|[ab]$",
        lambda text: 1 if text.rstrip(")")[-1] in "Aa" else -1,
        (r"\A\W*(?:response )?(?-i:([AB])) is (?:better|correct)", r"\bis (?:response )?(?-i:([AB]))\W*\Z"),
    ),
}


def after_reasoning(content: str) -> str | None:
    """The text after any reasoning; None if the reasoning never ends."""
    answer = _THINK_END.split(content)[-1]
    return None if _THINK_START.search(answer) else answer


def read_reply(realization: str, content: str, *, ran_out: bool = False) -> Reading:
    grammar = _GRAMMARS[realization]
    text = re.sub(r"[*`#]|(?<!\w)_+|_+(?!\w)", "", (after_reasoning(content) or "")[-20_000:]).strip()
    alone = rf"^[ \t\"'\[]*({grammar.verdict})[ \t\r\"'\].!%]*$"
    if ran_out:
        # A later verdict may have been cut off, and 8 may be the start of 85.
        whole = realization != "numeric" and re.fullmatch(alone, text, re.I)
        return (grammar.value(whole[1]), Cause.SCORED) if whole else (None, Cause.RAN_OUT_OF_TOKENS)
    stated: list[tuple[int, str | None]] = [(line.start(), line[1]) for line in re.finditer(alone, text, re.I | re.M)]
    after_label = re.compile(rf"[\s\"'\[]*({grammar.verdict})(?![\w<>=]|[.,]\d)", re.I)
    for label in _LABEL.finditer(text):
        given = after_label.match(text, label.end())
        stated.append((label.end(), given[1] if given else None))
    for pattern in () if stated else grammar.in_prose:
        if stated := [(found.start(), found[1]) for found in re.finditer(pattern, text, re.I)]:
            break
    last = max(stated, key=lambda found: found[0])[1] if stated else None
    value = grammar.value(last) if last else None
    return (None, Cause.UNREADABLE) if value is None else (value, Cause.SCORED)


def read_token_probabilities(top: Iterable[tuple[str, float]]) -> Reading:
    """P(yes) / (P(yes) + P(no)) from the first token's top log-probabilities, each summed over its spellings."""
    mass = {"yes": 0.0, "no": 0.0}
    for token, log_probability in top:
        if (word := token.strip(" \t\n▁Ġ_*\"'.").lower()) in mass and log_probability <= 1e-3:
            mass[word] += math.exp(log_probability)
    total = sum(mass.values())
    return (mass["yes"] / total, Cause.SCORED) if total else (None, Cause.NEITHER_YES_NOR_NO)
