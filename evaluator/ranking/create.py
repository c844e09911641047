"""Writes a system-ranking benchmark folder from a team's own files."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from evaluator.benchmarks import folder as folders
from evaluator.benchmarks.reviewer_notes import Note, write_notes
from evaluator.benchmarks.split import SPLIT_FILE, write_split
from evaluator.benchmarks.texts import KNOWN_FIELDS, Texts
from evaluator.core.errors import InputError
from evaluator.core.names import MAX_NAME_LENGTH, NameIndex, clean, counted, fold, listed, opaque_id, quoted
from evaluator.core.options import option
from evaluator.core.settings import EvaluatorSettings
from evaluator.ranking.asking import TEMPLATE_FIELDS
from evaluator.ranking.benchmark import RankingBenchmark
from evaluator.ranking.data import HUMAN_SCORES
from evaluator.ranking.gold import Gold
from evaluator.ranking.gold_files import about_labels, read_gold
from evaluator.ranking.item_files import (
    naming,
    possible_systems,
    read_groups,
    read_item_files,
    read_items,
    read_reviewer_notes,
)
from evaluator.ranking.leaks import repeating_gold, without_fields
from evaluator.reading.columns import Vocabulary
from evaluator.reading.files import TableSource
from evaluator.reading.scores.rows import ReadOptions, find_id
from evaluator.stats.arrays import Ints
from evaluator.stats.resampling import MIN_SYSTEMS_FOR_INTERVALS

MIN_RANKED = 3  # with fewer systems there is no tau, and judges are measured answer by answer
GOLD_WORDS = {
    "ratings": "human ratings on the Elo scale",
    "order": "a human ordering of the systems",
    "scores": "each system's mean human score",
    "battles": "Bradley-Terry ratings from human battles",
}
WHERE_FROM = f"Say where the instructions come from, with {option('responses')} or {option('scores')}."


def create(
    folder: Path,
    gold_source: TableSource,
    settings: EvaluatorSettings,
    vocabulary: Vocabulary,
    *,
    scores: TableSource | list[TableSource] | None = None,
    responses: TableSource | None = None,
    base: str | None = None,
    name: str | None = None,
    title: str | None = None,
    anchor: str | None = None,
    hard_english: bool = False,
    encoding: str | None = None,
    about: folders.About | None = None,
    system: str | None = None,
) -> list[str]:
    """Returns notes on what was read and left out. Given alone, the gold's table holds the responses too."""
    folders.check_vacant(folder)
    name = folders.benchmark_name(folder, name)
    about = about or folders.About()
    is_one_table = responses is None and scores is None and base is None
    responses = gold_source if is_one_table else responses
    given = scores if responses is None else responses
    sources = [] if given is None else given if isinstance(given, list) else [given]
    if (base is None) == (not sources):
        raise InputError(WHERE_FROM)
    notes: list[str] = []
    headers: list[str] = []
    with_texts = responses is not None
    role = "responses" if with_texts else "scores"
    parent = None if base is None else _parent(base, settings)
    if parent is None:
        options = ReadOptions(encoding=encoding, vocabulary=vocabulary, system=system)
        with naming(sources, role):
            fields = read_item_files(sources, settings, options, with_texts=with_texts, criterion=about.criterion)
            if responses is gold_source and not fields.has("response"):
                hints = [f"Does it hold only the gold? {WHERE_FROM}"] if is_one_table else []
                raise InputError(*fields.lacks("response").problems, *hints)
            known = possible_systems(fields, settings)
    else:
        known = parent.systems
    gold_groups: dict[str, str] = {}
    reviewer_notes: list[Note] = []
    with naming([gold_source], "gold"):
        gold = read_gold(
            gold_source,
            settings,
            vocabulary,
            notes,
            hard_english=hard_english,
            headers=headers,
            groups=gold_groups,
            reviewer_notes=reviewer_notes,
            encoding=encoding,
            known=known,
            criterion=about.criterion,
        )
    if parent is None:
        rated = NameIndex(gold.systems, gold.aliases)
        with naming(sources, role):
            instructions, system_names, texts = read_items(fields, settings, notes, rated, with_texts=with_texts)
            named_groups = read_groups(fields, settings, rated, with_texts=with_texts) or gold_groups
            if with_texts and responses is not gold_source:
                reviewer_notes += read_reviewer_notes(fields, settings, rated)
        texts = texts and without_fields(texts, repeating_gold(texts, gold), notes)
        notes += fields.table.findings.notes
        groups = _group_numbers(instructions, named_groups)
        systems = NameIndex(system_names)
        headers += fields.table.headers
        ids_are_texts = fields.could_be("instruction", fields.header("instruction_id") or "")
    else:
        instructions, systems, texts, named_groups = parent.stored_ids, parent.systems, None, gold_groups
        groups = _group_numbers(instructions, gold_groups) if gold_groups else parent.groups
        ids_are_texts = set(parent.items).isdisjoint(instructions)
    vocabulary.check_choices(list(dict.fromkeys(headers)))
    gold = _match(gold, systems, parent.gold.aliases if parent else {}, notes)
    human_scores = _human_scores(gold, instructions, notes)
    is_few = len(gold.systems) < MIN_RANKED
    if is_few and (human_scores is None or human_scores["score"].nunique() < 2):
        problem = "No response has a label" if human_scores is None else "Every response has the same label"
        raise InputError(f"{problem}, so no judge can be told from another. Check the ids and the labels.", *notes)
    further, aliases = (parent.manifest.fields, parent.manifest.aliases) if parent else (None, None)
    if texts and all(texts.instructions.values()):
        further, aliases = tuple(texts.fields) or None, texts.aliases or None
    manifest = folders.Manifest(
        **_about(about, parent).model_dump(),
        **about_labels(gold, notes),
        fields=further,
        aliases=aliases,
        ids_are_texts=ids_are_texts,
        name=name,
        track="ranking",
        title=clean(title or name)[:MAX_NAME_LENGTH],
        gold="people's labels of its responses" if is_few else GOLD_WORDS[gold.kind],
        gold_kind=gold.kind,
        anchor=_anchor(anchor, parent.manifest.anchor if parent else None, gold),
        upstream=parent.manifest.upstream if parent else None,
        human_scores=None if human_scores is None else "folder",
    )
    with folders.new_folder(folder, manifest) as draft:
        gold.write(draft)
        if human_scores is not None:
            human_scores.to_parquet(draft / HUMAN_SCORES, index=False)
        columns = {"instruction_id": instructions} | ({} if groups is None else {"group": groups.tolist()})
        pd.DataFrame(columns).to_csv(draft / "instructions.csv", index=False)
        write_split(draft, named_groups)
        notes += write_notes(draft, _renamed(reviewer_notes, instructions, gold))
        if texts:
            _write_texts(texts.of_systems(gold.systems), draft, notes)
        if parent:
            inherited = ["features.parquet", "texts.parquet", TEMPLATE_FIELDS]
            if not named_groups:
                inherited.append(SPLIT_FILE)
            if name == parent.name:
                inherited.append("reported.csv")
            for file in inherited:
                if (parent.folder / file).exists():
                    shutil.copyfile(parent.folder / file, draft / file)
    size = f"{counted(len(instructions), 'instruction')} and {counted(len(gold.systems), 'system')}"
    notes.append(f"{name} has {size}. Its gold is {manifest.gold}.")
    if groups is not None:
        notes.append(
            f"Its instructions are in {counted(int(groups.max()) + 1, 'group')}, which intervals redraw whole."
        )
    if is_few:
        notes.append("With under three systems there is no tau, so judges are ranked by their agreement with people.")
    elif len(gold.systems) < MIN_SYSTEMS_FOR_INTERVALS:
        notes.append(f"With under {MIN_SYSTEMS_FOR_INTERVALS} systems, tau will have no intervals or rank ranges.")
    return list(dict.fromkeys(notes))  # one table is read both as gold and as responses


