"""The texts to judge, and the features of them that a benchmark keeps."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evaluator.benchmarks.sources import ARENA_HARD, ARENA_HARD_FOLDER
from evaluator.errors import InputError
from evaluator.reading.columns import Fields, Vocabulary
from evaluator.reading.files import read_table
from evaluator.settings import EvaluatorSettings

FEATURES = ("length", "headings", "list_items", "bold")
_FENCED_CODE = re.compile(r"^[ \t]*```.*?(^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_MARKDOWN = (
    re.compile(r"^ {0,3}#{1,6}[ \t]+\S", re.MULTILINE),
    re.compile(r"^[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]+\S", re.MULTILINE),
    re.compile(r"\*\*[^*\n]+\*\*|(?<!\w)__[^_\n]+__(?!\w)"),
)


@dataclass(frozen=True)
class Texts:
    """Instructions by id, and responses by (id, system). A cell without a real response is left out."""

    instructions: dict[str, str]
    responses: dict[tuple[str, str], str]

    def to_frame(self) -> pd.DataFrame:
        rows = [(item, system, self.instructions[item], text) for (item, system), text in self.responses.items()]
        frame = pd.DataFrame(rows, columns=["instruction_id", "system", "instruction", "response"])
        return frame.sort_values(["instruction_id", "system"], ignore_index=True)

    def features(self) -> pd.DataFrame:
        rows = [(*cell, *count_features(text)) for cell, text in sorted(self.responses.items())]
        frame = pd.DataFrame(rows, columns=["instruction_id", "system", *FEATURES])
        return frame.astype(dict.fromkeys(FEATURES, np.int32))


def is_response(text: str) -> bool:
    return text.strip() not in ("", "$ERROR$")


def count_features(text: str) -> tuple[int, ...]:
    """Characters; then Markdown headings, list items and bold spans outside fenced code."""
    prose = _FENCED_CODE.sub("", text)
    return len(text), *(len(pattern.findall(prose)) for pattern in _MARKDOWN)


def arena_hard_texts(systems: Iterable[str], settings: EvaluatorSettings) -> Texts:
    def by_instruction(path: str, field: str) -> dict[str, str]:
        file = ARENA_HARD.fetch(f"{ARENA_HARD_FOLDER}/{path}", settings)
        try:
            fields = Fields(read_table(file, settings), Vocabulary())
            fields.table.findings.raise_problems()
            ids, texts = (fields[name].map(str, object) for name in ("instruction_id", field))
        except InputError as error:
            raise InputError(f"{ARENA_HARD.repo}'s {path} cannot be read: {error.problems[0]}") from None
        return dict(zip(ids, texts, strict=True))

    instructions = by_instruction("question.jsonl", "instruction")
    responses = {
        (item, system): text
        for system in systems
        for item, text in by_instruction(f"model_answer/{system}.jsonl", "response").items()
        if is_response(text) and item in instructions
    }
    return Texts(instructions, responses)
