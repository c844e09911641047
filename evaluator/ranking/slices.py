"""A judge's agreement with people on some of the responses."""

from collections.abc import Sequence

import numpy as np

from evaluator.core.results import Estimate, estimate
from evaluator.core.scores import Judge, Scores
from evaluator.core.slices import Slice, Tally
from evaluator.ranking.agreement import Agreement, PassFail, verdicts_of
from evaluator.ranking.data import RankingData
from evaluator.ranking.figures import AUC, FALSE_FAIL, FALSE_PASS, KAPPA, PAIR_ACCURACY, SPEARMAN
from evaluator.ranking.mistakes import verdicts_at_cut
from evaluator.stats.arrays import Bools, Floats, mean_of_defined
from evaluator.stats.pass_fail import majority

AT_CUT = "Its scores are graded, so they count as failing about as many responses as people did, the lowest ones."


def measure_slices(
    benchmark: RankingData, scores: Scores, human: Floats, parts: Sequence[Bools]
) -> tuple[list[Slice], list[str]]:
    labels = [np.where(inside, human, np.nan) for inside in parts]
    if not benchmark.manifest.pass_fail:
        return [_graded(benchmark, scores, each) for each in labels], []
    if (verdicts := verdicts_of(scores)) is not None:
        return [_pass_fail(benchmark, scores, verdicts, each) for each in labels], []
    # One cut serves all parts. A cut for each would hide a part that the judge scores too high throughout.
    verdicts = verdicts_at_cut(scores.values, np.where(np.any(parts, axis=0), majority(human), np.nan))
    return [_pass_fail(benchmark, scores, verdicts, each) for each in labels], [AT_CUT]


def _slice(scores: Scores, human: Floats, figures: dict[str, Estimate | None], mistakes: dict[str, Tally]) -> Slice:
    labels, scored = (int((~np.isnan(each)).sum()) for each in (human, human + scores.values))
    return Slice(labels=labels, scored=scored, figures=figures, mistakes=mistakes)


def _graded(benchmark: RankingData, scores: Scores, human: Floats) -> Slice:
    found = Agreement(benchmark, scores, human).figures
    figures = {name: found[name] for name in (SPEARMAN, PAIR_ACCURACY)}
    both = ~np.isnan(human + scores.values)
    for name, values in (("mean_score", scores.values), ("mean_label", human)):
        figures[name] = estimate(mean_of_defined(values[both][None], axis=1)[0])
    return _slice(scores, human, figures, {})


def _pass_fail(benchmark: RankingData, scores: Scores, verdicts: Floats, human: Floats) -> Slice:
    auc = PassFail(scores, human, benchmark.groups).figures[AUC]
    found = PassFail(Scores.of(Judge(name="", realization="pass_fail"), verdicts), human, benchmark.groups)
    figures = {AUC: auc, KAPPA: auc and found.figures[KAPPA]}  # where people gave one verdict, kappa is always 0
    figures |= {name: found.figures[name] for name in (FALSE_PASS, FALSE_FAIL)}
    mistakes = {}
    if counts := found.counts:
        mistakes[FALSE_PASS] = Tally(count=counts.false_passes, of=counts.false_passes + counts.true_fails)
        mistakes[FALSE_FAIL] = Tally(count=counts.false_fails, of=counts.false_fails + counts.true_passes)
    return _slice(scores, human, figures, mistakes)
