"""Reads questions with known answers, and any responses that come with them."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from evaluator.names import clean, fold
from evaluator.reading.columns import Fields, Vocabulary
from evaluator.reading.files import Source, read_table
from evaluator.reading.judges import number_reader, require_filled
from evaluator.settings import EvaluatorSettings


@dataclass(frozen=True)
class Question:
    """Each response comes with the user's own verdict, or None to have it checked."""

    id: str
    text: str
    answer: str
    source: str
    responses: list[tuple[str, bool | None]] = field(default_factory=list)

    @property
    def digest(self) -> str:
        return _digest(self.text)

    def digest_with(self, response: str) -> str:
        return _digest(self.text, self.answer, response)


def read_questions(source: Source, limits: EvaluatorSettings, vocabulary: Vocabulary) -> list[Question]:
    fields = Fields(table := read_table(source, limits, vocabulary), vocabulary)
    fields.check_choices()
    if not fields.has("question") or not (fields.has("answer") or fields.has("response", "correct")):
        raise fields.lacks("question", "answer")

    def texts(name: str, unless: str = "") -> list[str]:
        """Blank if the column is absent, or is the one that `unless` already took."""
        header = fields.header(name)
        if header is None or (unless and header == fields.header(unless)):
            return [""] * len(table)
        return list(table.column(header).map(str.strip, object))

    questions, answers, sources = texts("question"), texts("answer"), texts("source")
    responses = texts("response", unless="answer")
    ids = texts("instruction_id", unless="question")
    marks = (
        number_reader(table).read(fields["correct"], "correct", words=True)
        if fields.has("correct")
        else np.full(len(table), np.nan)
    )
    table.findings.add(
        np.flatnonzero(~np.isin(marks, (0, 1)) & ~np.isnan(marks)),
        lambda row: f"{table.where(row)}: write correct as true or false.",
    )
    require_filled(table, np.flatnonzero([not text for text in questions]), "question")
    require_filled(table, np.flatnonzero(np.array([not text for text in answers]) & np.isnan(marks)), "answer")
    found: dict[str, Question] = {}
    clashes = []
    for row, (text, answer) in enumerate(zip(questions, answers, strict=True)):
        identifier = clean(ids[row]) or _digest(text)
        question = found.setdefault(fold(identifier), Question(identifier, text, answer, clean(sources[row])))
        if (question.text, question.answer) != (text, answer):
            clashes.append(row)
        if responses[row]:
            question.responses.append((responses[row], None if np.isnan(marks[row]) else bool(marks[row])))
    table.findings.add(
        clashes,
        lambda row: f"{table.where(row)}: this question came earlier with another text or answer. Keep one.",
    )
    table.findings.raise_problems()
    if len(found) > limits.max_instructions:
        raise limits.past("max_instructions", "The file")
    return [found[key] for key in sorted(found)]


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:12]
