"""One judge's accuracy and coverage on pairs, and how its verdicts depend on the order of the responses."""

from dataclasses import replace
from typing import Any

import numpy as np

from evaluator.core.diagnostics import Diagnostics
from evaluator.core.marks import RIGHT_ONCE, RIGHT_TWICE, WRONG, Marks
from evaluator.core.names import counted
from evaluator.core.options import option
from evaluator.core.results import Estimate, Result, estimate
from evaluator.core.scores import NO_REPLY, NO_VERDICT, Cause, Scores, counted_cause, unscored_by_cause
from evaluator.pairs.data import METRICS, PairsData
from evaluator.stats import aggregation, resampling
from evaluator.stats.arrays import Bools, Floats, ratio

MAX_MISSING_SHARE = 0.05
MAX_UNREADABLE_SHARE = 0.25
FEW_PAIRS = 100


def missing_pairs(scores: Scores) -> Bools:
    """The pairs with a verdict that is absent, blank, or from a call that gave no reply to read."""
    return np.asarray(np.isin(scores.causes, (Cause.ABSENT, Cause.BLANK, *NO_REPLY)).any(axis=1))


def counted_pairs(scores: Scores) -> Bools:
    """The pairs that accuracy is a share of: all, unless too many are left out for a rank, as in a preview."""
    seen: Bools = (scores.causes != Cause.ABSENT).any(axis=1)
    return seen if (~seen).mean() > MAX_MISSING_SHARE else np.ones_like(seen)


def marks_by_order(benchmark: PairsData, scores: Scores) -> Floats:
    """For each pair and order: 1 if the verdict is right, -1 if it is wrong, and 0 for a tie or none."""
    marks: Floats = np.nan_to_num(scores.values[:, :2]) * [1, -1] * benchmark.right_side[:, None]
    marks[missing_pairs(scores)] = 0  # one right verdict does not make a missing pair right
    return marks


def with_blanks_unreadable(scores: Scores) -> Scores:
    """For an imported row, in which earlier releases stored its authors' null decisions as blanks."""
    causes = np.where(scores.causes == Cause.BLANK, Cause.UNREADABLE, scores.causes)
    return replace(scores, causes=causes.astype(np.uint8))


def why_partial(scores: Scores, *, imported: bool = False) -> str | None:
    """An imported row keeps its rank however many replies are unreadable, as it does in its paper."""
    return _too_many_missing(scores) or (None if imported else _too_many_unreadable(scores))


def _too_many_missing(scores: Scores) -> str | None:
    missing = missing_pairs(scores)
    if missing.mean() <= MAX_MISSING_SHARE:
        return None
    judged = f"it judges {(~missing).sum():,} of the {len(missing):,} pairs in both orders"
    sentences = [f"Partial: {judged}, and a rank needs {1 - MAX_MISSING_SHARE:.0%}."]
    # A response's own score is a reply, even if the other's is missing.
    causes = scores.causes[np.isnan(scores.values[:, 2:])]
    if blanks := int((causes == Cause.BLANK).sum()):
        sentences.append(f"Fill in its {counted(blanks, 'blank')}.")
    if lost := unscored_by_cause(causes[np.isin(causes, NO_REPLY)]):
        why = ", ".join(counted_cause(count, cause) for cause, count in lost.items())
        sentences.append(f"{counted(sum(lost.values()), 'call')} gave no reply to read ({why}).")
        sentences.append("Mend the settings, and resume the run.")
    return " ".join(sentences)


def _too_many_unreadable(scores: Scores) -> str | None:
    by_order = np.isin(scores.causes, (*NO_VERDICT, Cause.REFUSED)).sum(axis=0)
    pairs = len(scores.causes)
    if by_order.max() <= MAX_UNREADABLE_SHARE * pairs:
        return None
    return (
        f"Partial: no verdict could be read for {by_order.max():,} of the {pairs:,} pairs in the order "
        f"{('AB', 'BA')[by_order.argmax()]}, and a rank allows {MAX_UNREADABLE_SHARE:.0%} in either order. "
        "Ask those again, or try another realization or template."
    )


