"""A judge's agreement with people on single responses: pair accuracy, Spearman, and the pass-or-fail figures."""

import numpy as np

from evaluator.benchmarks.folder import Manifest
from evaluator.core.diagnostics import ResponseDisagreement
from evaluator.core.names import counted
from evaluator.core.results import Counts, Estimate, estimate
from evaluator.core.scores import Scores
from evaluator.ranking.data import RankingData
from evaluator.ranking.figures import AGREEMENT_METRICS, AUC, FALSE_FAIL, FALSE_PASS, KAPPA, PASS_FAIL_FIGURES
from evaluator.stats import aggregation, agreement, pass_fail, resampling
from evaluator.stats.arrays import Floats, Ints, ratio
from evaluator.stats.pass_fail import Bounds

FEW_LABELS = 30
NO_VERDICTS = "No kappa or error rates: they need a judge whose scores take two values, such as pass and fail."
STATISTICS = dict(zip(AGREEMENT_METRICS, (agreement.pair_accuracies, agreement.spearmans), strict=True))
MIN_INSTRUCTIONS = 5
FEW_INSTRUCTIONS = 30
MAX_DISAGREEMENTS = 10


def verdicts_of(scores: Scores) -> Floats | None:
    """A judge's passes and fails, if its scores take two values. The higher one is a pass."""
    levels = np.unique(scores.values[~np.isnan(scores.values)]).tolist()
    if len(levels) == 2:
        return np.where(np.isnan(scores.values), np.nan, scores.values == levels[1])
    # A judge that passes or fails everything shows only one of its two values.
    if levels == [1] and scores.judge.realization in (None, "pass_fail"):
        return scores.values
    return scores.values if levels == [0] and scores.judge.realization == "pass_fail" else None


class PassFail:
    """The four figures, their resamples, the four counts, and notes on them.

    A resample can only repeat the mistakes that were seen, which are few among a handful of fails. So each interval
    also draws on one that is worked out from the counts.
    """

    def __init__(self, scores: Scores, shares: Floats, groups: Ints | None = None) -> None:
        self.figures: dict[str, Estimate | None] = dict.fromkeys(PASS_FAIL_FIGURES)
        self.resamples: dict[str, Floats] = {}
        self.counts: Counts | None = None
        self.notes: list[str] = []
        values, labels = scores.values, pass_fail.majority(shares)
        weights = _weights(values, groups)
        judged = labels[~np.isnan(values)]
        passes, fails = int((judged == 1).sum()), int((judged == 0).sum())
        if passes and fails:
            drawn = pass_fail.aucs(values, labels, weights)
            # Its errors, if it failed as many responses as people did.
            cut = np.sort(values[~np.isnan(values + labels)])[fails - 1]
            effect = _design_effect(np.where(np.isnan(values), np.nan, values > cut), labels, groups)
            self._keep(AUC, drawn, _spanning(drawn, pass_fail.auc_bounds(drawn[0], passes / effect, fails / effect)))
        if (verdicts := verdicts_of(scores)) is None:
            self.notes.append(NO_VERDICTS)
        else:
            self._measure_verdicts(verdicts, labels, weights, groups)
        if split := int((np.isnan(labels) & ~np.isnan(shares)).sum()):
            self.notes.append(
                f"The pass-or-fail figures leave out {counted(split, 'response')} on which the raters split evenly."
            )
        if passes and fails and max(passes, fails) < FEW_LABELS:
            self.notes.append(
                f"People passed only {passes} of the responses that it scored, and failed {fails}. "
                "Label more, for surer figures."
            )
        elif (rarer := min(passes, fails)) < FEW_LABELS:
            verdict = "failed" if fails <= passes else "passed"
            self.notes.append(
                f"People {verdict} {f'only {rarer}' if rarer else 'none'} of the responses that it scored. "
                f"Label more that they would have {verdict}, for surer figures."
            )

    def _measure_verdicts(self, verdicts: Floats, labels: Floats, weights: Ints, groups: Ints | None) -> None:
        counts = pass_fail.confusions(verdicts, labels, weights)
        self.counts = Counts(**dict(zip(Counts.model_fields, map(int, counts[0]), strict=True)))
        true_passes, false_passes, true_fails, false_fails = counts.T
        drawn = pass_fail.kappas(counts)
        if not np.isnan(drawn[0]):
            effect = _design_effect(verdicts, labels, groups)
            self._keep(KAPPA, drawn, _spanning(drawn, pass_fail.kappa_bounds(counts[0] / effect)))
        rates = (FALSE_PASS, 0, false_passes, true_fails), (FALSE_FAIL, 1, false_fails, true_passes)
        for name, label, wrong, right in rates:
            if total := wrong[0] + right[0]:
                drawn = ratio(wrong, wrong + right)
                effect = _design_effect(verdicts, np.where(labels == label, labels, np.nan), groups)
                self._keep(name, drawn, _wider(drawn, pass_fail.wilson(wrong[0] / effect, total / effect)))

    def _keep(self, name: str, drawn: Floats, bounds: Bounds) -> None:
        """`drawn` is the figure, followed by its resamples."""
        self.figures[name] = Estimate(value=drawn[0], low=bounds[0], high=bounds[1])
        if resampling.interval(drawn[1:]):
            self.resamples[name] = drawn[1:].astype(np.float32)


