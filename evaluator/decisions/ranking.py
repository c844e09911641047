"""From a judge's scores, and people's labels if there are any, to a ranking of the systems."""

import itertools

import numpy as np

from evaluator.core.comparisons import Difference
from evaluator.core.errors import InputError
from evaluator.core.names import counted, listed, quoted
from evaluator.core.results import METHOD_VERSION, Estimate, estimate, verdict_of
from evaluator.decisions.result import Correction, Gap, Leaning, RankedSystem, SystemRanking
from evaluator.decisions.tables import HumanScores, JudgedResponses
from evaluator.stats import aggregation, agreement, prediction_powered, resampling
from evaluator.stats.arrays import Floats
from evaluator.stats.prediction_powered import Means

MIN_LABELS = 10
MIN_SCORES = 2
FULL_COVERAGE = 0.9
JUDGE_ALONE = (
    "This is the judge's view alone. The intervals allow for the choice of instructions, and not for the judge's bias, "
    "which can make a wrong winner look clear."
)
MUST_BE_RANDOM = (
    "The labels must be a random sample of each system's responses. "
    "If someone chose them, such as the hard or doubtful ones, these figures are wrong."
)


def rank(judged: JudgedResponses, labels: HumanScores | None = None) -> SystemRanking:
    check_rankable(judged)
    alone = Means.of(judged.values)
    notes = [*judged.judge.notes, *_coverage_notes(judged)]
    if labels is None:
        means, correction, needed = alone, None, np.full(alone.gaps.shape, np.nan)
        human = np.full(judged.values.shape, np.nan)
        notes.insert(0, JUDGE_ALONE)
    else:
        human = _usable_labels(judged, labels)
        weight = prediction_powered.slope(human, judged.values)
        means = prediction_powered.corrected(judged.values, human, weight)
        correction = _correction(judged, human, weight, alone, means)
        needed = prediction_powered.labels_to_settle(judged.values, human, weight)
        notes = [MUST_BE_RANDOM, *notes, *labels.notes, *_label_notes(judged, labels, human)]
    return SystemRanking(
        judge=judged.judge.label,
        signature=f"own systems|method:{METHOD_VERSION}|{'prediction-powered' if correction else 'mean'}",
        systems=_systems(judged, human, means),
        gaps=_gaps(judged.systems, means, needed),
        correction=correction,
        notes=tuple(notes),
    )


def check_rankable(judged: JudgedResponses) -> None:
    if len(judged.systems) < 2:
        raise InputError(f"The scores are of one system, {quoted(judged.systems[0])}. Add another to compare it with.")
    cure = f"An interval needs {MIN_SCORES}. Score more, or drop the system."
    _require(judged.systems, judged.values, MIN_SCORES, "score", cure)


def _require(systems: list[str], values: Floats, fewest: int, noun: str, cure: str, *notes: str) -> None:
    counts = np.sum(~np.isnan(values), axis=0).tolist()
    if short := [(name, count) for name, count in zip(systems, counts, strict=True) if count < fewest]:
        shown = listed((f"{quoted(name)} has {counted(count, noun)}" for name, count in short), len(short))
        raise InputError(f"{shown}. {cure}", *notes)


def _usable_labels(judged: JudgedResponses, labels: HumanScores) -> Floats:
    human = np.where(np.isnan(judged.values), np.nan, labels.values)
    cure = (
        f"A correction needs {MIN_LABELS} or more for each system, on responses that the judge scored. "
        "Label more: --sample N writes a sheet."
    )
    _require(judged.systems, human, MIN_LABELS, "label", cure, *labels.notes)
    return human


def _coverage_notes(judged: JudgedResponses) -> list[str]:
    total = len(judged.instructions)
    counts = np.sum(~np.isnan(judged.values), axis=0).tolist()
    notes = []
    if short := [at for at, count in enumerate(counts) if count < FULL_COVERAGE * max(counts)]:
        shown = listed((f"{quoted(judged.systems[at])} on {counts[at]:,}" for at in short), len(short))
        notes.append(
            f"Of {total:,} instructions, the judge scored {shown}. "
            "If the missing ones are harder or easier than the rest, the gaps are wrong."
        )
    elif unscored := judged.values.size - sum(counts):
        notes.append(f"Left out {counted(unscored, 'response')} with no score, of {judged.values.size:,}.")
    if min(counts) < MIN_LABELS:
        notes.append(f"With as few as {min(counts)} scores for a system, the intervals tend to be too narrow.")
    return notes


