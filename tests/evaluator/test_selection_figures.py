"""The figures by which `select` chooses."""

import numpy as np
import pytest

from bench import selection as bench
from evaluator.core.results import Estimate
from evaluator.selection.choice import verdict

WORLDS = {case.name: case for case in bench.CASES if case.items < 100}


@pytest.mark.parametrize("case", WORLDS.values(), ids=WORLDS)
def test_a_missing_score_never_raises_the_figure(case):
    random = np.random.default_rng(0)
    part, candidates = case.world(random, np.arange(case.items), 15)
    for values in candidates:
        for cell in random.integers(values.shape, size=(3, 2)):
            without = values.copy()
            without[tuple(cell)] = np.nan
            assert part.value(bench.scores_of(without)) <= part.value(bench.scores_of(values)) + 1e-9


def test_the_held_out_figure_is_honest_where_the_best_of_fifteen_is_not():
    found = bench.simulate(WORLDS["Preferences, 60 pairs (accuracy)"], 200)
    assert found.is_honest
    assert found.naive > found.truth + 0.05
    assert found.naive_covered < 0.9


@pytest.mark.parametrize(
    ("held_out", "choosing", "expected"),
    [
        ((0.85, 0.71, 0.93), (0.9, 0.8, 0.95), "good"),
        ((0.85, 0.62, 0.95), (0.9, 0.8, 0.95), "too_few_labels"),
        ((0.55, 0.42, 0.68), (0.7, 0.6, 0.8), "not_good_enough"),
        ((0.55, 0.35, 0.75), (0.55, 0.42, 0.68), "not_good_enough"),
    ],
)
def test_the_verdict_follows_the_interval(held_out, choosing, expected):
    figures = (Estimate(value=value, low=low, high=high) for value, low, high in (held_out, choosing))
    assert verdict("accuracy", *figures) == expected
