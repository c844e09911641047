"""One judge's accuracy on pairs, and how its verdicts depend on their order."""

from typing import Any

import numpy as np

from evaluator.core.diagnostics import Diagnostics
from evaluator.core.names import counted
from evaluator.core.results import Estimate, Result, estimate
from evaluator.core.scores import MAX_NO_REPLY_SHARE, NO_REPLY, Cause, Scores, unscored_by_cause
from evaluator.pairs.benchmark import METRICS, PairBenchmark
from evaluator.stats import aggregation, resampling
from evaluator.stats.arrays import Bools, ratio, rounded

FEW_PAIRS = 100


def without_reply(scores: Scores) -> Bools:
    """The calls that gave nothing to read. A response's own score is a reply, even if the other's is missing."""
    missing: Bools = np.isin(scores.causes, NO_REPLY) & np.isnan(scores.values[:, 2:])
    return missing


def why_partial(scores: Scores) -> str | None:
    complete = (scores.causes != Cause.ABSENT).all(axis=1)
    if not complete.all():
        judged = f"it judges {complete.sum()} of the {len(complete)} pairs in both orders"
        return f"Partial: {judged}. A rank needs them all."
    missing = without_reply(scores)
    if missing.mean() <= MAX_NO_REPLY_SHARE:
        return None
    causes = ", ".join(f"{count:,} {cause}" for cause, count in unscored_by_cause(scores.causes[missing]).items())
    return (
        f"Partial: {missing.sum():,} of its {missing.size:,} calls gave no reply to read ({causes}), "
        f"and a rank allows {MAX_NO_REPLY_SHARE:.0%}. Mend the settings, and resume the run."
    )


def warn_if_reversed(benchmark: PairBenchmark, scores: Scores) -> str | None:
    """For scores of single responses that favour the wrong one by three standard errors."""
    marks = np.sign(scores.values[:, 2] - scores.values[:, 3]) * benchmark.right_side
    if np.nansum(marks) < -3 * np.sqrt(np.nansum(marks**2)):
        return "It mostly prefers the wrong response. If lower scores are better, say so with --lower-is-better."
    return None


def measure(benchmark: PairBenchmark, scores: Scores, signature: str) -> Result:
    verdicts, asked = scores.values[:, :2], scores.causes != Cause.ABSENT
    usable, seen = ~np.isnan(verdicts), asked.any(axis=1)
    marks = np.nan_to_num(verdicts) * [1, -1] * benchmark.right_side[:, None]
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
        [aggregation.each_once(verdicts), resampling.resample_counts(len(verdicts), resampling.ITEMS)]
    ).astype(float)
    drawn = {name: ratio(weights @ part, weights @ whole) for name, (part, whole) in shares.items()}
    figures: dict[str, Estimate | None] = {
        name: estimate(drawn[name][0], drawn[name][1:]) for name in benchmark.figures
    }

    outcomes = {
        "right in both orders": strictly_right,
        "right once, and a tie or unusable": right & ~strictly_right,
        "right once, wrong once": (marks[:, 0] * marks[:, 1]) < 0,
        "never decided": seen & ~marks.any(axis=1),
        "wrong": marks.sum(axis=1) < 0,
    }
    diagnostics = Diagnostics(
        outcomes={name: int(found.sum()) for name, found in outcomes.items()}, unscored=unscored_by_cause(scores.causes)
    )
    notes = list(filter(None, [warn_if_reversed(benchmark, scores)]))
    if seen.sum() < FEW_PAIRS:
        notes.append(f"With {counted(int(seen.sum()), 'pair')}, only large differences between judges can show.")
    return Result(
        judge=scores.judge,
        signature=signature,
        reason=why_partial(scores),
        notes=tuple(notes),
        coverage=float((asked & ~without_reply(scores)).mean()),
        figures=figures,
        profile={"right": rounded(np.where(seen, right, np.nan))},
        resamples={
            name: drawn[name][1:].astype(np.float32) for name in METRICS if resampling.interval(drawn[name][1:])
        },
        diagnostics_json=diagnostics.to_json(),
    )
