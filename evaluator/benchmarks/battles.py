"""Ratings from people's battles. Only counts are kept, so a log of any length fits in memory."""

from collections import Counter

import numpy as np

from evaluator.benchmarks.gold import Gold
from evaluator.errors import InputError
from evaluator.names import clean, counted, fold, letters_and_digits, listed, quoted
from evaluator.reading.columns import Fields
from evaluator.reading.judges import number_reader, require_filled
from evaluator.settings import EvaluatorSettings
from evaluator.stats import bradley_terry, elo
from evaluator.stats.arrays import Floats

OUTCOMES = {"modela": 0, "a": 0, "left": 0, "modelb": 1, "b": 1, "right": 1}
OUTCOMES |= dict.fromkeys(("tie", "tiebothbad", "bothbad", "draw"), 2)


class BattleCounter:
    def __init__(self, limits: EvaluatorSettings, *, hard_english: bool) -> None:
        self._limits, self._hard_english = limits, hard_english
        self._names: dict[str, str] = {}
        self._counts: Counter[tuple[str, str, int]] = Counter()

    def add(self, fields: Fields) -> None:
        """Counts one piece of a table of battles, or of their counts."""
        table = fields.table
        first, second = (fields[side].map(self._key, object) for side in ("model_a", "model_b"))
        require_filled(table, np.flatnonzero((first == "") | (second == "")), "model")
        wanted = first != second
        if self._hard_english:
            if not fields.has("hard_english"):
                raise InputError("--hard-english needs Arena's own battle log, with its tags. Drop it for this file.")
            wanted &= fields["hard_english"].map(lambda text: text == "true", bool)
        outcomes = self._winners(fields, first, second) if fields.has("winner") else self._totals(fields)
        for row, outcome in zip(*np.nonzero((outcomes > 0) & wanted[:, None]), strict=True):
            self._counts[first[row], second[row], int(outcome)] += int(outcomes[row, outcome])

    def gold(self, notes: list[str]) -> Gold:
        keys = sorted({key for first, second, _ in self._counts for key in (first, second)})
        if not keys:
            raise InputError("No battle is left to count. Check the file, and any filter.")
        positions = {key: at for at, key in enumerate(keys)}
        wins, ties = np.zeros((2, len(keys), len(keys)))
        for (first, second, outcome), count in self._counts.items():
            a, b = positions[first], positions[second]
            if outcome == 2:
                ties[min(a, b), max(a, b)] += count
            else:
                wins[(b, a) if outcome else (a, b)] += count
        systems = tuple(self._names[key] for key in keys)
        groups = bradley_terry.linked_groups(wins + ties)
        if (apart := np.flatnonzero(groups != np.bincount(groups).argmax())).size:
            names = listed((quoted(systems[at]) for at in apart), len(apart))
            raise InputError(f"No chain of battles links {names} to the other systems. Add battles, or drop them.")
        notes.append(f"Rated {len(keys)} systems from {counted(int(wins.sum() + ties.sum()), 'battle')}.")
        return Gold("battles", systems, *elo.ratings(wins, ties), wins)

    def _key(self, text: str) -> str:
        self._names.setdefault(key := fold(text), clean(text))
        if len(self._names) > self._limits.max_systems:
            raise self._limits.past("max_systems", "The gold")
        return key

    def _winners(self, fields: Fields, first: Floats, second: Floats) -> Floats:
        table, winner = fields.table, fields["winner"]
        named = winner.map(fold, object)
        coded = winner.map(lambda text: OUTCOMES.get(letters_and_digits(text), -1))
        outcome = np.where(named == first, 0, np.where(named == second, 1, coded))
        cure = "Write model_a, model_b, tie or the winner's name."
        table.findings.add(
            np.flatnonzero(outcome < 0), lambda row: f"{table.where(row)}: {quoted(winner[row])} is no winner. {cure}"
        )
        one_hot: Floats = (outcome[:, None] == np.arange(3)).astype(float)
        return one_hot

    def _totals(self, fields: Fields) -> Floats:
        table = fields.table
        counts = np.zeros((len(table), 3))
        for at, name in enumerate(("wins_a", "wins_b", "ties")):
            if name != "ties" or fields.has(name):
                counts[:, at] = np.nan_to_num(number_reader(table).read(fields[name], name))
        wrong = ((counts < 0) | (counts != np.round(counts)) | (counts > 1e12)).any(axis=1)
        table.findings.add(np.flatnonzero(wrong), lambda row: f"{table.where(row)}: counts must be whole, from 0 up.")
        return counts
