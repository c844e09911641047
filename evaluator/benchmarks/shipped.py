"""Results that come with a built-in benchmark, so that a board has real judges before any download."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from evaluator.core.result_tables import result_columns, results_from
from evaluator.core.results import Result

SHIPPED = "results.parquet"


@cache
def shipped_results(folder: Path) -> tuple[Result, ...]:
    if not (folder / SHIPPED).exists():
        return ()
    return tuple(results_from(pq.read_table(folder / SHIPPED), Result))


def write_shipped(folder: Path, results: Sequence[Result], metrics: Sequence[str]) -> None:
    pq.write_table(pa.table(result_columns(results, metrics)), folder / SHIPPED, compression="zstd")
    shipped_results.cache_clear()
