"""A judge's scores against the range of its realization, on either track."""

import numpy as np

from evaluator.core.names import counted, quoted
from evaluator.core.realizations import REALIZATIONS, Realization
from evaluator.core.scores import Judge
from evaluator.reading.columns import Fields
from evaluator.reading.judges import ReadOptions
from evaluator.stats.arrays import Floats, Ints

# Its released scores are taken as they stand, whatever scale they are on.
JUSTRANK_HEADERS = {"arena_hard_question_id", "judge_model", "judge_realization", "judgment_score"}


def on_scale(fields: Fields, options: ReadOptions, judge: Judge, given: Floats, rows: Ints) -> tuple[Floats, list[str]]:
    """The scores, with higher as better, and notes. One out of range is a problem. `rows` holds their table rows."""
    table = fields.table
    notes = []
    scale = REALIZATIONS.get(judge.realization or "", Realization())
    outside = np.flatnonzero((given < scale.low) | (given > scale.high))
    span = f"{judge.realization}'s range, {scale.low:g} to {scale.high:g}"
    if judge.realization and judge.realization not in REALIZATIONS and not np.isnan(given).all():
        notes.append(f"{quoted(judge.realization)} is not a known realization, so its range was not checked.")
    if options.check_range and not JUSTRANK_HEADERS.issubset(table.headers):
        cure = "Correct it, leave it blank, or declare no realization."
        table.findings.add(
            outside, lambda at: f"{table.where(rows[at])}: the score {given[at]:g} is outside {span}. {cure}"
        )
    elif outside.size:
        notes.append(f"Kept {counted(len(outside), 'score')} outside {span}.")
    if not options.lower_is_better:
        return given, notes
    flipped = (scale.low + scale.high if np.isfinite(scale.low) else 0) - given
    return flipped, [*notes, "The scale was flipped, since lower is better in the file."]
