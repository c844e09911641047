"""Measures how well a judge ranks systems, or tells right answers from wrong ones.

The names in `__all__` are the library's public interface. Submodules are internal, and change between releases.
"""

from evaluator.api import create_benchmark, evaluate, rank_systems
from evaluator.core.errors import InputError
from evaluator.report import Report

__all__ = ["InputError", "Report", "create_benchmark", "evaluate", "rank_systems"]
