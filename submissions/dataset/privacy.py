"""What a board leaves out of the rows and scores of a team's own benchmark."""

import re
from dataclasses import replace

from evaluator.benchmarks.benchmark import OPAQUE_IDS, Benchmark
from evaluator.core.scores import Judge, Scores
from submissions.dataset.entries import Entry

_WITHHELD = '"labels_withheld":true'
_UNKNOWN_IDS = re.compile(r"^(Ignored [\d,]+ unknown (?:instruction|pair)s?): .*", re.DOTALL)


def public_entry(benchmark: Benchmark, entry: Entry) -> Entry:
    """The row as visitors may see it. It is the same object if there is nothing to leave out."""
    if (judge := _public_judge(benchmark, entry.judge)) is not entry.judge:
        entry = entry.model_copy(update={"judge": judge})
    if not benchmark.withholds_labels or _WITHHELD in entry.diagnostics_json or entry.diagnostics_json == "{}":
        return entry
    diagnostics = entry.diagnostics.model_copy(
        update={"disagreements": None, "mistakes": None, "labels_withheld": True}
    )
    marks = entry.marks and entry.marks.without_cases()
    return entry.model_copy(update={"diagnostics_json": diagnostics.to_json(), "marks": marks})


def public_scores(benchmark: Benchmark, scores: Scores) -> Scores:
    return replace(scores, judge=_public_judge(benchmark, scores.judge))


def lacks_shared_labels(benchmark: Benchmark, entry: Entry) -> bool:
    """Whether the row was published before its benchmark came to share its labels."""
    return benchmark.has_own_labels and not benchmark.withholds_labels and _WITHHELD in entry.diagnostics_json


def has_text_ids(benchmark: Benchmark, entry: Entry) -> bool:
    """Whether the row's score file was written by a release that showed texts as ids."""
    return benchmark.hides_ids and OPAQUE_IDS not in (entry.signature or "")


def _public_judge(benchmark: Benchmark, judge: Judge) -> Judge:
    if judge.criterion and judge.criterion == benchmark.manifest.criterion and not benchmark.public_criterion:
        judge = judge.model_copy(update={"criterion": None})
    if not benchmark.hides_ids:
        return judge
    # Where texts serve as ids, those of a file that the benchmark lacks are texts too.
    notes = tuple(_UNKNOWN_IDS.sub(r"\1.", note) for note in judge.notes)
    return judge if notes == judge.notes else judge.model_copy(update={"notes": notes})
