"""Measures how well a judge ranks systems, or tells right answers from wrong ones.

The names in `__all__` are the library's public interface. Submodules are internal, and change between releases.
"""

from evaluator import api, runs
from evaluator.core.errors import InputError
from evaluator.judge import Comparison, Judge, Verdict
from evaluator.judges.failures import RunStoppedError
from evaluator.report import Report
from evaluator.runs import RunResult
from evaluator.selection import api as selecting
from evaluator.selection.result import Selection
from evaluator.suite_report import SuiteReport

create_benchmark = api.for_library(api.create_benchmark)
evaluate = api.for_library(api.evaluate)
rank_systems = api.for_library(api.rank_systems)
run = api.for_library(runs.run)
select = api.for_library(selecting.select)

__all__ = [
    "Comparison",
    "InputError",
    "Judge",
    "Report",
    "RunResult",
    "RunStoppedError",
    "Selection",
    "SuiteReport",
    "Verdict",
    "create_benchmark",
    "evaluate",
    "rank_systems",
    "run",
    "select",
]
