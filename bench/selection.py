"""Whether the figure that `select` quotes is honest: fifteen equal candidates, through its split, choice and interval.

    python -m bench.selection [TRIALS]

It exits with 1 if choosing biases the held-out figure, or its interval covers the truth less than 94% of the time.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from evaluator.benchmarks.split import is_held_out
from evaluator.core.errors import InputError
from evaluator.core.scores import Judge, Scores
from evaluator.ranking.figures import AUC, PAIR_ACCURACY, SPEARMAN
from evaluator.selection.choice import best_first
from evaluator.selection.parts import PairsPart, Part, ResponsesPart, split
from evaluator.stats.arrays import Floats, Ints

CANDIDATES = 15
TRIALS = 1000
MIN_COVERAGE = 0.94
RIGHT = 0.8  # how often a candidate's verdict is people's
SHARED = 0.3  # the share of the variance of a candidate's errors that every candidate has, and that a group has
POPULATION = 200_000
Random = np.random.Generator
# From a generator, each item's group and the number of candidates, to the labels and each candidate's scores.
World = Callable[[Random, Ints, int], tuple[Part, Floats]]


def errors(random: Random, groups: Ints, count: int, systems: int = 1) -> Floats:
    """Standard normal. Some responses are hard for every candidate, and some groups for one."""
    shape = (count, len(groups), systems)
    by_group = random.normal(size=(count, groups.max() + 1, systems))[:, groups]
    alike = np.sqrt(SHARED) * (random.normal(size=shape[1:]) + by_group)
    return np.asarray(alike + np.sqrt(1 - 2 * SHARED) * random.normal(size=shape))


def pass_fail(random: Random, groups: Ints, count: int) -> tuple[Part, Floats]:
    labels = (random.random((len(groups), 1)) < 0.7).astype(float)
    verdicts = np.where(errors(random, groups, count) < ndtri(RIGHT), labels, 1 - labels)
    return ResponsesPart(AUC, np.arange(len(groups)), groups, labels, is_pass_fail=True), verdicts


def preferences(random: Random, groups: Ints, count: int) -> tuple[Part, Floats]:
    sides = random.choice([1.0, -1.0], len(groups))
    picks = np.where(errors(random, groups, count) < ndtri(RIGHT), 1, -1) * sides[:, None]
    return PairsPart("accuracy", np.arange(len(groups)), groups, sides), picks * [1, -1]


def ratings(metric: str, systems: int) -> World:
    def world(random: Random, groups: Ints, count: int) -> tuple[Part, Floats]:
        quality = random.normal(size=(len(groups), systems))
        scores = ndtr((quality + errors(random, groups, count, systems)) / np.sqrt(2))
        labels = np.ceil(5 * ndtr(quality))
        return ResponsesPart(metric, np.arange(len(groups)), groups, labels, is_pass_fail=False), np.ceil(10 * scores)

    return world


class Case(NamedTuple):
    name: str
    world: World
    items: int
    group_size: int = 1


CASES = (
    Case("Pass or fail, 60 labels (AUC)", pass_fail, 60),
    Case("Pass or fail, 200 labels", pass_fail, 200),
    Case("Pass or fail, 200 in groups of 5", pass_fail, 200, 5),
    Case("Preferences, 60 pairs (accuracy)", preferences, 60),
    Case("Preferences, 200 pairs", preferences, 200),
    Case("Preferences, 200 in groups of 5", preferences, 200, 5),
    Case("Ratings, 60 labels (Spearman)", ratings(SPEARMAN, 1), 60),
    Case("Ratings, 200 labels", ratings(SPEARMAN, 1), 200),
    Case("Ratings, 200 in groups of 5", ratings(SPEARMAN, 1), 200, 5),
    Case("Ratings, 4 systems on 50 instructions (pair accuracy)", ratings(PAIR_ACCURACY, 4), 50),
)


class Outcome(NamedTuple):
    truth: float
    unchosen: float  # the mean held-out figure of all candidates, which only a small sample moves from the truth
    held_out: float
    error: float  # the standard error of `held_out` less `unchosen`
    covered: float
    naive: float
    naive_covered: float

    @property
    def is_honest(self) -> bool:
        return abs(self.held_out - self.unchosen) <= 3 * self.error and self.covered >= MIN_COVERAGE


def scores_of(values: Floats) -> Scores:
    return Scores.of(Judge(name="candidate"), values)


def quoted(choosing: Part, measuring: Part, candidates: list[Scores], truth: float) -> tuple[float, bool]:
    """The winner's figure, and whether its interval covers the truth."""
    winner = best_first([choosing.value(each) for each in candidates], [None] * len(candidates))[0]
    figure = measuring.measure(candidates[winner]).figures[measuring.metric]
    assert figure
    assert figure.low is not None
    assert figure.high is not None
    return figure.value, figure.low <= truth <= figure.high


def simulate(case: Case, trials: int) -> Outcome:
    random = np.random.default_rng(0)
    everyone, values = case.world(random, np.arange(POPULATION), 1)
    truth = everyone.value(scores_of(values[0]))
    groups = np.arange(case.items) // case.group_size
    found: list[tuple[float, ...]] = []
    while len(found) < trials:
        whole, values = case.world(random, groups, CANDIDATES)
        table = random.integers(2**62)
        try:
            choosing, held_out = split(whole, [is_held_out(f"{table}-{group}") for group in groups])
        except InputError:  # `select` refuses these labels too
            continue
        candidates = list(map(scores_of, values))
        unchosen = float(np.mean([held_out.value(each) for each in candidates]))
        honest, naive = quoted(choosing, held_out, candidates, truth), quoted(whole, whole, candidates, truth)
        found.append((unchosen, *honest, *naive))
    means, gains = np.mean(found, axis=0), [each[1] - each[0] for each in found]
    return Outcome(truth, means[0], means[1], float(np.std(gains) / np.sqrt(trials)), *means[2:])


def main() -> None:
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else TRIALS
    print(f"| labels | truth | any one, held out | the winner, held out | covered | best of {CANDIDATES} | covered |")
    print("|---|---|---|---|---|---|---|")
    outcomes = []
    for case in CASES:
        outcomes.append(found := simulate(case, trials))
        print(
            f"| {case.name} | {found.truth:.3f} | {found.unchosen:.3f} | {found.held_out:.3f} ± {found.error:.3f} "
            f"| {found.covered:.1%} | {found.naive:.3f} | {found.naive_covered:.1%} |",
            flush=True,
        )
    sys.exit(not all(each.is_honest for each in outcomes))


if __name__ == "__main__":
    main()
