"""Holds doubtful entries for the operator. The gold is public, so this can raise doubt but never prove honesty."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.errors import InputError
from evaluator.core.names import quoted
from evaluator.core.scores import Scores
from evaluator.ranking.benchmark import RankingBenchmark, is_system_ranking
from evaluator.ranking.figures import AUC, PAIR_ACCURACY, SPEARMAN, TAU_METRICS, in_words
from evaluator.ranking.measure import BLANKS_LIMIT
from evaluator.sources.catalog import has_shipped_scores, public_benchmark
from evaluator.stats import agreement
from evaluator.stats.arrays import Floats
from submissions.dataset.entries import Entry
from submissions.state.errors import DamagedError
from submissions.state.home import Home

COPY_CORRELATION = 0.99
LIKELY_COPY = 0.93
SIMILAR_RATES = 0.02  # the mean difference in win rates or accuracies, which rescaling scores does not change
MAX_DOWNLOADS = 2  # shipped rows whose scores are fetched to screen one row
MAX_AGREEMENT = 0.97
MIN_WITHIN_SYSTEMS = 0.1  # as a share of the scores' variance
ENOUGH_ITEMS = 50  # or half of a smaller benchmark: on fewer, an honest judge may be perfect by luck
# Noise breaks the ties of coarse labels, which takes a copy's Spearman as low as 0.74. The others are not fooled.
AGREEMENTS = {
    SPEARMAN: "a Spearman correlation",
    PAIR_ACCURACY: "a pair accuracy",
    AUC: "an AUC",
    "accuracy": "an accuracy",
}


def doubts(
    benchmark: Benchmark,
    entry: Entry,
    scores: Scores,
    others: Iterable[Entry],
    scores_of: Callable[[Entry], Scores],
    home: Home,
) -> list[str]:
    """The reasons to hold an entry for the operator, if any."""
    public = public_benchmark(benchmark)
    if public is None or entry.example:
        return []
    who, tau_limit = quoted(entry.judge.label), home.settings.tau_limit
    found = []
    tau, metric = max((entry.value(metric) or -1, metric) for metric in TAU_METRICS)
    if public.has_tau_limit and tau > tau_limit:
        figure = f"a {in_words(metric)} of {tau:.3f}"
        found.append(f"{who} has {figure}, above the limit of {tau_limit:g}; the best published is 0.83.")
    if sign := sign_of_gold(benchmark, entry, scores):
        found.append(f"{who} {sign}, like a copy of the gold.")
    is_ranked_upload = entry.origin == "uploaded" and entry.reason is None
    if is_ranked_upload and is_system_ranking(benchmark) and (blanks := benchmark.excess_blanks(scores)):
        found.append(f"{who} leaves {blanks}, and chosen blanks can buy a rank. A file is held with {BLANKS_LIMIT}.")
    if entry.by_board:  # the board made the calls, so a likeness means that someone else has run the same model
        return found
    others = list(others)
    sketch = agreement.sketch(benchmark.judgments(scores))
    for rival in (*_likely_originals(entry, sketch, others), *_shipped_to_compare(benchmark, entry, others)):
        original = quoted(rival.judge.label)
        try:
            rho = benchmark.copy_correlation(scores, scores_of(rival))
        except InputError:  # a shipped row's scores may be out of reach
            continue
        except DamagedError:
            found.append(f"{who} resembles {original}, whose scores cannot be read to rule out a copy.")
            break
        if rho > COPY_CORRELATION:
            found.append(f"{who} has a Spearman correlation of {rho:.4f} with {original}, like a copy.")
            break
    return found


def sign_of_gold(benchmark: Benchmark, entry: Entry, scores: Scores) -> str | None:
    """The evidence that scores repeat people's labels or their ranking of the systems, if there is any."""
    judged = ~np.isnan(benchmark.judgments(scores)).all(axis=1)
    if judged.sum() < min(ENOUGH_ITEMS, judged.size / 2):
        return None
    agreements = {words: entry.value(figure) for figure, words in AGREEMENTS.items()}
    if isinstance(benchmark, RankingBenchmark):
        if (share := agreement.share_within_systems(scores.values)) < MIN_WITHIN_SYSTEMS:
            return f"has scores that hardly vary within a system ({share:.1%} of their variance)"
        if (human := benchmark.human_scores) is not None:
            agreements["a Pearson correlation"] = agreement.pearson(scores.values, human)
    for words, value in agreements.items():
        if value is not None and value > MAX_AGREEMENT:
            return f"has {words} of {value:.3f} with people's labels, above the limit of {MAX_AGREEMENT}"
    return None


def _likely_originals(entry: Entry, sketch: Floats, others: Sequence[Entry]) -> list[Entry]:
    """The submitted or imported rows that are worth comparing in full."""
    rivals = [other for other in others if _is_another_submitters(other, entry)]
    if not rivals:
        return []
    alike = np.nan_to_num(agreement.correlations(sketch, np.array([other.sketch for other in rivals])))
    return [rivals[at] for at in np.argsort(-alike)[:5] if alike[at] > LIKELY_COPY]


def _shipped_to_compare(benchmark: Benchmark, entry: Entry, others: Sequence[Entry]) -> list[Entry]:
    """Shipped rows have no sketch. Those that need a download are compared only if their results are alike."""
    shipped = [other for other in others if other.shipped and other.origin == "imported"]
    gaps = {other.id: _gap(benchmark, entry, other) for other in shipped}
    shipped.sort(key=lambda other: gaps[other.id])
    similar = {other.id for other in shipped[:MAX_DOWNLOADS] if gaps[other.id] < SIMILAR_RATES}
    return [other for other in shipped if other.id in similar or has_shipped_scores(benchmark, other.judge)]


def _rates(benchmark: Benchmark, entry: Entry) -> Floats:
    """Each system's win rate, or where there are no systems, the row's own figures."""
    return np.array(entry.system_scores.get("win_rate") or [*map(entry.value, benchmark.figures)], float)


def _gap(benchmark: Benchmark, entry: Entry, other: Entry) -> float:
    mine, theirs = _rates(benchmark, entry), _rates(benchmark, other)
    gaps = np.abs(mine - theirs) if mine.shape == theirs.shape else np.array([])
    defined = gaps[~np.isnan(gaps)]
    return float(defined.mean()) if defined.size else np.inf


def _is_another_submitters(other: Entry, entry: Entry) -> bool:
    same_submitter = other.submission == entry.submission or (entry.submitter and other.submitter == entry.submitter)
    comparable = other.sketch is not None and len(other.sketch) == len(entry.sketch)
    return other.submission is not None and comparable and not other.example and not same_submitter
