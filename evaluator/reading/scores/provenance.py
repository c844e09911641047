"""Reads the columns in which `run` records where its scores came from."""

from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import ValidationError

from evaluator.core.errors import InputError
from evaluator.core.names import clean
from evaluator.core.provenance import (
    RECORD_HEADER,
    TEMPLATE_HEADER,
    TOKEN_LIMITS,
    OwnPrompt,
    Provenance,
    custom_version,
    model_and_date,
    unless_private,
)
from evaluator.reading.columns import Fields
from evaluator.reading.values import is_blank
from evaluator.stats.arrays import Ints

MIXED = "One judge's rows come from runs with different prompts or settings, so none is given as its own."


def read_provenance(fields: Fields) -> tuple[Ints, list[Provenance | None]]:
    """Each row's position in a list of the distinct records. None stands for the rows that have no record."""
    if RECORD_HEADER not in fields.table.headers:
        return np.zeros(len(fields.table), np.int32), [None]
    column = fields.table.column(RECORD_HEADER)
    records: list[Provenance | None] = []
    for code, text in enumerate(column.distinct()):
        try:
            records.append(None if is_blank(text) else Provenance.model_validate_json(text))
        except ValidationError:
            place = fields.table.where(int(np.argmax(column.codes == code)))
            raise InputError(
                f"{place}: judge_record is not as a run wrote it. Restore it, or have the run write the file again."
            ) from None
    return column.codes, records


def how_asked(fields: Fields, rows: Ints, provenance: tuple[Ints, list[Provenance | None]]) -> dict[str, Any]:
    """What one judge's rows say of its prompt and settings, as fields of `Judge`. Rows that disagree say nothing."""
    codes, records = provenance
    if (column := fields.get("judge_prompt")) is None:
        return {}
    versions = {clean(column[row]) for row in _one_of_each(column.codes, rows) if not is_blank(column[row])}
    stated = [record for code in np.unique(codes[rows]) if (record := records[code])]
    if not stated:
        return _own_prompt(fields, rows, versions)
    # A token limit may have grown between two parts of a run.
    ways = {
        (model_and_date(each.model or "")[0], each.criterion, each.reward_server, *_without_limits(each).items())
        for each in stated
    }
    if len(ways) > 1 or len(versions) > 1:
        fields.table.findings.notes.append(MIXED)
        return {"prompt": None}
    record = max(stated, key=lambda each: [str(each.settings.get(name, "")).zfill(9) for name in sorted(TOKEN_LIMITS)])
    asked = {
        "asked_model": unless_private(record.model),
        "sent": record.settings,
        "reward_server": record.reward_server,
    }
    if any("-criterion-" in version for version in versions):
        asked["criterion"] = record.criterion
    return asked | _own_prompt(fields, rows, versions)


def _without_limits(record: Provenance) -> dict[str, object]:
    return {name: value for name, value in sorted(record.settings.items()) if name not in TOKEN_LIMITS}


def _own_prompt(fields: Fields, rows: Ints, versions: set[str]) -> dict[str, Any]:
    """The template that the rows hold, if it has the version that they were scored with."""
    if TEMPLATE_HEADER not in fields.table.headers:
        return {}
    column = fields.table.column(TEMPLATE_HEADER)
    stated = [column[row] for row in _one_of_each(column.codes, rows) if not is_blank(column[row])]
    for text in stated:
        with suppress(ValidationError):
            prompt = OwnPrompt.model_validate_json(text)
            if versions == {custom_version(prompt.template, prompt.sections)}:
                return dict(prompt)
    if stated:
        fields.table.findings.notes.append(
            f"Ignored {TEMPLATE_HEADER}, which is not the prompt that judge_prompt names."
        )
    elif any(version.startswith("custom-") for version in versions):
        fields.table.findings.notes.append(
            f"No row has the prompt in {TEMPLATE_HEADER}, where a run writes it only in the first. "
            "To publish it, restore that cell, or send the judge file too."
        )
    return {}


def _one_of_each(codes: Ints, rows: Ints) -> Ints:
    """A row for each distinct value."""
    return rows[np.unique(codes[rows], return_index=True)[1]]
