"""Reads the rows of any score file: splits them by judge, matches ids, and checks repeats and score ranges."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pydantic import ValidationError

from evaluator.core.errors import InputError
from evaluator.core.names import MAX_NAME_LENGTH, NameIndex, clean, counted, fold, listed, opaque_id, quoted, unmarked
from evaluator.core.realizations import REALIZATIONS, Realization, plain_name, realization_named
from evaluator.core.scores import Cause, Judge, Reasons, Usage
from evaluator.core.settings import EvaluatorSettings
from evaluator.options import ReadingOptions
from evaluator.reading.columns import Fields, Vocabulary
from evaluator.reading.scores.provenance import how_asked, read_provenance
from evaluator.reading.table import NESTED, Column, Table
from evaluator.reading.values import NumberReader, is_blank
from evaluator.stats.arrays import Bools, Floats, Ints

# Its released scores are taken as they stand, whatever scale they are on.
JUSTRANK_HEADERS = {"arena_hard_question_id", "judge_model", "judge_realization", "judgment_score"}


@dataclass(frozen=True)
class ReadOptions:
    """`name` renames a file's only judge; `fallback_name` serves when nothing else names it.

    `system` names the system that a file leaves unnamed: its only one, or the baseline of Arena-Hard's judgments.
    """

    name: str | None = None
    fallback_name: str = "judge"
    names_from_files: bool = True  # whether a file's name serves before `fallback_name` does
    realization: str | None = None
    lower_is_better: bool = False
    check_range: bool = True
    encoding: str | None = None
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    system: str | None = None
    criterion: str | None = None  # chooses among the rows of a criterion column
    reasons: bool = True  # whether a reason column is read, which a board never does
    usage: bool = True  # whether a run's prompt, settings, tokens and cost are read
    by_prompt: bool = False  # whether a model's several prompts are several judges, which a board has no names for

    @classmethod
    def of(cls, given: ReadingOptions) -> "ReadOptions":
        values = given.model_dump(include=set(ReadingOptions.model_fields) - {"column"}, exclude_none=True)
        return cls(vocabulary=Vocabulary.parse(given.column), **values)


def number_reader(table: Table, rows: Ints | None = None) -> NumberReader:
    """`rows` gives the table row of each value, where they differ."""
    return NumberReader(table.findings, lambda at: table.where(at if rows is None else rows[at]), table.semicolons)


def spellings(column: Column) -> tuple[Ints, list[str]]:
    """Each row's group of equal names, and each group's commonest spelling."""
    texts = column.distinct()
    groups: dict[str, tuple[int, str]] = {}
    for code in np.argsort(-np.bincount(column.codes, minlength=len(texts)), kind="stable"):
        groups.setdefault(fold(texts[code]), (len(groups), clean(texts[code])))
    return column.map(lambda text: groups[fold(text)][0]), [spelling for _, spelling in groups.values()]


def split_judges(
    fields: Fields,
    options: ReadOptions,
    limits: EvaluatorSettings,
    cell: tuple[str, ...] = ("instruction_id", "system"),
) -> list[tuple[Judge, Ints]]:
    """Each judge of a table, with its rows. `cell` holds the fields that say what a row scores."""

    def labels(name: str, default: str, tidy: Callable[[str], str | None]) -> tuple[Ints, list[str]]:
        if (column := fields.get(name)) is None:
            return np.zeros(len(fields.table), np.int32), [default]
        if len(column.texts) > 20 * limits.max_judges:
            raise limits.over_limit("max_judges", "The file")
        require_flat(fields.table, column, name)
        codes, texts = spellings(column)
        texts = [tidy(text) or "" for text in texts]
        given = set(texts) - {""}
        if len(given) > 1 and name == "judge":
            rows = np.flatnonzero(np.array([not text for text in texts])[codes])
            require_filled(fields.table, rows, "judge")
        filler = given.pop() if len(given) == 1 and name == "judge" else default
        merged, distinct = pd.factorize(np.array([text or filler for text in texts], object))
        return merged.astype(np.int32)[codes], list(distinct)

    judge_codes, names = labels("judge", "", clean)
    declared = realization_named(options.realization or "") or ""
    way_codes, ways = labels("realization", declared, realization_named)
    if declared and (others := [way for way in ways if way != declared]):
        stated = listed(map(quoted, others), len(others), most=3)
        table_wins = f"Where the file's realization column says {stated}, that is used in place of {quoted(declared)}."
        fields.table.findings.notes.append(table_wins)
    keys = judge_codes * len(ways) + way_codes
    distinct = np.unique(keys)
    if len(distinct) > limits.max_judges:
        raise limits.over_limit("max_judges", "The file")
    prompts, usages = fields.get("judge_prompt"), fields.get("judge_usage") if options.usage else None
    owned: list[tuple[int, Ints]] = [(key, np.flatnonzero(keys == key).astype(np.int32)) for key in distinct.tolist()]
    if prompts and options.by_prompt:
        owned = [(key, part) for key, rows in owned for part in _by_prompt(fields, prompts, rows, cell, limits)]
    templates = _template_files(fields, [int(rows[0]) for _, rows in owned]) if options.by_prompt else {}
    provenance = read_provenance(fields) if options.usage else None
    judges = []
    for key, rows in owned:
        model, way = names[key // len(ways)], ways[key % len(ways)]
        name = clean((options.name if len(names) == 1 else None) or model or options.fallback_name)
        prompt = clean(prompts[rows[0]]) if prompts else ""
        if len(longest := max(name, model, way, prompt, key=len)) > MAX_NAME_LENGTH:
            raise InputError(f"{quoted(longest)} is over {MAX_NAME_LENGTH} characters long. Shorten it.")
        usage = _usage(fields.table, usages, rows) if usages else None
        judge = Judge(name=name, model=model or None, realization=way or None, prompt=prompt or None, usage=usage)
        asked = how_asked(fields, rows, provenance) if provenance else {}
        judges.append((judge.model_copy(update=asked | {"template_file": templates.get(int(rows[0]))}), rows))
    return sorted(judges, key=lambda found: found[0].label)


def _by_prompt(
    fields: Fields, prompts: Column, rows: Ints, cell: tuple[str, ...], limits: EvaluatorSettings
) -> list[Ints]:
    """A judge's rows, apart for each prompt if several prompts scored the same thing."""
    if len(prompts.texts) == 1:
        return [rows]
    codes, names = spellings(prompts)
    stated = rows[np.array([not is_blank(name) for name in names])[codes[rows]]]
    cells = pd.DataFrame({name: column.codes[stated] for name in cell if (column := fields.get(name))})
    if cells.empty or len(cells.drop_duplicates()) == len(cells.assign(prompt=codes[stated]).drop_duplicates()):
        return [rows]
    if len(distinct := np.unique(codes[rows])) > limits.max_judges:
        raise limits.over_limit("max_judges", "With a judge for each judge_prompt, the file")
    return [rows[codes[rows] == code] for code in distinct]


