"""Refuses to compare systems that were judged differently, or on different instructions."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from evaluator.core.errors import InputError
from evaluator.core.names import clean, counted, fold, quoted, unmarked
from evaluator.core.provenance import RECORD_HEADER, TOKEN_LIMITS, Provenance, is_same_model
from evaluator.reading.columns import Fields
from evaluator.reading.scores.provenance import read_provenance
from evaluator.reading.values import is_blank
from evaluator.stats.arrays import Ints

JUDGE_ALIKE = "To judge them alike, put every system's responses in one table, and judge it in one new run."
COMPARED_CHARACTERS = 20_000  # a spreadsheet cuts a long text short


def check_alike(fields: Fields, rows: Ints, instructions: Sequence[str], systems: Sequence[str]) -> list[str]:
    """Compares the systems on each instruction, and returns notes. What a row does not state is never a difference.

    `rows` is instructions x systems, and holds each response's row in the table, or -1.
    """
    if RECORD_HEADER not in fields.table.headers and not fields.has("judge_prompt"):
        return []
    codes, records = read_provenance(fields)
    prompts = np.full(len(codes), "", object)
    if column := fields.get("judge_prompt"):
        prompts = column.map(lambda text: "" if is_blank(text) else clean(text), object)
    prompt_codes, prompt_names = pd.factorize(prompts)
    ways = np.where(rows >= 0, (codes.astype(np.int64) * len(prompt_names) + prompt_codes)[rows], -1)

    @cache
    def differences(first: int, second: int) -> list[str]:
        (one, prompt), (other, other_prompt) = divmod(first, len(prompt_names)), divmod(second, len(prompt_names))
        return list(_differences(records[one], records[other], prompt_names[prompt], prompt_names[other_prompt]))

    for line in np.unique(ways, axis=0).tolist():
        for first, second in itertools.combinations(dict.fromkeys(way for way in line if way >= 0), 2):
            if found := differences(first, second):
                names = f"{quoted(systems[line.index(first)])} and {quoted(systems[line.index(second)])}"
                raise InputError(
                    f"{names} were judged differently, so their scores cannot be compared.", *found, JUDGE_ALIKE
                )
    # Another tool's prompt column may well differ by system.
    from_run = np.array([record is not None for record in records])[codes] | (prompts != "")
    _check_instructions(fields, np.where(from_run[rows], rows, -1), instructions, systems)
    used = (records[code] for code in np.unique(codes[rows[rows >= 0]]))
    mixed = dict.fromkeys(record.served for record in used if record and len(record.served) > 1)
    return [f"The scores mix replies from {_joined(served)}, which the run was told to keep." for served in mixed]


def _differences(first: Provenance | None, second: Provenance | None, prompt: str, other_prompt: str) -> Iterator[str]:
    def differs(what: str, *values: object) -> str:
        one, other = ("none" if value is None else quoted(str(value)) for value in values)
        return f"The {what} differs: {one} against {other}."

    if prompt and other_prompt and prompt != other_prompt:
        file, other_file = (record.template if record else None for record in (first, second))
        if file and file == other_file:
            yield f"The prompt template differs: the two runs had different versions of {quoted(file)}."
        else:
            yield differs("prompt template", file or prompt, other_file or other_prompt)
    if first is None or second is None:
        return
    if bool(prompt) != bool(other_prompt) and not first.code:
        yield differs("prompt template", prompt or None, other_prompt or None)
    if first.served and second.served:
        if not (_all_among(first.served, second.served) and _all_among(second.served, first.served)):
            yield f"The model that answered differs: {_joined(first.served)} against {_joined(second.served)}."
    elif first.model and second.model and not is_same_model(first.model, second.model):
        yield differs("judge", first.model, second.model)
    if first.benchmark and second.benchmark and first.texts != second.texts:
        yield differs("benchmark", f"{first.benchmark}@{first.texts}", f"{second.benchmark}@{second.texts}")
    for name in ("criterion", "anchor"):
        if fold(getattr(first, name) or "") != fold(getattr(second, name) or ""):
            yield differs(name, getattr(first, name), getattr(second, name))
    for name in sorted({*first.settings, *second.settings} - TOKEN_LIMITS):
        if first.settings.get(name) != second.settings.get(name):
            yield differs(name.replace("_", " "), first.settings.get(name), second.settings.get(name))
    for file in sorted(first.code.keys() & second.code.keys()):
        if first.code[file] != second.code[file]:
            yield f"The function's code differs, in {quoted(file)}."


def _all_among(models: Sequence[str], others: Sequence[str]) -> bool:
    return all(any(is_same_model(model, other) for other in others) for model in models)


def _joined(models: Sequence[str]) -> str:
    return " and ".join(map(quoted, models))


def _check_instructions(fields: Fields, rows: Ints, instructions: Sequence[str], systems: Sequence[str]) -> None:
    if (rows < 0).all() or (column := fields.get("instruction")) is None:
        return
    wordings = column.map(lambda text: unmarked(clean(text))[:COMPARED_CHARACTERS] or None, object)
    texts = np.where(rows >= 0, pd.factorize(wordings)[0][rows], -1)
    differing = (texts >= 0) & (texts != texts.max(axis=1, keepdims=True))
    if not (found := np.flatnonzero(differing.any(axis=1))).size:
        return
    at = found[0]
    one, other = (
        f"{quoted(column[rows[at, system]])} for {quoted(systems[system])}"
        for system in sorted((differing[at].argmax(), texts[at].argmax()))
    )
    raise InputError(
        f"The systems answered different instructions under {counted(len(found), 'id')}, so their scores cannot be "
        f"compared. The instruction {quoted(instructions[at])} is {one}, but {other}.",
        "Have every system answer the same instructions and judge those, or give a changed instruction a new id.",
    )
