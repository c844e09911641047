"""Does judging single answers well go with ranking systems well?"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evaluator.errors import InputError
from evaluator.names import clean, model_id, quoted
from evaluator.reading.columns import Fields, Vocabulary, is_index
from evaluator.reading.files import Source, read_table
from evaluator.reading.judges import drop_repeats, number_reader
from evaluator.results import Result
from evaluator.settings import EvaluatorSettings
from evaluator.stats import kendall
from evaluator.stats.arrays import Floats, rounded

FEWEST_MODELS = 5


class ModelScore(NamedTuple):
    model_id: str
    name: str
    how: str
    value: float
    reported: bool = False


def model_scores(results: Sequence[Result], metric: str) -> list[ModelScore]:
    return [
        ModelScore(row.judge.model_id, row.judge.name, row.judge.realization or "unspecified", value, row.reported)
        for row in results
        if (row.reason is None or row.reported) and (value := row.value(metric)) is not None
    ]


def read_model_scores(source: Source, limits: EvaluatorSettings) -> list[ModelScore]:
    """A two-column file of models and their scores on another benchmark, whatever its headers."""
    table = read_table(source, limits.model_copy(update={"max_rows": 10_000, "max_unpacked_mb": 10}))
    headers = [header for header in table.headers if not is_index(header)]
    if len(headers) != 2:
        raise InputError(
            f"The file needs two columns, a model and its score, and has {Fields(table, Vocabulary()).shown}."
        )
    if Fields(table, Vocabulary()).header("system") == headers[1]:
        headers.reverse()
    models = table.column(headers[0])
    values = number_reader(table).read(table.column(headers[1]), "score")
    _, codes = np.unique(models.map(model_id, object), return_inverse=True)
    rows, _ = drop_repeats(table, np.arange(len(table)), codes, values, lambda row: quoted(models[row]))
    table.findings.raise_problems()
    return [
        ModelScore(model_id(models[row]), clean(models[row]), clean(headers[1])[:40], float(values[row]))
        for row in rows.tolist()
        if not np.isnan(values[row])
    ]


def cross_track(instance: Sequence[ModelScore], ranking: Sequence[ModelScore]) -> dict[str, Any]:
    """A point for each way of asking a model on one side and each on the other; tau between the models' bests."""
    by_model: dict[str, list[ModelScore]] = {}
    for row in ranking:
        by_model.setdefault(row.model_id, []).append(row)
    points = []
    bests: dict[str, Floats] = {}
    for one in instance:
        for other in by_model.get(one.model_id, []):
            point = {"name": one.name, "instance": one.value, "instance_how": one.how, "tau": other.value}
            points.append(point | {"ranking_how": other.how, "reported": one.reported or other.reported})
            bests[one.model_id] = np.maximum(bests.get(one.model_id, -np.inf), [one.value, other.value])
    agreement = None
    if len(bests) >= FEWEST_MODELS:
        instance_best, ranking_best = np.array(list(bests.values())).T
        agreement = rounded(kendall.taus(instance_best[None], ranking_best))[0]
    return {"points": points, "models": len(bests), "agreement": agreement}