def _template_files(fields: Fields, rows: list[int]) -> dict[int, str]:
    """The name of the template's file, for those of the rows whose run recorded one."""
    codes, records = read_provenance(fields)
    found = ((row, records[codes[row]]) for row in rows)
    return {row: clean(record.template)[:MAX_NAME_LENGTH] for row, record in found if record and record.template}


def reasons_of_rows(fields: Fields) -> Reasons | None:
    """Each table row's reason, or None where it gives none."""
    column = fields.get("reason")
    return None if column is None else column.map(lambda text: unmarked(text).strip() or None, object)


def _usage(table: Table, column: Column, rows: Ints) -> Usage | None:
    """The tokens and cost that a run wrote in the file. None if the rows come from several runs."""
    _, firsts = np.unique(column.codes[rows], return_index=True)
    stated = [row for row in rows[firsts] if not is_blank(column[row])]
    if len(stated) > 1:
        table.findings.notes.append("Ignored judge_usage, which differs between one judge's rows.")
    if len(stated) != 1:
        return None
    try:
        return Usage.model_validate_json(column[stated[0]]).model_copy(update={"self_reported": True})
    except ValidationError:
        place = table.where(stated[0])
        raise InputError(f"{place}: judge_usage is not as a run wrote it. Restore it, or drop the column.") from None


def judge_numbers(table: Table, judges: list[tuple[Judge, Ints]]) -> Ints:
    """Each row's position in what `split_judges` returned."""
    numbers = np.zeros(len(table), np.int32)
    for number, (_, rows) in enumerate(judges):
        numbers[rows] = number
    return numbers


def require_any_value(fields: Fields, values: Floats, *read_from: str) -> None:
    """Refuses a template that was never filled in, by the names of its empty columns."""
    headers = [quoted(header) for field in read_from if (header := fields.header(field))]
    if headers and values.size and np.isnan(values).all() and not fields.table.findings.problems:
        empty = f"column {headers[0]} is" if len(headers) == 1 else f"columns {', '.join(headers)} are"
        raise InputError(f"The {empty} empty. Fill in your judge's answer on each row.")


