"""Which header means which field."""

import copy
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from evaluator.core.errors import InputError
from evaluator.core.names import clean, fold, letters_and_digits, listed, quoted
from evaluator.core.options import column_choices, option
from evaluator.reading import owners
from evaluator.reading.owners import Owner, holds_notes, is_from_people, mentions, owner_of
from evaluator.reading.table import Column, Table
from evaluator.reading.values import holds_scores
from evaluator.stats.arrays import Ints

# A field's own name wins over its synonyms, and they over its last resorts, where | separates better from worse.
SYNONYMS = {
    "instruction_id": "question_id uid prompt_id item_id example_id sample_id task_id qid arena_hard_question_id",
    "system": "model system_name model_name system_id generator candidate",
    "score": "judgment_score judge_score rating reward grade verdict",
    "judge": "judge_model judge_name evaluator",
    "realization": "judge_realization realisation",
    "judge_prompt": "",
    "judge_usage": "",
    "unscored": "",
    "instruction": "prompt question input",
    "response": "answer output completion",
    "reference": "ground_truth ground_truths expected_output expected_answer expected_response reference_answer",
    "context": "contexts retrieved_contexts retrieval_context passages",
    "messages": "conversation conversations",
    "tools": "tool_definitions",
    "system_prompt": "",
    "trial": "trial_id trial_index trial_number attempt rollout",
    "criterion": "",
    "reason": "",
    "group": "",
    "repeat": "epoch annotator rater",
    "key": "",
    "rating": "elo elo_rating arena_score arena_rating",
    "low": "lower ci_low rating_low",
    "high": "upper ci_high rating_high",
    "rank": "ranking position",
    "aliases": "",
    "model_a": "system_a",
    "model_b": "system_b",
    "winner": "",
    "wins_a": "a_wins model_a_wins winner_model_a",
    "wins_b": "b_wins model_b_wins winner_model_b",
    "ties": "tie draws draw n_ties num_ties winner_tie",
    "count": "battles n_battles num_battles games n_games num_games",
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
LAST_RESORTS |= {"pair_id": "id", "instruction": "user_input | query", "response": "actual_output | text"}
LAST_RESORTS |= {"reason": "reasons | explanation | rationale | reasoning"}
LAST_RESORTS |= {"messages": "traj | trajectory", "tools": "functions"}
LAST_RESORTS |= {"group": "conversation_id | session_id | thread_id | chat_id | dialogue_id | dialog_id"}
STATUS = "status"  # of a label, in a column of this name or in LABEL.status
CHAT_FIELDS = ("messages", "instruction", "response", "tools")  # those that may hold a chat, or part of one
RECORDS = "records"  # chosen like a field, but it is the path to the rows of a JSON document


class Vocabulary:
    """The synonyms, plus a user's own `field -> header` choices."""

    list_fields: tuple[str, ...] = ()  # those whose lists are read, and not only marked as nested
    owner = Owner.JUDGE  # whose scores the score field is to hold

    def __init__(self, chosen: Mapping[str, str] | None = None) -> None:
        self.chosen = dict(chosen or {})
        self.records = self.chosen.pop(RECORDS, None)
        if unknown := set(self.chosen) - set(SYNONYMS):
            raise InputError(
                f"{quoted(min(unknown))} is not a field. Write FIELD=HEADER, as in score=points; "
                f"the fields are {', '.join([*SYNONYMS, RECORDS])}."
            )
        words = " ".join([*SYNONYMS, *SYNONYMS.values(), *LAST_RESORTS.values()]).replace("|", " ").split()
        self._known = {letters_and_digits(word) for word in (*words, *self.chosen.values())}

    @classmethod
    def parse(cls, choices: Iterable[str]) -> "Vocabulary":
        return cls(column_choices(choices))

    def with_lists(self, fields: tuple[str, ...]) -> "Vocabulary":
        other = copy.copy(self)
        other.list_fields = fields
        return other

    def for_people(self) -> "Vocabulary":
        other = copy.copy(self)
        other.owner = Owner.PEOPLE
        return other

    def keeps_lists(self, header: str) -> bool:
        if self.list_fields and holds_notes(header):  # one for each rater
            return True
        header = header.removesuffix(f".{STATUS}")
        return any(self.names(field, [header]) for field in self.list_fields)

    def recognised(self, cells: Iterable[str]) -> int:
        return len({letters_and_digits(cell[:100]) for cell in cells} & self._known)

    def names(self, field: str, cells: Iterable[str]) -> bool:
        """Whether any of these headers could be the field."""
        words = f"{field} {SYNONYMS[field]} {LAST_RESORTS.get(field, '')}".replace("|", " ").split()
        keys = set(map(letters_and_digits, [*words, self.chosen.get(field, field)]))
        return any(letters_and_digits(cell[:100]) in keys or (field == "score" and owner_of(cell)) for cell in cells)

    def check_choices(self, headers: Sequence[str], paths: Sequence[str] = ()) -> None:
        """Refuses a chosen header that is in none of the files that the command reads."""
        for field, header in self.chosen.items():
            if letters_and_digits(header) not in map(letters_and_digits, headers):
                shown = listed(map(quoted, headers), len(headers))
                problem = f"There is no column {quoted(header)} to read as {field}. The columns are {shown}."
                raise InputError(problem, *offer_paths(paths))


class Fields:
    """A table's columns, by field. Headers in `without` already have another use."""

    def __init__(self, table: Table, vocabulary: Vocabulary, without: Collection[str | None] = ()) -> None:
        self.table, self._vocabulary = table, vocabulary
        self._chosen, self._is_whole = vocabulary.chosen, not without
        self._headers: dict[str, list[str]] = {}
        for header in table.headers:
            if header not in without:
                self._headers.setdefault(letters_and_digits(header), []).append(header)

    def among(self, rows: Ints) -> "Fields":
        return Fields(self.table.take(rows), self._vocabulary)

    def with_table(self, table: Table) -> "Fields":
        return Fields(table, self._vocabulary)

    def is_chosen(self, field: str) -> bool:
        return field in self._chosen and letters_and_digits(self._chosen[field]) in self._headers

    def header(self, field: str) -> str | None:
        if self.is_chosen(field):
            found = self._headers[letters_and_digits(self._chosen[field])]
            return next((header for header in found if header == clean(self._chosen[field])), found[0])
        found = self._score_headers if field == "score" else self._best_named(field)
        if field == "system" and found and letters_and_digits(found[0]) == "name":
            others = self._other_names()
            found = [] if self._names_metrics and not others else found + others
        if len(found) > 1:
            role = f"score, which is to hold {self._vocabulary.owner.value}" if field == "score" else field
            raise InputError(
                f"The columns {' and '.join(map(quoted, found[:4]))} could each be {role}. "
                f"Remove or rename one, or choose with {option('column', f'{field}=HEADER')}."
            )
        if found and field == "score" and owner_of(found[0]) not in (None, self._vocabulary.owner):
            raise InputError(
                f"The column {quoted(found[0])} seems to hold {Owner.JUDGE.value}, and {Owner.PEOPLE.value} are "
                f"needed. Add them as label, or choose their column with {option('column', 'score=HEADER')}."
            )
        return found[0] if found else self._stand_in(field)

    def find(self, field: str) -> str | None:
        """As `header`, but None where that would ask. The question is put when the field is read."""
        try:
            return self.header(field)
        except InputError:
            return None

    def candidates(self, field: str) -> list[str]:
        """Every header that could be the field, and was not chosen for another."""
        return [header for header in self._free(field) if self.could_be(field, header)]

    def raters(self) -> list[str]:
        """Columns such as label_1 and label_2, where they are the table's labels."""
        if self.is_chosen("score") or not (self.find("response") or self.find("instruction_id")):
            return []
        found = self._score_headers
        return found if len(found) > 1 and all(map(owners.RATER_HEADER.fullmatch, found)) else []

    def score_contenders(self) -> list[str]:
        """The columns whose values may decide which is the score, the likeliest first."""
        if self.is_chosen("score"):
            return [self.header("score") or ""]
        named, rivals = self._peoples_headers() if self._vocabulary.owner is Owner.PEOPLE else self._judges_headers()
        return list(dict.fromkeys(named + rivals + self._named("score", SYNONYMS["score"])))

    def peoples_columns(self) -> list[str]:
        """The columns whose headers say that they hold people's labels, or their remarks on them."""
        labels = filter(self._may_be_scores, self._named("score", "label human gold expert"))
        truths = filter(self._holds_verdicts, self._named("score", "ground_truth"))
        return [*labels, *truths, *filter(is_from_people, self._free("score"))]

    def note_roles(self, *fields: str) -> None:
        """Says which column was read as what, unless its header says so and no other could be meant."""
        roles = []
        for field in fields:
            if not (header := self.find(field)):
                continue
            had_rivals = field == "score" and len(self.candidates(field)) > 1
            if had_rivals or letters_and_digits(header) != letters_and_digits(field):
                role = self._vocabulary.owner.value if field == "score" else f"the {field.replace('_', ' ')}"
                roles.append(f"{quoted(header)} as {role}")
        if roles and (note := f"Read {', '.join(roles)}.") not in self.table.findings.notes:
            self.table.findings.notes.append(note)

    def _free(self, field: str) -> list[str]:
        taken = {letters_and_digits(header) for other, header in self._chosen.items() if other != field}
        return [header for key, headers in self._headers.items() if key not in taken for header in headers]

    def _named(self, field: str, words: str) -> list[str]:
        taken = {letters_and_digits(header) for other, header in self._chosen.items() if other != field}
        keys = [key for key in map(letters_and_digits, words.split()) if key not in taken]
        return [header for key in keys for header in self._headers.get(key, [])]

    def _best_named(self, field: str) -> list[str]:
        ranks = (field, SYNONYMS[field], *LAST_RESORTS.get(field, "").split("|"))
        return next(filter(None, (self._named(field, words) for words in ranks)), [])

    def _unclaimed(self, field: str) -> list[str]:
        return [each for each in self._free(field) if not is_index(each) and not self._vocabulary.recognised([each])]

    def _other_names(self) -> list[str]:
        """A bare `name` may be a metric's or a test's, so it is the system only if nothing else could be."""
        words = "name|model|system|variant"
        return [each for each in self._unclaimed("system") if mentions(" ".join(owners.words_of(each)[-1:]), words)]

    @property
    def _names_metrics(self) -> bool:
        """In Langfuse's export, each score has a `name` and a `dataType`."""
        return "datatype" in self._headers

    def _stand_in(self, field: str) -> str | None:
        if field == "criterion" and self._names_metrics:
            self.header("system")  # asks first, since `name` could be either
            return next(iter(self._named(field, "name")), None)
        if field != "instruction_id" or not self._is_whole or not (instruction := self.find("instruction")):
            return None
        is_long = self.find("system") or self.find("response")
        has_labels = unnamed_labels(self) is not None if is_long else any(map(is_index, self.table.headers))
        return None if has_labels else instruction

    @cached_property
    def _score_headers(self) -> list[str]:
        """More than one means that the user must choose."""
        is_people = self._vocabulary.owner is Owner.PEOPLE
        named, rivals = self._peoples_headers() if is_people else self._judges_headers()
        if len(named) > 1:
            named = [header for header in named if self._may_be_scores(header, any_words=True)] or named
        found = named + [header for header in rivals if header not in named and self._may_be_scores(header)]
        if not found and is_people:  # `header` says why these will not do
            return self._stated(Owner.JUDGE)[:1]
        return found

    def _may_be_scores(self, header: str, *, any_words: bool = False) -> bool:
        column = self.table.values(header)
        return owners.looks_like_scores(column) or (any_words and len(set(owners.first_filled(column))) in (2, 3))

    def _holds_verdicts(self, header: str) -> bool:
        return {fold(text) for text in owners.first_filled(self.table.values(header))} == {"pass", "fail"}

    def _holds_prose(self, header: str) -> bool:
        column = self.table.values(header)
        return bool(owners.first_filled(column)) and not owners.looks_like_scores(column)

    def _stated(self, owner: Owner) -> list[str]:
        return [header for header in self._free("score") if owner_of(header) is owner]

    def _judges_headers(self) -> tuple[list[str], list[str]]:
        """The headers that name a judge's scores, and those that rival them if they hold scores."""
        stated = self._stated(Owner.JUDGE)
        others = [header for header in self._unclaimed("score") if not is_from_people(header)]
        judges = [header for header in others if mentions(header, f"{owners.JUDGE_WORDS}|{owners.MODEL_NAMES}")]
        judges = [header for header in judges if not mentions(header, owners.MEASUREMENTS)]
        if own := self._named("score", "score"):
            return own, stated
        named = self._best_named("score")
        usual = [header for header in self._named("score", SYNONYMS["score"]) if header not in stated]
        if stated and usual and all(map(self._holds_prose, stated)):
            return usual, []
        if stated:
            return stated, [header for header in judges if mentions(header, owners.SCORE_WORDS)]
        if self._named("score", "label") == named != []:  # more often people's than a judge's
            others += self._named("score", "correct is_correct decision judge evaluator")
            return named, [header for header in others if not mentions(header, owners.MEASUREMENTS)]
        return named, judges if named else []

    def _peoples_headers(self) -> tuple[list[str], list[str]]:
        """As `_judges_headers`. A column beside the raters' own, such as `label`, is taken to sum them up."""
        raters = [header for header in self._free("score") if owners.RATER_HEADER.fullmatch(header)]
        stated = [header for header in self._stated(Owner.PEOPLE) if header not in raters]
        if stated:
            return stated, []
        named = self._named("score", "label score rating reward grade verdict") or self._named("score", "value")
        if not (self.find("system") or self.find("response") or named):  # a wide table may have a system called human
            return raters if len(raters) > 1 else [], []
        bare = self._named("score", "human gold expert")
        others = [header for header in self._unclaimed("score") if is_from_people(header) and header not in raters]
        if "label" in map(letters_and_digits, named):
            return named, bare
        truths = [each for each in self._named("score", "ground_truth") if len(self.table.values(each).texts) <= 3]
        return named, [*raters, *bare, *others, *(truths if named else [])]

    def could_be(self, field: str, header: str) -> bool:
        return self._vocabulary.names(field, [header])

    def has(self, *fields: str) -> bool:
        return all(self.header(field) is not None for field in fields)

    def get(self, field: str) -> Column | None:
        header = self.header(field)
        return None if header is None else self.table.column(header)

    def __getitem__(self, field: str) -> Column:
        if (column := self.get(field)) is None:
            raise self.lacks(field)
        return column

    def values(self, field: str) -> Column:
        """A column of scores. See `Table.values`."""
        if (header := self.header(field)) is None:
            raise self.lacks(field)
        return self.table.values(header)

    def first_texts(self, field: str) -> list[str]:
        texts: list[str] = self.values(field).texts[:100].to_pylist()
        return texts

    def check_choices(self) -> None:
        findings, records = self.table.findings, self._vocabulary.records
        if records and not findings.has_records:
            problem = f"There is no list of records at {quoted(records)}. Correct the path."
            raise InputError(problem, *offer_paths(findings.paths))
        self._vocabulary.check_choices(self.table.headers, findings.paths)

    @property
    def shown(self) -> str:
        return listed(map(quoted, self.table.headers), len(self.table.headers))

    def lacks(self, *fields: str) -> InputError:
        missing = [field for field in fields if not self.has(field)] or list(fields)
        mapping = option("column", *(f"{field}=HEADER" for field in missing))
        return InputError(
            *self.table.findings.problems,
            f"No column was found for {' or '.join(missing)}. The file has {self.shown}. "
            f"Rename a column, or map it with {mapping}.",
            *offer_paths(self.table.findings.paths),
        )


def offer_paths(paths: Sequence[str]) -> list[str]:
    shown = ", ".join(clean(path[:120]) for path in paths)
    return [f"{option('column')} also takes a dotted path into nested JSON, such as {shown}."] if paths else []


def left_out_notes(reasons: Mapping[str, str]) -> list[str]:
    """`reasons` says of each header why a new benchmark does not keep its column."""
    headers = {why: [quoted(each) for each in reasons if reasons[each] == why] for why in reasons.values()}
    return [f"Left out each column that {why}: {listed(each, len(each), most=50)}." for why, each in headers.items()]


def is_index(header: str) -> bool:
    """Whether pandas or R wrote this column for its row labels."""
    return re.fullmatch(r"|unnamed: \d+|index|__index_level_\d+__", header.strip().lower()) is not None


def unnamed_labels(fields: Fields) -> str | None:
    """The header of a column of names that pandas or R wrote as row labels. Numbers there only count the rows."""
    headers = [header for header in fields.table.headers if is_index(header)]
    named = [header for header in headers if not holds_scores(fields.table.column(header))]
    return named[0] if len(named) == 1 else None
