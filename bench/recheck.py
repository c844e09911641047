"""How often does a recheck alarm on an unchanged noisy judge, and what change does it catch? A seeded simulation.

A response has a true quality, which people and the judge each see through noise. Part of the judge's error is its own
view of that response, and part is drawn afresh at each call. 2% of its replies are unreadable. Exits with 1 unless
every false-alarm rate is shown to be at most 2%, by the upper end of its 95% interval.
"""

import itertools
import sys

import numpy as np

from evaluator.rechecking.cases import CALLS
from evaluator.stats.drift import Readings, drift
from evaluator.stats.pass_fail import wilson

TARGET, POWER, UNREADABLE = 0.02, 0.8, 0.02
POINTS = 20  # of a numeric score, in one deviation of the true quality
NOISES = {"steady": 0.25, "noisy": 0.5}  # the deviation between two calls' views is 1.4 times this
SCALES = {
    "numeric": lambda seen: np.clip(5 * np.round((60 + POINTS * seen) / 5), 0, 100),
    "likert": lambda seen: np.clip(np.round(3.4 + seen), 1, 5),
    "pass_fail": lambda seen: (seen > -0.5).astype(float),
}


def trial(random, scale, noise, shift=0.0, guessed=0.0):
    """The later judge sees everything `shift` higher, and judges another response in a share `guessed` of its calls."""
    quality = random.normal(size=CALLS)
    view, human = quality + 0.6 * random.normal(size=(2, CALLS))
    later = np.where(random.random(CALLS) < guessed, random.permutation(view), view) + shift
    scores = scale(np.array([view, later]) + noise * random.normal(size=(2, CALLS)))
    before, after = np.where(random.random(scores.shape) < UNREADABLE, np.nan, scores)
    return drift(Readings(before, before), Readings(after, after), scale(human), np.zeros(CALLS, int))


def least_shift(random, trials, scale, noise):
    """The shift, in the judge's own scores, that is caught often enough. It is found by bisection."""
    low, high, moved = 0.0, 1.0, np.nan
    for _ in range(6):
        middle = (low + high) / 2
        found = [trial(random, scale, noise, shift=middle) for _ in range(trials)]
        if np.mean([each.changed for each in found]) >= POWER:
            high, moved = middle, np.mean([each.score.after - each.score.before for each in found])
        else:
            low = middle
    return moved


def main(trials):
    worst = 0.0
    for seed, (realization, kind) in enumerate(itertools.product(SCALES, NOISES)):
        random, scale, noise = np.random.default_rng(seed), SCALES[realization], NOISES[kind]
        alarms = sum(trial(random, scale, noise).changed for _ in range(trials))
        worst = max(worst, high := wilson(alarms, trials)[1])
        shift = least_shift(random, trials // 20, scale, noise)
        half, whole = (
            np.mean([trial(random, scale, noise, guessed=share).changed for _ in range(trials // 20)])
            for share in (0.5, 1)
        )
        print(
            f"{realization}, {kind}: false alarms {alarms / trials:.2%} (at most {high:.2%}); a shift of {shift:.2g} "
            f"is caught in {POWER:.0%}, guessing on half the calls in {half:.0%}, and on all in {whole:.0%}"
        )
    print(f"In {trials:,} trials each, false alarms are at most {worst:.2%}, and the target is {TARGET:.0%}.")
    return worst <= TARGET


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 10_000) else 1)
