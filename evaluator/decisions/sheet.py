"""A random sample of the judged responses, for people to label."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evaluator.core.errors import InputError
from evaluator.core.names import counted
from evaluator.decisions.ranking import MIN_LABELS, check_rankable
from evaluator.decisions.tables import HumanScores, JudgedResponses
from evaluator.stats.resampling import SEED

TEXT_FIELDS = ("instruction", "response")


def labelling_sheet(
    judged: JudgedResponses, size: int, labels: HumanScores | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """`size` responses of each system, shuffled, and notes on them. Scores already in `labels` are filled in.

    All systems follow one seeded order of the instructions, so they pair up, and a larger sheet holds a smaller one.
    """
    check_rankable(judged)
    if size < MIN_LABELS:
        raise InputError(f"A correction needs {MIN_LABELS} or more labels for each system. Raise --sample.")
    random = np.random.RandomState(SEED)
    order = random.permutation(len(judged.instructions))
    scored = ~np.isnan(judged.values[order])
    chosen = np.zeros(scored.shape, bool)
    chosen[order] = scored & (np.cumsum(scored, axis=0) <= size)
    human = labels.values if labels else np.full(chosen.shape, np.nan)
    instructions, systems = random.permutation(np.argwhere(chosen | ~np.isnan(human))).T
    rows = judged.rows[instructions, systems]
    texts = {
        field: [column[row] if row >= 0 else "" for row in rows]
        for field in TEXT_FIELDS
        if (column := judged.fields.get(field))
    }
    # The system comes last, where it is easy to hide from whoever labels.
    sheet = pd.DataFrame(
        {
            "instruction_id": [judged.instructions[at] for at in instructions],
            **texts,
            "score": human[instructions, systems],
            "system": [judged.systems[at] for at in systems],
        }
    )
    return sheet, _notes(size, int(scored.sum(axis=0).min()), list(texts))


def _notes(size: int, fewest: int, texts: Sequence[str]) -> list[str]:
    notes = []
    if fewest < size:
        notes.append(f"A system has only {counted(fewest, 'scored response')}, so the sheet holds all of them.")
    if "response" not in texts:
        notes.append("The scores have no response column, so the sheet names each response and does not show it.")
    return notes