def _group_numbers(instructions: list[str], groups: dict[str, str]) -> Ints | None:
    """Only numbers are kept, since a group's name may be private. None if every instruction stands alone."""
    named = {fold(item): fold(group) for item, group in groups.items()}
    numbers: dict[str | int, int] = {}
    found = [numbers.setdefault(named.get(fold(item), at), len(numbers)) for at, item in enumerate(instructions)]
    return np.array(found) if len(numbers) < len(instructions) else None


def _renamed(notes: list[Note], instructions: list[str], gold: Gold) -> list[Note]:
    """Under the benchmark's own ids and systems, which a separate gold may spell otherwise."""
    if not notes:
        return []
    items, systems = _index(instructions), NameIndex(gold.systems, gold.aliases)
    found = ((find_id(items, item), systems.find_loosely(system), text) for item, system, text in notes if text)
    return [(instructions[row], gold.systems[column], text) for row, column, text in found if min(row, column) >= 0]


def _index(instructions: list[str]) -> NameIndex:
    return NameIndex(instructions, {item: [opaque_id(item)] for item in instructions})


def _write_texts(texts: Texts, folder: Path, notes: list[str]) -> None:
    texts.features().to_parquet(folder / "features.parquet", index=False)
    if not all(texts.instructions.values()):
        notes.append("Some instruction texts are missing, so endpoints cannot be run. Add an instruction column.")
        return
    texts.with_fields(KNOWN_FIELDS).to_frame().to_parquet(folder / "texts.parquet", index=False)
    if known := [name for name in KNOWN_FIELDS if name in texts.fields]:
        notes.append(f"Judges are shown each response's {' and '.join(known)}.")
    if others := [name for name in texts.fields if name not in KNOWN_FIELDS]:
        frame = texts.with_fields(others).to_frame().drop(columns=["instruction", "response"])
        frame.to_parquet(folder / TEMPLATE_FIELDS, index=False)
        notes.append(
            f"A template can use {listed((f'{{{name}}}' for name in others), len(others))}. A board never serves "
            "these columns, and sends them only to the endpoints in JUDGEBOARD_ALLOW_HOSTS."
        )


