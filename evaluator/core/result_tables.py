"""Results as they are stored: a table with a row per judge."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from evaluator.core.results import AnyResult, Result
from evaluator.stats.arrays import Floats

VECTORS = pa.list_(pa.float32())
RESAMPLED = "resampled."


def result_columns(results: Sequence[Result], metrics: Sequence[str]) -> dict[str, pa.Array]:
    columns = {
        "id": pa.array([result.id for result in results], pa.string()),
        "result": pa.array([result.model_dump_json(exclude_defaults=True) for result in results], pa.string()),
        "diagnostics": pa.array([result.diagnostics_json for result in results], pa.string()),
    }
    for metric in metrics:
        columns[RESAMPLED + metric] = pa.array([result.resamples.get(metric) for result in results], VECTORS)
    return columns


def results_from(table: pa.Table, kind: type[AnyResult]) -> list[AnyResult]:
    resampled = {
        name.removeprefix(RESAMPLED): vectors(table[name]) for name in table.column_names if name.startswith(RESAMPLED)
    }
    rows = zip(table["result"].to_pylist(), table["diagnostics"].to_pylist(), strict=True)
    results = []
    for row, (document, diagnostics) in enumerate(rows):
        resamples = {metric: column[row] for metric, column in resampled.items() if column[row] is not None}
        result = kind.model_validate_json(document)
        results.append(result.model_copy(update={"diagnostics_json": diagnostics, "resamples": resamples}))
    return results


def vectors(column: pa.ChunkedArray) -> list[Floats | None]:
    return [np.array(each.values) if each.is_valid else None for each in column]