def warn_if_reversed(benchmark: PairsData, scores: Scores) -> str | None:
    """For scores of single responses that favour the wrong one by three standard errors."""
    marks = np.sign(scores.values[:, 2] - scores.values[:, 3]) * benchmark.right_side
    if np.nansum(marks) < -3 * np.sqrt(np.nansum(marks**2)):
        cure = f"If lower scores are better, say so with {option('lower_is_better')}."
        which = "response that people rejected" if benchmark.manifest.has_preferences else "wrong response"
        return f"It mostly prefers the {which}. {cure}"
    return None


def measure(benchmark: PairsData, scores: Scores, signature: str, *, imported: bool = False) -> Result:
    if imported:
        scores = with_blanks_unreadable(scores)
    verdicts, asked = scores.values[:, :2], scores.causes != Cause.ABSENT
    usable, seen, missing = ~np.isnan(verdicts), counted_pairs(scores), missing_pairs(scores)
    marks = marks_by_order(benchmark, scores)
    right, strictly_right = marks.sum(axis=1) > 0, marks.sum(axis=1) == 2

    # Every figure is a ratio of two sums over pairs.
    shares: dict[str, tuple[Any, Any]] = {
        "accuracy": (right, seen),
        "strict_accuracy": (strictly_right, seen),
    }
    for name in benchmark.category_names:
        inside = benchmark.in_category(name) & seen
        shares |= {
            f"categories.{name}": (right & inside, inside),
            f"strict_categories.{name}": (strictly_right & inside, inside),
        }
    both = usable.all(axis=1)
    shares["flip_rate"] = both & (verdicts[:, 0] != -verdicts[:, 1]), both
    shares["first_position_rate"] = (verdicts == 1).sum(axis=1), (np.abs(verdicts) == 1).sum(axis=1)
    shares["tie_rate"] = (verdicts == 0).sum(axis=1), asked.sum(axis=1)
    shares["unusable_rate"] = (asked & ~usable).sum(axis=1), asked.sum(axis=1)
    weights = np.vstack(
        [aggregation.each_once(verdicts), resampling.item_counts(len(verdicts), benchmark.groups)]
    ).astype(float)
    drawn = {name: ratio(weights @ part, weights @ whole) for name, (part, whole) in shares.items()}
    figures: dict[str, Estimate | None] = {
        name: estimate(drawn[name][0], drawn[name][1:]) for name in benchmark.figures
    }

    good, bad = ("agrees", "disagrees") if benchmark.manifest.has_preferences else ("right", "wrong")
    outcomes = {
        f"{good} in both orders": strictly_right,
        f"{good} once, and a tie or unusable": right & ~strictly_right,
        f"{good} once, {bad} once": (marks[:, 0] * marks[:, 1]) < 0,
        "never decided": ~missing & ~marks.any(axis=1),
        bad: marks.sum(axis=1) < 0,
    }
    if (seen & missing).any():
        outcomes["missing a verdict"] = seen & missing
    diagnostics = Diagnostics(
        outcomes={name: int(found.sum()) for name, found in outcomes.items()}, unscored=unscored_by_cause(scores.causes)
    )
    notes = list(filter(None, [warn_if_reversed(benchmark, scores)]))
    if lost := int((seen & missing).sum()):
        notes.append(f"A verdict is missing for {counted(lost, 'pair')}. A missing pair counts as wrong.")
    if seen.sum() < FEW_PAIRS:
        notes.append(f"With {counted(int(seen.sum()), 'pair')}, only large differences between judges can show.")
    return Result(
        judge=scores.judge,
        signature=signature,
        reason=why_partial(scores, imported=imported),
        notes=tuple(notes),
        coverage=float((~missing).mean()),
        figures=figures,
        marks=Marks.of({RIGHT_TWICE: strictly_right, RIGHT_ONCE: right, WRONG: seen}),
        resamples={
            name: drawn[name][1:].astype(np.float32) for name in METRICS if resampling.interval(drawn[name][1:])
        },
        diagnostics_json=diagnostics.to_json(),
    )
