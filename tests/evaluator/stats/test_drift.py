import itertools

import numpy as np
import pytest
from scipy.stats import rankdata

from evaluator.stats.drift import Readings, drift


def compared(before, after, human):
    before, after = np.array(before, float), np.array(after, float)
    return drift(Readings(before, before), Readings(after, after), np.array(human, float), np.zeros(len(human), int))


def test_both_tests_match_trying_every_swap():
    before, after, human = np.random.default_rng(3).integers(1, 6, (3, 10))
    ranks = rankdata([*before, *after]).reshape(2, -1)
    shifts, gains = [], []
    for swapped in itertools.product([False, True], repeat=10):
        shifts.append(abs(np.where(swapped, before - after, after - before).sum()))
        old, new = np.corrcoef(np.where(swapped, ranks[::-1], ranks), rankdata(human))[2, :2]
        gains.append((abs(new - old), old, new))
    found, sizes = compared(before, after, human), np.array(gains)[:, 0]
    assert found.score.p == pytest.approx(np.mean(np.array(shifts) >= shifts[0]), abs=0.025)
    assert found.agreement.p == pytest.approx(np.mean(sizes >= sizes[0] - 1e-9), abs=0.025)
    assert (found.agreement.before, found.agreement.after) == pytest.approx(gains[0][1:])


def test_only_a_loss_of_agreement_counts():
    human = np.arange(100.0)
    shuffled = np.random.default_rng(0).permutation(human)
    assert [test.changed for test in compared(human, shuffled, human)] == [False, True, False]
    assert not compared(shuffled, human, human).changed
    assert compared(human, np.full(100, human.mean()), human).agreement.changed


def test_rounding_is_no_shift():
    scores = np.linspace(1, 2, 100)
    assert compared(scores, scores * (1 + 1e-7), scores).score.p == 1


def test_an_unchanged_noisy_judge_seldom_alarms():
    random = np.random.default_rng(0)
    trials = (random.normal(size=100) + random.normal(size=(3, 100)) > 0 for _ in range(400))
    assert sum(compared(*each).changed for each in trials) <= 8