def _parent(base: str, settings: EvaluatorSettings) -> RankingBenchmark:
    manifest = folders.read_manifest(folder := folders.locate(base))
    if manifest.track != "ranking":
        raise InputError(f"{manifest.name} ranks no systems, so it has no gold to replace. Try --from arena-hard.")
    return RankingBenchmark(folder, manifest, settings, source=None)


def _about(given: folders.About, parent: RankingBenchmark | None) -> folders.About:
    """The benchmark's description. A new gold keeps the old description and criterion, so that runs still resume."""
    inherited = {}
    if parent:
        inherited = parent.manifest.model_dump(include={"task", "language", "criterion", "licence", "citation", "url"})
    chosen = given.model_dump(exclude_defaults=True)
    return folders.About(**inherited | {"rated": given.criterion} | chosen)


def _human_scores(gold: Gold, instructions: list[str], notes: list[str]) -> pd.DataFrame | None:
    """People's scores of the benchmark's own responses, one a row."""
    if gold.response_scores is None:
        return None
    index = _index(instructions)
    positions = np.array([find_id(index, name) for name in gold.response_scores.index])
    if unknown := int((positions < 0).sum()):
        notes.append(
            f"People's scores on {counted(unknown, 'instruction')} that the benchmark lacks count in its gold, "
            "but not in agreement answer by answer."
        )
    known = gold.response_scores[positions >= 0].to_numpy()
    rows, columns = np.nonzero(~np.isnan(known))
    if not rows.size:
        return None
    ids = np.array(instructions, object)[positions[positions >= 0]]
    systems = np.array(gold.systems, object)
    return pd.DataFrame({"instruction_id": ids[rows], "system": systems[columns], "score": known[rows, columns]})


def _match(gold: Gold, systems: NameIndex, aliases: dict[str, tuple[str, ...]], notes: list[str]) -> Gold:
    """The gold of the systems that have both a gold value and responses, under the responses' names."""
    rated = NameIndex(gold.systems, gold.aliases)
    found: dict[int, str] = {}
    for find in (rated.find, rated.find_loosely):
        for name in systems.names:
            positions = map(find, (name, *aliases.get(name, ())))
            at = next((position for position in positions if position >= 0), -1)
            if at >= 0 and at not in found and name not in found.values():
                found[at] = name
                if fold(name) != fold(gold.systems[at]):
                    notes.append(f"Took the gold's {quoted(gold.systems[at])} to be {quoted(name)}.")
    if unrated := [name for name in systems.names if name not in found.values()]:
        shown = (f"{quoted(name)} (nearest: {quoted(rated.nearest(name))})" for name in unrated if rated.names)
        notes.append(f"Left out {counted(len(unrated), 'system')} without gold: {listed(shown, len(unrated))}.")
    if len(found) < len(gold.systems):
        notes.append(f"Left out the gold of {counted(len(gold.systems) - len(found), 'system')} without responses.")
    if not found:
        raise InputError("No system has both gold and responses. Give each the same name in both.", *notes)
    if len(found) < MIN_RANKED and gold.response_scores is None:
        raise InputError(
            f"Only {len(found)} systems have both gold and responses, and ranking needs three. "
            "One or two are enough if the gold has a label for each response.",
            *notes,
        )
    if len(longest := max(found.values(), key=len)) > MAX_NAME_LENGTH:
        raise InputError(f"The system name {quoted(longest)} is over {MAX_NAME_LENGTH} characters long. Shorten it.")
    if len(found) >= MIN_RANKED and np.ptp(gold.ratings[list(found)]) == 0:
        raise InputError("Every system has the same gold value, so there is no ranking to match. Check the column.")
    order = sorted(found, key=lambda at: fold(found[at]))
    matched = gold.among(order, [found[at] for at in order])
    merged = {name: tuple(dict.fromkeys(own + aliases.get(name, ()))) for name, own in matched.aliases.items()}
    return dataclasses.replace(matched, aliases=merged)


def _anchor(chosen: str | None, inherited: str | None, gold: Gold) -> str | None:
    """By default the middle system, since an anchor far above or below the rest tells them apart badly."""
    systems = NameIndex(gold.systems, gold.aliases)
    if (at := systems.find(chosen or inherited or "")) >= 0:
        return gold.systems[at]
    if chosen:
        raise InputError(
            f"The anchor {quoted(chosen)} is not a system here. The nearest is {quoted(systems.nearest(chosen))}."
        )
    if len(gold.systems) == 1:
        return None
    return gold.systems[int(np.argsort(gold.ratings, kind="stable")[len(gold.systems) // 2])]