def _weights(values: Floats, groups: Ints | None) -> Ints:
    """The sample itself, followed by its resamples."""
    return np.vstack([aggregation.each_once(values), resampling.item_counts(len(values), groups)])


def _design_effect(verdicts: Floats, labels: Floats, groups: Ints | None) -> float:
    errors = np.abs(verdicts - labels)
    return pass_fail.design_effect(np.nansum(errors, axis=1), (~np.isnan(errors)).sum(axis=1), groups)


def _wider(drawn: Floats, bounds: Bounds) -> Bounds:
    return max(bounds, resampling.interval(drawn[1:]) or bounds, key=lambda ends: ends[1] - ends[0])


def _spanning(drawn: Floats, bounds: Bounds) -> Bounds:
    ends = (float(drawn[0]), *bounds, *(resampling.interval(drawn[1:]) or ()))
    return min(ends), max(ends)


class Agreement:
    """The figures, their resamples, and notes on them. All are empty without people's scores."""

    def __init__(self, benchmark: RankingData, scores: Scores, labels: Floats | None = None) -> None:
        """`labels` are some of people's scores, to use in place of them all."""
        self.figures: dict[str, Estimate | None] = {}
        self.resamples: dict[str, Floats] = {}
        self.notes: list[str] = []
        self.counts: Counts | None = None
        if (human := benchmark.human_scores if labels is None else labels) is not None:
            self._measure(scores.values, human, benchmark.groups)
            if benchmark.manifest.pass_fail:
                self._add(PassFail(scores, human, benchmark.groups))
        elif note := upgrade_note(benchmark.manifest):
            self.notes.append(note)

    def _add(self, verdicts: PassFail) -> None:
        self.figures |= verdicts.figures
        self.resamples |= verdicts.resamples
        self.notes += verdicts.notes
        self.counts = verdicts.counts

    def _measure(self, values: Floats, human: Floats, groups: Ints | None) -> None:
        rated = (~np.isnan(values + human)).any(axis=1)
        units = int(rated.sum()) if groups is None else len(np.unique(groups[rated]))
        weights = _weights(values, groups)
        for name, statistic in STATISTICS.items():
            drawn = statistic(values, human, weights)
            figure = self.figures[name] = estimate(drawn[0], drawn[1:] if units >= MIN_INSTRUCTIONS else None)
            if figure and figure.low is not None:
                self.resamples[name] = drawn[1:].astype(np.float32)
        shared = f"It shares {counted(units, 'instruction' if groups is None else 'group')} with people's scores"
        if units < MIN_INSTRUCTIONS:
            self.notes.append(f"{shared}, and intervals for agreement answer by answer need {MIN_INSTRUCTIONS}.")
        elif units < FEW_INSTRUCTIONS:
            self.notes.append(f"{shared}. With so few, intervals for agreement answer by answer tend to be too narrow.")


def disagreements(benchmark: RankingData, values: Floats) -> list[ResponseDisagreement] | None:
    """Pairs of responses that the judge and people order most oppositely."""
    if (human := benchmark.human_scores) is None:
        return None
    return [
        ResponseDisagreement(
            instruction_id=benchmark.instructions.names[row],
            preferred=benchmark.gold.systems[preferred],
            other=benchmark.gold.systems[other],
            human=human[row, [preferred, other]].tolist(),
            judge=values[row, [preferred, other]].tolist(),
        )
        for row, preferred, other in agreement.worst_disagreements(values, human, MAX_DISAGREEMENTS)
    ]


def upgrade_note(manifest: Manifest) -> str | None:
    if manifest.format > 1 or manifest.gold_kind != "scores":
        return None
    return (
        "No agreement answer by answer: this benchmark's folder was written before it kept people's scores of single "
        "responses. Create the benchmark again from the same files to get it."
    )
