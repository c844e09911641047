"""Finds the columns that repeat people's labels under another name, and so would show a judge the gold."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy

from evaluator.benchmarks.texts import KNOWN_FIELDS, Texts
from evaluator.core.names import NameIndex, fold, listed, quoted
from evaluator.ranking.gold import Gold
from evaluator.reading.values import LIKERT, PASS_FAIL, PLAIN_NUMBER, is_blank, score_of_word
from evaluator.stats.arrays import Floats, Ints

Cell = tuple[str, str]
# How rarely chance must give a match. One value for each label is the plainest copy, and needs the least evidence.
CHANCE_OF_RECODING, CHANCE_OF_MATCH, CHANCE_OF_LIKENESS = 0.05, 0.005, 0.0001
MAX_CATEGORIES = 12
MAX_RATERS = 10
MAX_EXAMINED = 5000
POSITION = "position"
RANK_AGREEMENT = 0.6  # four pairs in five


def without_fields(texts: Texts, names: Collection[str], notes: list[str]) -> Texts:
    if names:
        shown = listed(map(quoted, names), len(names))
        notes.append(f"No judge or template is given what holds or repeats people's labels: {shown}.")
    fields = {name: values for name, values in texts.fields.items() if name not in names}
    return replace(
        texts, fields=fields, aliases={key: name for key, name in texts.aliases.items() if name not in names}
    )


def repeating_gold(texts: Texts, gold: Gold) -> list[str]:
    """The further fields that repeat the mean label, one rater's labels, or the systems' ratings."""
    if not texts.fields:
        return []
    rated = NameIndex(gold.systems, gold.aliases)
    systems = {system: rated.find_loosely(system) for system in {system for _, system in texts.responses}}
    cells = {(_key(item), systems[system]): (item, system) for item, system in texts.responses}
    labels = [
        {cells[key]: score for key, score in each.items() if key in cells} for each in _labels_by_rater(gold, rated)
    ]

    def repeats_ratings(values: Mapping[Cell, str]) -> bool:
        pairs = {(systems[system], text) for (_, system), text in values.items() if systems[system] >= 0}
        if len(pairs) > len({at for at, _ in pairs}):
            return False
        ratings = gold.ratings[[at for at, _ in pairs]]
        numbers = np.array([_number(text) for _, text in pairs])
        is_copy = len(pairs) > 1 and bool(np.allclose(numbers, ratings, rtol=0.001))
        return is_copy or _is_in_order(numbers, ratings)

    def is_a_rank(name: str) -> bool:
        if fold(name) != POSITION:
            return False
        rated_cells = {cell: gold.ratings[at] for (_, at), cell in cells.items() if at >= 0}
        return _orders_alike(texts.fields[name], labels[0] if labels else rated_cells)

    return [
        name
        for name, values in texts.fields.items()
        if _repeats_any(name, values, labels) or repeats_ratings(values) or is_a_rank(name)
    ]


def repeating_fields(texts: Texts, labels: Collection[str]) -> list[str]:
    """The further fields that repeat one of those in `labels`."""
    scores = [
        {cell: number for cell, text in texts.fields[name].items() if not np.isnan(number := _number(text))}
        for name in labels
    ]
    return [name for name, values in texts.fields.items() if name not in labels and _repeats_any(name, values, scores)]


def _key(item: str) -> str:
    return fold(item).removesuffix(".0")


def _labels_by_rater(gold: Gold, rated: NameIndex) -> Iterator[dict[tuple[str, int], float]]:
    if gold.labels is None:
        return
    keys = ["instruction", "system"]
    labels = gold.labels.assign(
        instruction=gold.labels["instruction"].map(_key), system=gold.labels["system"].map(rated.find)
    )
    turns = labels.groupby(keys).cumcount()
    raters = [labels[turns == turn] for turn in range(min(turns.max() + 1, MAX_RATERS))] if turns.any() else []
    for each in (labels, *raters):
        means = each.groupby(keys)["score"].mean().round(12)
        yield dict(zip(means.index, means, strict=True))


def _repeats_any(name: str, values: Mapping[Cell, str], targets: list[dict[Cell, float]]) -> bool:
    for labels in targets:
        # Systems that share an instruction's text and its label are one piece of evidence.
        rows = sorted({(cell[0], fold(values.get(cell, "")[:200]), label) for cell, label in labels.items()})
        rows = rows[:: len(rows) // MAX_EXAMINED + 1]
        texts = np.array(["" if is_blank(text) else text for _, text, _ in rows], object)
        if repeats(texts, np.array([label for _, _, label in rows]), is_shown=name in KNOWN_FIELDS):
            return True
    return False


def repeats(texts: Floats, labels: Floats, *, is_shown: bool = False) -> bool:
    """Whether folded texts give the labels away. A reference or context `is_shown`, and only a plain copy counts."""
    filled = texts != ""
    if len(set(labels)) < 2 or not filled.any():
        return False
    if not is_shown and not filled.all() and (_is_recoding(filled, labels) or _is_recoding(texts, labels)):
        return True  # such as a kind of fault, which only the failed responses have
    texts, labels = texts[filled], labels[filled]
    openings = np.array([re.split(r"\s*[:,.;(]|\s-", text, maxsplit=1)[0] for text in texts], object)
    if all(opening in PASS_FAIL or opening in LIKERT for opening in openings):
        texts = openings
        if np.mean(np.array([_number(text) for text in texts]) == labels) >= 0.75:
            return True
    if is_shown:
        return len(set(texts)) <= len(set(labels)) and _is_recoding(texts, labels)
    numbers = np.array([_number(text) for text in texts])
    return _is_recoding(texts, labels) or _is_in_order(numbers, labels) or _is_another_rater(numbers, labels)


def _number(text: str) -> float:
    plain = text.strip().removesuffix("%").replace(",", ".")
    number = float(plain) if re.match(PLAIN_NUMBER, plain) else score_of_word(text)
    return np.nan if number is None or np.isinf(number) else number


def _is_recoding(texts: Floats, labels: Floats) -> bool:
    """Whether the texts settle the labels, or the labels the texts, or nearly so on a large table."""
    (rows, kinds), (columns, levels) = pd.factorize(texts), pd.factorize(labels)
    if min(len(kinds), len(levels)) < 2 or len(kinds) > max(MAX_CATEGORIES, len(levels)):
        return False
    counts = np.zeros((len(kinds), len(levels)), np.int32)
    np.add.at(counts, (rows, columns), 1)
    bar = CHANCE_OF_RECODING if len(kinds) == len(levels) else CHANCE_OF_MATCH
    if min(_chance_of_settling(counts), _chance_of_settling(counts.T)) < bar:
        return True
    errors, errors_without = len(rows) - counts.max(axis=1).sum(), len(rows) - counts.sum(axis=0).max()
    return bool(errors <= 0.15 * errors_without and scipy.stats.chi2_contingency(counts).pvalue < CHANCE_OF_LIKENESS)


def _chance_of_settling(counts: Ints) -> float:
    """The chance that each row has its counts in one column, if the two were unrelated. It is 1 where they do not."""
    if ((counts > 0).sum(axis=1) > 1).any():
        return 1.0
    shares = counts.sum(axis=0) / counts.sum()
    return float((shares ** counts.sum(axis=1, keepdims=True)).sum(axis=1).prod())


def _is_in_order(numbers: Floats, labels: Floats) -> bool:
    """Whether one is the other on another scale, or cut at a threshold, either way up."""
    if np.isnan(numbers).any() or min(len(set(numbers)), len(set(labels))) < 2:
        return False
    for fine, coarse in ((numbers, labels), (labels, numbers)):
        order = np.argsort(fine)
        steps = np.diff(coarse[order])
        if ((steps >= 0).all() or (steps <= 0).all()) and not steps[np.diff(fine[order]) == 0].any():
            sizes = np.unique(coarse, return_counts=True)[1]
            log_chance = scipy.special.gammaln(sizes + 1).sum() - scipy.special.gammaln(len(coarse) + 1)
            if 2 * np.exp(log_chance) < CHANCE_OF_MATCH:
                return True
    return False


def _orders_alike(values: Mapping[Cell, str], labels: Mapping[Cell, float]) -> bool:
    """Whether the values rank each instruction's responses much as the labels do, either way up."""
    rows = [(cell[0], _number(values.get(cell, "")), label) for cell, label in labels.items()][:MAX_EXAMINED]
    table = pd.DataFrame(rows, columns=["item", "number", "label"])
    pairs = table.merge(table, on="item")
    signs = np.sign((pairs["number_x"] - pairs["number_y"]) * (pairs["label_x"] - pairs["label_y"]))
    return bool(abs(signs[signs != 0].mean()) >= RANK_AGREEMENT)


def _is_another_rater(numbers: Floats, labels: Floats) -> bool:
    """Whether the numbers are on the labels' scale, and agree with them as closely as raters do."""
    if np.isnan(numbers).any() or min(len(set(numbers)), len(set(labels))) < 2:
        return False
    if numbers.min() < np.floor(labels.min()) or numbers.max() > np.ceil(labels.max()):
        return False
    found = scipy.stats.pearsonr(numbers, labels)
    return bool(abs(found.statistic) >= 0.7 and found.pvalue < CHANCE_OF_LIKENESS and len(labels) >= 10)