def require_filled(table: Table, blank_rows: Ints, what: str) -> None:
    table.findings.add(blank_rows, lambda row: f"{table.where(row)}: the {what} is blank. Fill it in, or drop the row.")


def require_flat(table: Table, column: Column, what: str, rows: Ints | None = None) -> None:
    """Refuses lists and objects where any text would pass. `rows` is as for `number_reader`."""
    if (code := pc.index(column.texts, NESTED).as_py()) >= 0:
        at = int(np.argmax(column.codes == code))
        place = table.where(at if rows is None else rows[at])
        raise InputError(f"{place}: the {what} is a list or an object. Write it as plain text.")


def find_id(known: NameIndex, text: str) -> int:
    if (at := known.find(text)) >= 0:
        return at
    # pandas writes 12 as 12.0 once a column has held a blank.
    whole = re.fullmatch(r"(\d+)\.0", text.strip())
    if text.strip().isdigit() and (at := known.find(f"{text.strip()}.0")) >= 0:
        return at
    return known.find(whole[1] if whole else opaque_id(text))


def match_ids(table: Table, column: Column, known: NameIndex, what: str, benchmark: str) -> Ints:
    """Each row's position among the benchmark's items, or -1."""
    found: Ints = column.map(lambda text: find_id(known, text))
    blank: Bools = column.map(lambda text: not text.strip(), bool)
    require_filled(table, np.flatnonzero(blank), f"{what} id")
    if (unknown := np.flatnonzero((found < 0) & ~blank)).size:
        firsts, _ = _firsts(column.codes[unknown])
        rows = unknown[np.sort(firsts)]
        examples = listed((f"{quoted(column[row])} ({table.where(row)})" for row in rows), len(rows), most=3)
        if (found < 0).all():
            table.findings.problems.append(
                f"No {what} id is one of {benchmark}'s. The file has {examples}; the benchmark's look like "
                f"{quoted(known.names[0])}. Start from the template, or choose another benchmark."
            )
        else:
            table.findings.notes.append(f"Ignored {counted(len(rows), f'unknown {what}')}: {examples}.")
    return found


def causes_of_blanks(fields: Fields) -> Ints:
    """Why each row would be unscored: what its `unscored` column says, or else that it was left blank."""
    if (column := fields.get("unscored")) is None:
        return np.full(len(fields.table), Cause.BLANK, np.uint8)
    named = {cause.label: cause for cause in Cause if cause > Cause.BLANK}
    causes: Ints = column.map(lambda text: named.get(fold(text), Cause.BLANK), np.uint8)
    return causes


def _firsts(codes: Ints) -> tuple[Ints, Ints]:
    """Where each distinct code first stands: in the order of the codes, and for each row. It needs no sorting."""
    firsts = np.full(codes.max(initial=0) + 1, len(codes), np.int32)
    np.minimum.at(firsts, codes, np.arange(len(codes), dtype=np.int32))
    return firsts[firsts < len(codes)], firsts[codes]


def drop_repeats(
    table: Table, rows: Ints, cells: Ints, values: Floats, describe: Callable[[int], str], *, judges: bool = True
) -> tuple[Ints, list[str]]:
    """The positions of each cell's first row, and a note on exact repeats. Rows that disagree are problems."""
    firsts, earlier = _firsts(cells)
    if len(firsts) == len(cells):
        return firsts, []
    same = (values == values[earlier]) | (np.isnan(values) & np.isnan(values)[earlier])

    cure = "Keep one, or tell them apart with a judge column." if judges else "Keep one."

    def conflict(at: int) -> str:
        return (
            f"{table.where(rows[earlier[at]])} and {table.where(rows[at])}: {describe(at)} is given twice, "
            f"with different values. {cure}"
        )

    table.findings.add(differing := np.flatnonzero(~same.reshape(len(cells), -1).all(axis=1)), conflict)
    repeats = len(cells) - len(firsts) - len(differing)
    return firsts, [f"Ignored {counted(repeats, 'exact repeat')} of an earlier row."] if repeats else []


def on_scale(fields: Fields, options: ReadOptions, judge: Judge, given: Floats, rows: Ints) -> tuple[Floats, list[str]]:
    """The scores, with higher as better, and notes. One out of range is a problem. `rows` holds their table rows."""
    table = fields.table
    notes = []
    scale = REALIZATIONS.get(plain_name(judge.realization), Realization())
    outside = np.flatnonzero((given < scale.low) | (given > scale.high))
    span = f"{judge.realization}'s range, {scale.low:g} to {scale.high:g}"
    if judge.realization and plain_name(judge.realization) not in REALIZATIONS and not np.isnan(given).all():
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
