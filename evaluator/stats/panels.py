"""Panels of judges: the mean of the members' standardised system strengths."""

from dataclasses import dataclass

import numpy as np

from evaluator.stats import kendall
from evaluator.stats.arrays import Floats, Ints
from evaluator.stats.resampling import SEED

LARGEST_PANEL = 5
SPLITS = 200
SHORTLIST = 50
MOST_PAIRS = 2000


def standardised(strengths: Floats) -> Floats:
    centred = strengths - strengths.mean(axis=-1, keepdims=True)
    result: Floats = centred / np.maximum(centred.std(axis=-1, keepdims=True), 1e-300)
    return result


def choose(strengths: Floats, gold: Floats) -> list[int]:
    """Greedy search: the best judge first, then whoever raises agreement most, while anyone does."""
    first, second = np.nonzero(kendall.pair_signs(gold) > 0)
    kept = slice(None, None, len(first) // MOST_PAIRS + 1)
    by_system = np.ascontiguousarray(strengths.T, np.float32)
    margins = (by_system[first[kept]] - by_system[second[kept]]).T
    shortlist = np.argsort(-np.sign(margins).sum(axis=1), kind="stable")[:SHORTLIST]
    margins = margins[shortlist]
    members, total = [0], margins[0]
    while len(members) < min(LARGEST_PANEL, len(margins)):
        agreement = _soft_agreement(total + margins)
        agreement[members] = -np.inf
        if agreement.max() <= _soft_agreement(total[None])[0]:
            break
        members.append(int(agreement.argmax()))
        total = total + margins[members[-1]]
    return [int(shortlist[member]) for member in members]


def _soft_agreement(margins: Floats) -> Floats:
    """Tau with its steps smoothed, so that the search does not chase single swaps."""
    scale = np.maximum(np.sqrt((margins**2).mean(axis=1, keepdims=True)) / 2, 1e-30)
    agreement: Floats = np.tanh(margins / scale).sum(axis=1)
    return agreement


@dataclass(frozen=True)
class HeldOut:
    """Per split, the tau on unseen systems of the chosen panel and of the chosen single judge."""

    panel: Floats
    single: Floats
    chosen: Ints  # how many splits chose each judge

    @property
    def gain(self) -> tuple[float, float, float]:
        """The mean gain with its 95% interval. Splits overlap, so the variance is not divided by their number
        (Nadeau and Bengio 2003, for equal halves)."""
        gains = self.panel - self.single
        margin = 1.96 * gains.std(ddof=1) * np.sqrt(1 + 1 / len(gains))
        return float(gains.mean()), float(gains.mean() - margin), float(gains.mean() + margin)


def hold_out(strengths: Floats, gold: Floats) -> HeldOut:
    """Chooses on a random half of the systems and scores on the other, many times."""
    random = np.random.RandomState(SEED)
    combined = np.empty((2, SPLITS, len(gold)))
    unseen = np.ones((SPLITS, len(gold)), np.uint8)
    chosen = np.zeros(len(strengths), int)
    for split in range(SPLITS):
        seen = random.permutation(len(gold))[: len(gold) // 2]
        members = choose(strengths[:, seen], gold[seen])
        combined[:, split] = strengths[members].mean(axis=0), strengths[members[0]]
        unseen[split, seen] = 0
        chosen[members] += 1
    panel, single = (np.nan_to_num(kendall.taus(each, gold, unseen)) for each in combined)
    return HeldOut(panel, single, chosen)
