"""What `select` found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluator.analysis.breakdown import Breakdown
from evaluator.core.options import with_words
from evaluator.core.results import ERROR_RATES, Estimate, Result
from evaluator.core.scores import Usage
from evaluator.selection.choice import Verdict

JUDGE_FILE, MISTAKES_FILE, REPORT_FILE = "judge.yaml", "mistakes.csv", "report.html"


@dataclass(frozen=True)
class Candidate:
    """One model with one template.

    Attributes:
        template: Its file's name, or None for our own prompt.
        figure: On the choosing part, where the best ones look better than they are. None if it failed.
        held_out: Only the winner and the cheapest have one.
        cost_per_thousand: Dollars for a thousand responses, or None if the price is unknown.
        unscored: The labels of the choosing part for which it gave no score. They count as wrong.
        clearly_behind: Whether the choosing part shows it to be worse than the winner.
        error: Why it failed.
    """

    name: str
    model: str
    template: str | None
    figure: Estimate | None = None
    held_out: Estimate | None = None
    cost_per_thousand: float | None = None
    unscored: int = 0
    clearly_behind: bool = False
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        figures = {"figure": _plain(self.figure), "held_out": _plain(self.held_out)}
        return vars(self) | figures | {"error": self.error and with_words(self.error)}


@dataclass(frozen=True)
class Selection:
    """The judge that `select` chose.

    Attributes:
        metric: The figure by which it was chosen and measured.
        winner: The name of the best candidate on the choosing part.
        held_out: The winner's figure on the held-out part. Quote this one.
        verdict: "good", "not_good_enough" or "too_few_labels", by where that figure's interval lies against `bar`.
        cheapest: The name of the cheapest candidate that is not clearly worse, or None if no price is known.
        candidates: The best first, and those that failed last.
        labels: The number of labels in the `choosing` and the `held_out` part.
        judges_tried: How many judges have been measured on these held-out labels, in this run and earlier ones.
        rater_agreement: Krippendorff's alpha among people, if responses have several raters.
        mistakes: The number of rows in mistakes.csv.
        breakdown: With `by`, the winner's figures for each value of that column, on the choosing part.
        usage: The `calls`, `tokens` and `cost` of all the runs in `out`.
    """

    benchmark: str
    out: Path
    metric: str
    winner: str
    held_out: Estimate
    verdict: Verdict
    bar: float
    cheapest: str | None
    candidates: Sequence[Candidate]
    labels: dict[str, int]
    judges_tried: int
    rater_agreement: float | None
    mistakes: int
    breakdown: Breakdown | None
    new_calls: int
    usage: Usage
    measured: Result = field(repr=False)  # the winner on the held-out part

    @property
    def judge_file(self) -> Path:
        """For `Judge.load`."""
        return self.out / JUDGE_FILE

    def to_dict(self) -> dict[str, Any]:
        """What `judgeboard select --json` prints."""
        plain = ("verdict", "bar", "cheapest", "labels", "judges_tried", "rater_agreement", "mistakes", "new_calls")
        return {
            "metric": self.metric,
            "winner": self.winner,
            "held_out": _plain(self.held_out),
            "candidates": [each.to_dict() for each in self.candidates],
            **{name: getattr(self, name) for name in plain},
            **{rate.rpartition(".")[2]: _plain(self.measured.figures.get(rate)) for rate in ERROR_RATES},
            "by": self.breakdown and self.breakdown.model_dump(),
            "cost": self.usage.cost,
        }


def _plain(figure: Estimate | None) -> dict[str, float | None] | None:
    return figure.model_dump() if figure else None
