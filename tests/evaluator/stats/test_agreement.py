"""Agreement answer by answer, against plain versions."""

import itertools

import numpy as np
import pytest
from scipy import stats

from evaluator.stats import agreement
from tests.support.simulate import coarse_scores


@pytest.mark.parametrize("seed", range(3))
def test_both_figures_equal_the_plain_ones(seed):
    judge, human = coarse_scores(seed)
    weights = np.random.default_rng(seed).integers(0, 3, (1, len(judge)))
    marks = [
        (np.sign(row[a] - row[b]) + 1) / 2
        for row, people in zip(np.repeat(judge, weights[0], 0), np.repeat(human, weights[0], 0), strict=True)
        for a, b in itertools.permutations(range(4), 2)
        if people[a] > people[b]
    ]
    assert agreement.pair_accuracies(judge, human, weights)[0] == pytest.approx(np.nanmean(marks))
    expected = stats.spearmanr(judge.ravel(), human.ravel(), nan_policy="omit").statistic
    assert agreement.spearmans(judge, human, np.ones_like(weights))[0] == pytest.approx(expected)


def test_human_scores_that_differ_by_rounding_tie():
    judge, human = np.array([[1.0, 2, 3]]), np.array([[0.1 + 0.2, 0.3, 1]])
    assert agreement.pair_accuracies(judge, human, np.ones((1, 1)))[0] == 1
    assert agreement.spearmans(judge, human, np.ones((1, 1)))[0] == pytest.approx(0.75**0.5)


def test_the_worst_disagreement_comes_first():
    human = np.array([[1.0, 2, 3], [1, 3, 5], [1, 2, 3]])
    judge = np.array([[2.0, 1, 3], [5, 3, 1], [1, 2, 3]])
    assert agreement.worst_disagreements(judge, human, 5) == [(1, 2, 0), (0, 1, 0)]
