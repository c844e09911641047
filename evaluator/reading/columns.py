"""Which header means which field."""

import re
from collections.abc import Iterable, Mapping

from evaluator.errors import InputError
from evaluator.names import letters_and_digits, listed, quoted
from evaluator.reading.table import Column, Table

# A field's own name wins over its synonyms, and they over its last resorts, where | separates better from worse.
SYNONYMS = {
    "instruction_id": "question_id uid prompt_id item_id example_id sample_id task_id qid arena_hard_question_id",
    "system": "model system_name model_name system_id generator candidate",
    "score": "judgment_score judge_score rating reward grade verdict",
    "judge": "judge_model judge_name evaluator",
    "realization": "judge_realization realisation",
    "judge_prompt": "",
    "unscored": "",
    "instruction": "prompt question input",
    "response": "answer output completion",
    "rating": "elo elo_rating arena_score arena_rating",
    "low": "lower ci_low rating_low",
    "high": "upper ci_high rating_high",
    "rank": "ranking position",
    "aliases": "",
    "model_a": "system_a",
    "model_b": "system_b",
    "winner": "",
    "wins_a": "",
    "wins_b": "",
    "ties": "",
    "hard_english": "",
    "pair_id": "",
    "order": "",
    "decision": "verdict",
    "score_a": "",
    "score_b": "",
    "question": "prompt instruction problem",
    "answer": "reference gold_answer solution target",
    "correct": "is_correct",
    "source": "category subject",
}
LAST_RESORTS = {"instruction_id": "id item | instruction question", "system": "model_id name", "score": "value label"}
LAST_RESORTS |= {"pair_id": "id", "response": "text"}


class Vocabulary:
    """The synonyms, plus a user's own `field -> header` choices."""

    def __init__(self, chosen: Mapping[str, str] | None = None) -> None:
        self.chosen = dict(chosen or {})
        if unknown := set(self.chosen) - set(SYNONYMS):
            raise InputError(
                f"{quoted(min(unknown))} is not a field. Write FIELD=HEADER, as in score=points; "
                f"the fields are {', '.join(SYNONYMS)}."
            )
        words = " ".join([*SYNONYMS, *SYNONYMS.values(), *LAST_RESORTS.values()]).replace("|", " ").split()
        self._known = {letters_and_digits(word) for word in (*words, *self.chosen.values())}

    @classmethod
    def parse(cls, choices: Iterable[str]) -> "Vocabulary":
        return cls({field.strip(): header for field, _, header in (each.partition("=") for each in choices)})

    def recognised(self, cells: Iterable[str]) -> int:
        return len({letters_and_digits(cell[:100]) for cell in cells} & self._known)


class Fields:
    """A table's columns, by field."""

    def __init__(self, table: Table, vocabulary: Vocabulary) -> None:
        self.table = table
        self._chosen = vocabulary.chosen
        self._headers: dict[str, list[str]] = {}
        for header in table.headers:
            self._headers.setdefault(letters_and_digits(header), []).append(header)

    def header(self, field: str) -> str | None:
        if field in self._chosen and (found := self._headers.get(letters_and_digits(self._chosen[field]))):
            return found[0]
        taken = {letters_and_digits(header) for other, header in self._chosen.items() if other != field}
        for words in (field, SYNONYMS[field], *LAST_RESORTS.get(field, "").split("|")):
            keys = [key for key in map(letters_and_digits, words.split()) if key not in taken]
            found = [header for key in keys for header in self._headers.get(key, [])]
            if len(found) > 1:
                raise InputError(
                    f"The columns {' and '.join(map(quoted, found[:3]))} could each be {field}. "
                    f"Remove or rename one, or choose with --column {field}=HEADER."
                )
            if found:
                return found[0]
        return None

    def has(self, *fields: str) -> bool:
        return all(self.header(field) is not None for field in fields)

    def get(self, field: str) -> Column | None:
        header = self.header(field)
        return None if header is None else self.table.column(header)

    def __getitem__(self, field: str) -> Column:
        if (column := self.get(field)) is None:
            raise self.lacks(field)
        return column

    def check_choices(self) -> None:
        """For a command that reads one table, where a header that is not there can only be a slip."""
        for field, header in self._chosen.items():
            if letters_and_digits(header) not in self._headers:
                raise InputError(f"There is no column {quoted(header)} to read as {field}. The file has {self.shown}.")

    @property
    def shown(self) -> str:
        return listed(map(quoted, self.table.headers), len(self.table.headers))

    def lacks(self, *fields: str) -> InputError:
        missing = [field for field in fields if not self.has(field)]
        return InputError(
            *self.table.findings.problems,
            f"No column was found for {' or '.join(missing)}. The file has {self.shown}. "
            f"Rename a column, or map it with --column {missing[0]}=HEADER.",
        )


def is_index(header: str) -> bool:
    """Whether pandas or R wrote this column for its row labels."""
    return re.fullmatch(r"|unnamed: \d+|index|__index_level_\d+__", header.strip().lower()) is not None