def _label_notes(judged: JudgedResponses, labels: HumanScores, human: Floats) -> list[str]:
    labelled = ~np.isnan(human)
    notes = []
    if unused := int(np.sum(~np.isnan(labels.values) & ~labelled)):
        notes.append(f"Ignored {counted(unused, 'label')} of responses that the judge did not score.")
    if np.array_equal(human[labelled], judged.values[labelled]):
        notes.append("Every label equals the judge's score. Check that the labels' score column holds people's.")
    return notes


def _systems(judged: JudgedResponses, human: Floats, means: Means) -> tuple[RankedSystem, ...]:
    beats, margins = means.beats, means.margins
    scored, labelled = (np.sum(~np.isnan(values), axis=0) for values in (judged.values, human))
    return tuple(
        RankedSystem(
            name=judged.systems[at],
            score=Estimate(
                value=means.values[at], low=means.values[at] - margins[at], high=means.values[at] + margins[at]
            ),
            rank=1 + np.sum(means.gaps[:, at] > 0),
            rank_range=(1 + beats[:, at].sum(), len(beats) - beats[at].sum()),
            scored=scored[at],
            labelled=labelled[at],
        )
        for at in _best_first(means)
    )


def _gaps(systems: list[str], means: Means, needed: Floats) -> tuple[Gap, ...]:
    gaps = []
    for first, second in itertools.combinations(_best_first(means), 2):
        value, margin = means.gaps[first, second], means.gap_margins[first, second]
        low, high = value - margin, value + margin
        more = needed[first, second] - min(means.counts[first], means.counts[second])
        gaps.append(
            Gap(
                first=systems[first],
                second=systems[second],
                difference=Difference(value=value, low=low, high=high, verdict=verdict_of(low, high)),
                more_labels=None if low > 0 or np.isnan(more) else int(more),
            )
        )
    return tuple(gaps)


def _best_first(means: Means) -> list[int]:
    ahead = np.sum(means.gaps > 0, axis=0)
    return sorted(range(len(ahead)), key=lambda at: ahead[at])


def _correction(judged: JudgedResponses, human: Floats, weight: float, alone: Means, means: Means) -> Correction:
    rows = ~np.isnan(human).all(axis=1)
    sample = judged.values[rows], human[rows]
    draws = resampling.resample_counts(int(rows.sum()), resampling.ITEMS)
    weights = np.vstack([aggregation.each_once(sample[0]), draws])
    accuracies, spearmans = agreement.pair_accuracies(*sample, weights), agreement.spearmans(*sample, weights)
    width_alone = Means.of(sample[1]).gap_margins.sum()
    names = judged.systems
    return Correction(
        judge_alone=_systems(judged, human, alone),
        overturned=tuple((names[winner], names[loser]) for winner, loser in np.argwhere(means.beats & alone.beats.T)),
        weight=weight,
        pair_accuracy=estimate(accuracies[0], accuracies[1:]),
        spearman=estimate(spearmans[0], spearmans[1:]),
        leanings=_leanings(names, *sample),
        narrower_by=1 - means.gap_margins.sum() / width_alone if width_alone else 0,
    )


def _leanings(systems: list[str], judge: Floats, human: Floats) -> tuple[Leaning, ...]:
    """The systems that the judge favours over most of the others, or most of the others over. Most favoured first."""
    favoured, points = prediction_powered.favouritism(judge, human)
    others = len(systems) - 1
    leaning = np.maximum(favoured.sum(axis=1), favoured.sum(axis=0)) > others / 2
    found = (Leaning(system=systems[at], points=points[at].sum() / others) for at in np.flatnonzero(leaning))
    return tuple(sorted(found, key=lambda each: -each.points))
