"""Analyses across judges that hold on either track. They read results only, never scores."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import scipy

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.comparisons import (
    BestConfiguration,
    Difference,
    FrontierPoint,
    ModelComparisons,
    ModelValues,
    SettingEffect,
)
from evaluator.core.names import fold
from evaluator.core.results import ERROR_RATES, AnyResult, Result, estimate, sign_test_allows, verdict_of
from evaluator.core.scores import Judge


def head_to_head(first: Result, second: Result, metric: str) -> Difference | None:
    """The first judge's lead, with the interval of the paired difference: one comparison, at 95%."""
    mine, theirs = first.value(metric), second.value(metric)
    if mine is None or theirs is None:
        return None
    paired = metric in first.resamples and metric in second.resamples
    lead = estimate(mine - theirs, first.resamples[metric].astype(float) - second.resamples[metric] if paired else None)
    if lead is None:
        return None
    verdict = verdict_of(lead.low, lead.high)
    if verdict in ("gain", "loss"):
        first_is_better = (verdict == "gain") != (metric in ERROR_RATES)  # fewer errors are a gain
        better, worse = (first, second) if first_is_better else (second, first)
        verdict = "gain" if first_is_better else "loss"
        if not sign_test_allows([better], [worse], metric).item():
            verdict = "unclear"
    return Difference(**lead.model_dump(), verdict=verdict)


def run_cost(result: Result) -> float | None:
    return result.judge.usage.cost if result.judge.usage else None


def across_models(
    results: Sequence[AnyResult], metrics: Sequence[str], cost_of: Callable[[AnyResult], float | None] = run_cost
) -> ModelComparisons:
    """Model by realization, best configurations, and quality against size and cost, all by the first metric.

    The other metrics are its alternatives, for how much that choice matters. A paper's figures come from another
    gold, so they never mix with ours: they stand in only among fewer than two ranked judges.
    """
    ranked = [result for result in results if result.reason is None]
    from_paper = len(ranked) < 2 and any(result.reported for result in results)
    if from_paper:
        ranked = [result for result in results if result.reported]
    ranked = [result for result in ranked if result.value(metrics[0]) is not None]
    by_model: dict[str, dict[str, Result]] = defaultdict(dict)
    for result in sorted(ranked, key=lambda result: -_value(result, metrics[0])):
        by_model[result.judge.model_id].setdefault(result.judge.realization or "unspecified", result)
    grid = {model: {way: _value(row, metrics[0]) for way, row in rows.items()} for model, rows in by_model.items()}
    by_metric = {model: _mean_by_metric(list(rows.values()), metrics) for model, rows in by_model.items()}
    names = _model_names({model: next(iter(rows.values())).judge for model, rows in by_model.items()})
    return ModelComparisons(
        from_paper=from_paper,
        grid=[ModelValues(model=names[model], values=row) for model, row in grid.items()],
        realizations=_paired(grid),
        metrics=_paired(by_metric),
        realization_spread=_mean_spread([list(row.values()) for row in grid.values()]),
        metric_spread=_mean_spread(
            [[value for name in metrics if (value := row.value(name)) is not None] for row in ranked]
        ),
        best=[_best_of(names[model], list(rows.values()), metrics[0]) for model, rows in by_model.items()],
        size=_frontier(ranked, metrics[0], lambda result: result.judge.size),
        cost=_frontier(ranked, metrics[0], cost_of),
    )


def _model_names(judges: Mapping[str, Judge]) -> dict[str, str]:
    """Display names by model id. Where two models share a name, each gets its version added."""
    uses = Counter(fold(judge.display_name) for judge in judges.values())
    return {
        model: judge.display_name
        if uses[fold(judge.display_name)] == 1
        else f"{judge.display_name} ({judge.model or 'version unknown'})"
        for model, judge in judges.items()
    }


def _value(result: Result, metric: str) -> float:
    return result.value(metric) or 0.0


def _mean_by_metric(rows: list[Result], metrics: Sequence[str]) -> dict[str, float]:
    """Each metric's mean over the same rows, so that the comparison is paired."""
    return {
        name: float(np.mean([_value(row, name) for row in rows]))
        for name in metrics
        if all(row.value(name) is not None for row in rows)
    }


def _paired(by_model: Mapping[str, Mapping[str, float]]) -> list[SettingEffect]:
    """For each two settings, the mean difference over the models that have both, with a t interval across models."""
    differences: dict[tuple[str, str], list[float]] = defaultdict(list)
    for values in by_model.values():
        for first, second in itertools.combinations(sorted(values), 2):
            differences[first, second].append(values[first] - values[second])
    comparisons = []
    for pair, found in differences.items():
        if len(found) >= 2:
            mean = float(np.mean(found))
            margin = float(scipy.special.stdtrit(len(found) - 1, 0.975) * np.std(found, ddof=1) / np.sqrt(len(found)))
            ahead, behind = pair if mean >= 0 else reversed(pair)
            low, high = abs(mean) - margin, abs(mean) + margin
            comparisons.append(
                SettingEffect(
                    ahead=ahead,
                    behind=behind,
                    models=len(found),
                    value=abs(mean),
                    low=low,
                    high=high,
                    verdict=verdict_of(low, high),
                )
            )
    return sorted(comparisons, key=lambda each: -each.value)


def _mean_spread(groups: list[list[float]]) -> float | None:
    spreads = [max(group) - min(group) for group in groups if len(group) > 1]
    return float(np.mean(spreads)) if spreads else None


def _best_of(name: str, rows: list[Result], metric: str) -> BestConfiguration:
    row = max(rows, key=lambda each: _value(each, metric))
    return BestConfiguration(
        id=row.id,
        model=name,
        realization=row.judge.realization,
        metric=metric,
        value=_value(row, metric),
        of=len(rows),
    )


def _frontier(
    results: Sequence[AnyResult], metric: str, price: Callable[[AnyResult], float | None]
) -> list[FrontierPoint]:
    """A judge is on the frontier when no other is as cheap and better."""
    priced = [(cost, result) for result in results if (cost := price(result)) is not None]
    priced.sort(key=lambda each: (each[0], -_value(each[1], metric)))
    points, best = [], -np.inf
    for cost, result in priced:
        value = _value(result, metric)
        points.append(
            FrontierPoint(id=result.id, label=result.display_label, x=cost, value=value, frontier=value > best)
        )
        best = max(best, value)
    return points


def response_count(benchmark: Benchmark) -> int:
    """How many responses a full run judges. A pair holds two."""
    return benchmark.cell_count("numeric")  # this realization asks once for each response


def cost_per_thousand(result: Result, responses: int) -> float | None:
    """Dollars for a thousand judged responses, on a benchmark of that many. Calls that gave no score still cost.

    Responses that shared a call count as if each had its own, so the figure does not depend on how many are alike.
    """
    usage = result.judge.usage
    if usage is None or usage.cost is None or not result.coverage:
        return None
    cost = 1000 * usage.cost * usage.sharing / (result.coverage * responses)
    return float(f"{cost:.12g}")  # without the rounding error that would put exactly $0.30 over a limit of $0.30
