"""The board's table."""

import pytest

from evaluator.core.results import Estimate, Result
from evaluator.core.scores import Judge
from leaderboard.views.table import BoardTable
from leaderboard.views.view import View
from submissions.dataset.entries import Entry
from submissions.dataset.layout import rank


@pytest.mark.parametrize(("sort", "order"), [("bias", [-0.1, 9.5, 10.2, None]), ("-bias", [10.2, 9.5, -0.1, None])])
def test_numbers_sort_as_numbers_with_blanks_last(small, sort, order):
    figures = [{"bias": value and Estimate(value=value)} for value in (9.5, None, 10.2, -0.1)]
    entries = [
        Entry.of(Result(judge=Judge(name=str(each)), reason="x", figures=each), "small", "run") for each in figures
    ]
    assert [entry.value("bias") for entry in BoardTable(small, rank(small, entries), View(sort=sort)).rows] == order
