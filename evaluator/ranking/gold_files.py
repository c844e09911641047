"""Reads a gold in any of its forms, recognised by its columns."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from evaluator.benchmarks.reviewer_notes import Note, notes_in
from evaluator.core.errors import InputError
from evaluator.core.names import NameIndex, fold, letters_and_digits, quoted
from evaluator.core.options import option
from evaluator.core.settings import EvaluatorSettings
from evaluator.ranking.gold import BattleCounter, Gold, GoldKind
from evaluator.reading.columns import Fields, Vocabulary, unnamed_labels
from evaluator.reading.files import TableSource, read_parts
from evaluator.reading.scores.cells import (
    SUMMARIES,
    Labels,
    cell_labels,
    group_names,
    long_cells,
    of_one_criterion,
    refuse_twin_ids,
)
from evaluator.reading.scores.own_tables import read_own_table, with_only_system
from evaluator.reading.scores.raters import ALL_RATERS
from evaluator.reading.scores.rows import drop_repeats, number_reader
from evaluator.reading.table import Findings, Part, Table
from evaluator.stats.aggregation import pair_wins
from evaluator.stats.agreement import krippendorff_alpha
from evaluator.stats.arrays import mean_of_defined, ratio

FORMS = (
    "system, rating (Elo scale); system, score; system, rank; instruction_id, system, score; "
    "model_a, model_b, winner; or model_a, model_b, wins_a, wins_b, ties"
)
MIN_ELO = 100


def about_labels(gold: Gold, notes: list[str]) -> dict[str, Any]:
    """The manifest's fields that need each rater's own label, since the folder keeps only their mean."""
    if gold.labels is None:
        return {}
    responses, labels = gold.labels["response"].to_numpy(), gold.labels["score"].to_numpy()
    _, response_of, counts = np.unique(responses, return_inverse=True, return_counts=True)
    about: dict[str, Any] = {"pass_fail": bool(np.isin(labels, (0, 1)).all())}
    if about["pass_fail"]:
        shares = np.bincount(response_of, labels) / counts
        split = f" Their raters are evenly split on {even:,} more." if (even := (shares == 0.5).sum()) else ""
        notes.append(
            f"People passed {(shares > 0.5).sum():,} of the responses and failed {(shares < 0.5).sum():,}.{split}"
        )
    if counts.max() > 1:
        about["raters"] = int(counts.max())
        if not np.isnan(alpha := krippendorff_alpha(responses, labels)):
            about["rater_agreement"] = round(alpha, 6)
            notes.append(f"Up to {counts.max()} raters labelled a response. Their Krippendorff's alpha is {alpha:.2f}.")
    return about


def read_gold(
    source: TableSource,
    limits: EvaluatorSettings,
    vocabulary: Vocabulary,
    notes: list[str],
    *,
    hard_english: bool = False,
    headers: list[str] | None = None,
    groups: dict[str, str] | None = None,
    reviewer_notes: list[Note] | None = None,
    encoding: str | None = None,
    known: NameIndex | None = None,
    criterion: str | None = None,
) -> Gold:
    """Adds to `notes` what it left out, and to `headers`, `groups` and `reviewer_notes` those that it saw.

    A wide gold's headers must name some of the `known` systems. If only one is known, the gold need not name it.
    """
    headers = [] if headers is None else headers
    findings, vocabulary = Findings(), vocabulary.for_people()
    # Battles are only counted, so no size limit applies to them.
    unlimited = limits.model_copy(update={"max_unpacked_mb": np.inf, "max_rows": 10**15})
    parts = read_parts(source, unlimited, vocabulary, findings, encoding)
    first = list(itertools.islice(parts, 1))
    if first and Fields(Table(first, findings), vocabulary).has("model_a", "model_b"):
        headers += first[0].cells.column_names
        counter = BattleCounter(limits, hard_english=hard_english)
        battles: Iterable[Part] = itertools.chain(first, parts)
        if Fields(Table(first, findings), vocabulary).has("criterion"):
            battles = of_one_criterion(Fields(Table(battles, findings), vocabulary), criterion).parts
        for part in battles:
            counter.add(Fields(Table([part], findings), vocabulary))
            findings.raise_problems()
        findings.raise_problems()
        notes += findings.notes
        return counter.gold(notes)
    parts.close()
    if hard_english:
        raise InputError(
            f"{option('hard_english')} filters Arena's battle log, and this gold holds no battles. Drop it."
        )
    fields = read_own_table(source, limits, vocabulary, encoding)
    headers += fields.table.headers
    fields = Fields(of_one_criterion(fields, criterion), vocabulary)
    if known and len(known.names) == 1 and (fields.has("instruction_id") or fields.has("response")):
        fields = Fields(with_only_system(fields, known.names[0], "score"), vocabulary)
    if (unnamed := _unnamed_systems(fields, known)) is not None:
        notes.append("Took the column without a header to be the system.")
        fields = Fields(fields.table.renamed({unnamed: "system"}), vocabulary)
    per_response = fields.has("instruction_id") or not fields.has("system")
    if fields.has("system") and letters_and_digits(fields.header("instruction_id") or "") in ("id", "input", "prompt"):
        # With one row for each system, such a column numbers or describes the systems.
        per_response = len(fields["system"].texts) < len(fields.table)
    if per_response:
        found = ({} if groups is None else groups, [] if reviewer_notes is None else reviewer_notes)
        gold = _per_response(fields, limits, notes, known, *found)
    else:
        gold = _per_system(fields, limits, notes)
    notes += fields.table.findings.notes
    return gold


def _unnamed_systems(fields: Fields, known: NameIndex | None) -> str | None:
    """The header of the row labels, where they are systems, as in a leaderboard that pandas saved."""
    if fields.has("system") or (header := unnamed_labels(fields)) is None:
        return None
    if any(map(fields.has, ("rating", "score", "rank"))):
        return header
    labels = fields.table.column(header).distinct()[:100]
    return header if known and any(known.find(label) >= 0 for label in labels) else None


def _per_system(fields: Fields, limits: EvaluatorSettings, notes: list[str]) -> Gold:
    if (count := len(fields.table)) > 1 and fold(last := fields["system"][count - 1]) in SUMMARIES:
        notes.append(f"Left out the last row, {quoted(last)}, as a summary of those above.")
        fields = fields.among(np.arange(count - 1))
    table, reader = fields.table, number_reader(fields.table)
    forms = sorted(("rating", "score", "rank"), key=lambda name: not fields.is_chosen(name))
    field = next((name for name in forms if fields.has(name)), None)
    if field is None:
        raise InputError(
            f"The gold's columns ({fields.shown}) fit no known form. Use {FORMS}.",
            f"Or map one with {option('column', 'score=HEADER')}.",
        )
    fields.note_roles("system", field)
    systems = Labels.of(table, fields["system"], "system")
    if len(systems.names) > limits.max_systems:
        raise limits.over_limit("max_systems", "The gold")
    values = reader.read(fields[field], field) * (-1 if field == "rank" else 1)
    if field == "rating" and (values > MIN_ELO).any():
        column = fields[field]
        table.findings.add(
            np.flatnonzero(column.map(lambda text: bool(re.fullmatch(r"[1-9]\.\d{3}", text.strip())), bool)),
            lambda row: f"{table.where(row)}: the rating {quoted(column[row])} looks like thousands. Drop the point.",
        )
    low, high = np.full((2, len(table)), np.nan)
    if field == "rating" and fields.has("low", "high"):
        low, high = reader.read(fields["low"], "low"), reader.read(fields["high"], "high")
        table.findings.add(np.flatnonzero(low > high), lambda row: f"{table.where(row)}: low is above high. Swap them.")
    if "" in systems.names:
        table.findings.raise_problems()
    rows, repeats = drop_repeats(
        table,
        np.arange(len(table)),
        systems.codes,
        values,
        lambda row: quoted(systems.names[systems.codes[row]]),
        judges=False,
    )
    table.findings.raise_problems()
    kind: GoldKind = "ratings" if field == "rating" else "order"
    if kind == "ratings" and not (values > MIN_ELO).any():
        raise InputError(
            f"No rating is above {MIN_ELO}, so these are not on the Elo scale. "
            "Remove any thousands separators, or name the column score to use them as an order."
        )
    notes += repeats + [
        f"Left out {quoted(name)}: no {field}."
        for name, at in zip(systems.names, rows, strict=True)
        if np.isnan(values[at])
    ]
    alias_column = fields.get("aliases")
    aliases = {
        name: tuple(alias_column[row].replace("|", " ").split())
        for name, row in zip(systems.names, rows.tolist(), strict=True)
        if alias_column
    }
    gold = Gold(kind, tuple(systems.names), values[rows], low[rows], high[rows], aliases=aliases)
    return gold.among(np.flatnonzero(~np.isnan(gold.ratings)).tolist())


def _per_response(
    fields: Fields,
    limits: EvaluatorSettings,
    notes: list[str],
    known: NameIndex | None,
    groups: dict[str, str],
    reviewer_notes: list[Note],
) -> Gold:
    table = fields.table
    fields.header("score")  # a question about the columns needs no list of the forms
    try:
        cells = long_cells(fields, "score", limits, known or NameIndex(table.headers))
    except InputError as error:
        raise InputError(*error.problems, f"A gold's columns are {FORMS}.") from None
    items, systems = cell_labels(table, cells, limits, "The gold")
    if not fields.could_be("instruction", fields.header("instruction_id") or ""):
        refuse_twin_ids(table, cells, items, systems)
    groups |= {items.names[at]: name for at, name in group_names(fields, items).items()}
    scores = number_reader(table, cells.rows).read(cells.values, "score", words=True)
    table.findings.raise_problems()
    shape = (len(items.names), len(systems.names))
    scored = ~np.isnan(scores)
    at = (items.codes[cells.rows] * shape[1] + systems.codes)[scored]
    counts = np.bincount(at, minlength=shape[0] * shape[1])
    values = ratio(np.bincount(at, scores[scored], len(counts)), counts).reshape(shape)
    if (counts > 1).any():
        notes.append(f"Averaged the human scores of {(counts > 1).sum():,} responses that have several.")
        values = np.round(values, 12)  # so that the order of adding cannot break a tie
    means = mean_of_defined(values, axis=0)
    sizes = (~np.isnan(values)).sum(axis=0)
    variances = mean_of_defined((values - means) ** 2, axis=0)
    margin = 1.96 * np.sqrt(ratio(variances, np.maximum(sizes - 1, 0)))
    low, high = means - margin, means + margin
    by_response = pd.DataFrame(values, index=items.names, columns=systems.names)
    rated = np.array(systems.names, object)[systems.codes[scored]]
    asked = np.array(items.names, object)[at // shape[1]]
    labels = pd.DataFrame({"response": at, "instruction": asked, "system": rated, "score": scores[scored]})
    wins = pair_wins(values)
    gold = Gold("scores", tuple(systems.names), means, low, high, wins, response_scores=by_response, labels=labels)
    reviewer_notes += notes_in(fields, cells, items, systems)
    if (header := fields.header("score")) and header != ALL_RATERS:
        notes.append(f"Took people's labels from the column {quoted(header)}.")
    if not fields.has("response"):
        fields.note_roles("instruction_id", "system")
    return gold.among(np.flatnonzero(sizes).tolist())
