"""The best of some judges, and those that the data cannot tell from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np

from evaluator.core.results import AnyResult
from evaluator.stats.resampling import leads


@dataclass(frozen=True)
class Shortlist(Generic[AnyResult]):
    leader: AnyResult
    peers: list[AnyResult]  # the others that the leader is not shown to beat, best first
    candidates: int
    tested: bool  # false where the leader has no resamples

    def least(self, amount: Callable[[AnyResult], float | None]) -> AnyResult | None:
        """Of the leader and its peers, the one with the least known amount. Of equals, the better."""
        known = [(found, each) for each in (self.leader, *self.peers) if (found := amount(each)) is not None]
        return min(known, key=lambda pair: pair[0])[1] if known else None


def shortlist(results: Sequence[AnyResult], metric: str) -> Shortlist[AnyResult] | None:
    valued = [(value, result) for result in results if (value := result.value(metric)) is not None]
    if not valued:
        return None
    valued.sort(key=lambda pair: -pair[0])
    leader, *others = (result for _, result in valued)
    tested = metric in leader.resamples
    sampled = [result for result in others if metric in result.resamples]
    beaten = set()
    if tested and sampled:
        ahead = leads(leader.resamples[metric], np.array([result.resamples[metric] for result in sampled]))
        beaten = {sampled[at].id for at in np.flatnonzero(ahead).tolist()}
    return Shortlist(leader, [result for result in others if result.id not in beaten], len(valued), tested)
