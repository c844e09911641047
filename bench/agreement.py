"""Do the intervals for agreement answer by answer cover the truth? A seeded simulation at the benchmarks' sizes.

The systems stay fixed, and each trial draws new instructions. The truth is the figure on 100,000 of them.
"""

import sys

import numpy as np

from evaluator.ranking.agreement import STATISTICS
from evaluator.stats import aggregation, resampling

SIZES = {"summeval": (100, 12), "basse": (45, 20), "a small team's": (60, 4)}
JUDGE_NOISE = {"strong": 0.6, "weak": 2.0}


def draw(random, instructions, levels, noise):
    """A judge's whole ratings from 1 to 5, and the mean of three people's."""
    shape = instructions, len(levels)
    quality = levels + 0.4 * random.normal(size=(instructions, 1)) + 0.7 * random.normal(size=shape)
    people = np.clip(np.round(3.2 + quality + 0.6 * random.normal(size=(3, *shape))), 1, 5).mean(axis=0)
    mood = 0.4 * random.normal(size=(instructions, 1))
    judge = np.clip(np.round(3.5 + quality + mood + noise * random.normal(size=shape)), 1, 5)
    return judge, people


def main(trials):
    for size_number, (size, (instructions, systems)) in enumerate(SIZES.items()):
        weights = resampling.resample_counts(instructions, resampling.ITEMS)
        levels = np.linspace(-0.8, 0.8, systems)
        for judge_number, (kind, noise) in enumerate(JUDGE_NOISE.items()):
            random = np.random.default_rng([size_number, judge_number])
            judge, people = draw(random, 100_000, levels, noise)
            samples = [draw(random, instructions, levels, noise) for _ in range(trials)]
            for name, statistic in STATISTICS.items():
                truth = statistic(judge, people, aggregation.each_once(judge))[0]
                intervals = (resampling.interval(statistic(*sample, weights)) for sample in samples)
                covered = np.mean([low <= truth <= high for low, high in intervals])
                print(f"{size} ({instructions} x {systems}), {kind} judge, {name} {truth:.2f}: covered {covered:.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
