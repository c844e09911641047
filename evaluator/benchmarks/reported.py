"""The figures that a paper reports for its judges, kept beside the benchmark."""

import re
from collections.abc import Sequence
from pathlib import Path

from evaluator.core.files import read_text_csv
from evaluator.core.results import Estimate, Result
from evaluator.core.scores import Judge

REASON = "The paper's own figure, not measured here."
_CLOSED_WEIGHTS = re.compile(r"gpt-|o\d-|claude|gemini")


def reported_results(folder: Path, figures: Sequence[str]) -> list[Result]:
    if not (folder / "reported.csv").exists():
        return []
    return [
        Result(
            judge=judge_from_paper(row["name"], row["realization"], row["model"] or None),
            reason=REASON,
            reported=True,
            figures={name: Estimate(value=float(row[name])) if row.get(name) else None for name in figures},
        )
        for row in read_text_csv(folder / "reported.csv").to_dict("records")
    ]


def judge_from_paper(name: str, realization: str | None, model: str | None) -> Judge:
    """The papers' judges have open weights but for three makers', and a dense model's name gives its size."""
    judge = Judge(name=name, realization=realization, model=model)
    size = re.search(r"(?:^|[-_/])(\d+(?:\.\d+)?)b(?![a-z])", f"{name}-{model}".lower())
    open_weights = _CLOSED_WEIGHTS.match(judge.model_id) is None
    return judge.model_copy(update={"size": float(size[1]) if size else None, "open_weights": open_weights})
