"""Writes a pairs benchmark folder from a table of people's preferences."""

import hashlib
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evaluator.benchmarks import folder as folders
from evaluator.benchmarks.reviewer_notes import write_notes
from evaluator.benchmarks.split import write_split
from evaluator.benchmarks.texts import KNOWN_FIELDS, is_response
from evaluator.core.errors import InputError, validated
from evaluator.core.names import MAX_NAME_LENGTH, clean, counted, fold, quoted
from evaluator.core.options import option
from evaluator.pairs.data import COLUMNS_FILE, PAIRS_FILE, Pair
from evaluator.pairs.preferences import Comparison, Preferences
from evaluator.reading.owners import holds_notes
from evaluator.stats.agreement import krippendorff_alpha

QUESTION = "Which judge prefers the responses that people prefer?"
# Without a criterion, the prompts for pairs ask which response is correct.
OVERALL = "Overall quality: how well the response serves the user."
TIED = "that people called a tie, or on which the raters are split"


def create_pairs(
    folder: Path, read: Preferences, about: folders.About, name: str | None, title: str | None
) -> list[str]:
    """Returns notes on what was read and left out."""
    folders.check_vacant(folder)
    name = folders.benchmark_name(folder, name)
    notes = list(read.notes)
    merged = _merged(read.comparisons)
    reasons = list(map(_why_left_out, merged))
    left_out = Counter(filter(None, reasons))
    notes += [f"Left out {counted(count, 'pair')} {reason}." for reason, count in left_out.items()]
    pairs = _pairs(merged, reasons)
    if not pairs:
        raise InputError("No pair has a preferred response, so no judge can be measured. Check the columns.", *notes)
    criterion = about.criterion or read.criterion or OVERALL
    if not about.criterion:
        notes.append(f"Judges are told to rate {quoted(criterion)}. To change that, give {option('criterion')}.")
    fields = tuple(field for field in KNOWN_FIELDS if any(pair.fields.get(field) for pair in pairs))
    if fields:
        notes.append(f"Judges are shown each pair's {' and '.join(fields)}.")
    ties = f", without {counted(left_out[TIED], 'tie')}" if left_out[TIED] else ""
    described = validated(folders.About, about.model_dump() | {"criterion": criterion, "rated": about.criterion})
    manifest = folders.Manifest(
        **described.model_dump() | {"question": QUESTION},
        **_about_raters(merged, notes),
        name=name,
        track="pairs",
        title=clean(title or name)[:MAX_NAME_LENGTH],
        gold=f"people's preferences{ties}",
        has_preferences=True,
        fields=fields or None,
        aliases={header: field for header, field in read.aliases.items() if field in ("instruction", *fields)} or None,
    )
    with folders.new_folder(folder, manifest) as draft:
        (draft / PAIRS_FILE).write_text("".join(f"{pair.to_json()}\n" for pair in pairs), encoding="utf-8")
        kept = (each for each, reason in zip(merged, reasons, strict=True) if not reason)
        notes += _write_beside_pairs(draft, {pair.pair_id: each for pair, each in zip(pairs, kept, strict=True)})
    notes.append(f"{name} has {counted(len(pairs), 'pair')}. Its gold is {manifest.gold}.")
    if (groups := len({pair.group for pair in pairs})) > 1:
        notes.append(f"Its pairs are in {counted(groups, 'group')}, which intervals redraw whole.")
    return notes


def _write_beside_pairs(folder: Path, by_id: dict[str, Comparison]) -> list[str]:
    """Writes what no judge is shown, and returns notes on it."""
    columns = pd.DataFrame(list(map(_columns, by_id.values())), index=list(by_id))
    if len(columns.columns):
        columns.to_parquet(folder / COLUMNS_FILE)
    if len({fold(each.group) for each in by_id.values()}) > 1:
        write_split(folder, {item: each.group for item, each in by_id.items() if each.group})
    cells = ((item, header, texts) for item, each in by_id.items() for header, texts in each.columns.items())
    notes = ((item, "", text) for item, header, texts in cells if holds_notes(header) for text in texts)
    return write_notes(folder, notes)


def _columns(each: Comparison) -> dict[str, str]:
    """Where the rows of one pair differ, as in their rater, the pair has all their values."""
    columns = {header: texts for header, texts in each.columns.items() if not holds_notes(header)}
    return {header: ", ".join(sorted(set(filter(str.strip, texts)))) for header, texts in columns.items()}


def _why_left_out(each: Comparison) -> str | None:
    if not all(map(is_response, each.responses)):
        return "with a blank response"
    if not each.votes:
        return "without a preference"
    (_, most), *others = Counter(each.votes).most_common()
    if each.votes.count(0) == most or (others and others[0][1] == most):
        return TIED
    return "of two equal responses" if each.responses[0].strip() == each.responses[1].strip() else None


def _digest(each: Comparison, *responses: str) -> str:
    return hashlib.sha256(json.dumps([each.prompt, each.fields, *sorted(responses)]).encode()).hexdigest()[:16]


def _merged(comparisons: list[Comparison]) -> list[Comparison]:
    """Rows with the same texts are votes on one pair, whichever response each shows first."""
    merged: dict[str, Comparison] = {}
    for each in comparisons:
        pair = merged.setdefault(_digest(each, *each.responses), replace(each, votes=[], columns={}))
        for header, texts in each.columns.items():
            pair.columns.setdefault(header, []).extend(texts)
        pair.votes.extend((each if each.responses == pair.responses else each.swapped()).votes)
    # Sides that follow from the texts alone say nothing of the label, and stay when rows or labels change.
    return [
        each.swapped() if not each.has_sides and _digest(each, a) > _digest(each, b) else each
        for each in merged.values()
        for a, b in [each.responses]
    ]


def _pairs(merged: list[Comparison], left_out: list[str | None]) -> list[Pair]:
    uses = Counter(fold(each.id) for each in merged)
    kept = [each for each, reason in zip(merged, left_out, strict=True) if not reason]

    def pair_id(each: Comparison) -> str:
        digest = _digest(each, *each.responses)
        if not each.id or fold(each.id) == fold(each.prompt):
            return f"p{digest}"
        return each.id if uses[fold(each.id)] == 1 else f"{each.id}-{digest[:8]}"

    return [
        Pair(pair_id(each), "", each.prompt, *each.responses, sum(each.votes) > 0, fields=each.fields, group=group)
        for each, group in zip(kept, _groups(kept), strict=True)
    ]


def _groups(kept: list[Comparison]) -> list[int | None]:
    """Pairs of one prompt, or of one named group, are not independent. Only numbers are kept: a name may be private."""
    numbers: dict[tuple[str, str], int] = {}
    keys = (("group", fold(each.group)) if each.group else ("prompt", _digest(each)) for each in kept)
    found = [numbers.setdefault(key, len(numbers)) for key in keys]
    return [number if 1 < len(numbers) < len(kept) else None for number in found]


def _about_raters(merged: list[Comparison], notes: list[str]) -> dict[str, Any]:
    counts = [len(each.votes) for each in merged]
    if max(counts) < 2:
        return {}
    votes = np.array([vote for each in merged for vote in each.votes], float)
    alpha = krippendorff_alpha(np.repeat(np.arange(len(merged)), counts), votes)
    agreement = "" if np.isnan(alpha) else f" Their Krippendorff's alpha is {alpha:.2f}."
    notes.append(f"Up to {max(counts)} raters compared a pair, and their commonest choice counts.{agreement}")
    return {"raters": max(counts), "rater_agreement": None if np.isnan(alpha) else round(alpha, 6)}
