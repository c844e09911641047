"""Reads a table of people's preferences: two responses and a winner, or a chosen and a rejected one."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evaluator.benchmarks.texts import KNOWN_FIELDS, TEXT_MARK, field_name
from evaluator.core.errors import InputError
from evaluator.core.names import clean, fold, letters_and_digits, listed, quoted
from evaluator.core.options import option
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.chats.forms import Turn, chat_in, without_reasoning
from evaluator.reading.chats.transcripts import split, transcript, uses_tools, with_setup
from evaluator.reading.columns import Fields, Vocabulary, is_index, left_out_notes
from evaluator.reading.files import TableSource, read_parts, read_table
from evaluator.reading.literals import list_in
from evaluator.reading.owners import holds_notes
from evaluator.reading.scores.cells import of_one_criterion
from evaluator.reading.scores.own_tables import notes_as_lines, passages_in
from evaluator.reading.table import NESTED, Findings, Table, cell_text
from evaluator.reading.values import is_blank, preference

# The patterns match a header's or a cell's letters and digits.
_RESPONSE = "(?:response|answer|output|completion|reply|conversation|option|candidate)"
_SIDE = re.compile(rf"(?:model)?{_RESPONSE}([a-d0-4]|left|right)|(?:model)?([ab]|left|right){_RESPONSE}|(left|right)")
_WINNER = "(?:winner|preference|preferred|choice|vote|label|better|chosen|verdict)"
_ONE_WINNER = re.compile(rf"(human|overall)?{_WINNER}s?(?:response)?(?:id)?")
_RATER = re.compile(rf"(?:human)?(?:{_WINNER}|rater|annotator)\d\d?")
_PICK = re.compile(rf"(?:model|{_RESPONSE})?([ab012]|left|right|first|second)(?:is)?(?:much|slightly)?(?:better|wins)?")
_TIE = re.compile(r"(?:tie|tied|draw|equal|same|neither|both|nopreference)(?:both)?(?:are)?(?:good|bad)?")
PICKS = {"a": 1, "left": 1, "first": 1, "b": -1, "right": -1, "second": -1}
SIDES = (["a", "b"], ["1", "2"], ["0", "1"], ["left", "right"])
OWN_FIELDS = ("response_a", "response_b", "chosen", "rejected", "winner", "preference")


@dataclass(frozen=True)
class Comparison:
    """Each of the `votes` is 1 for the first response, -1 for the second, or 0 for a tie."""

    id: str
    prompt: str
    responses: tuple[str, str]
    fields: dict[str, str]
    group: str
    votes: list[int]
    has_sides: bool  # whether the table says which response is A
    columns: dict[str, list[str]]  # by header, what its rows say in the columns that no judge is shown

    def swapped(self) -> "Comparison":
        return replace(self, responses=(self.responses[1], self.responses[0]), votes=[-vote for vote in self.votes])


class Preferences(NamedTuple):
    comparisons: list[Comparison]
    criterion: str | None
    aliases: dict[str, str]  # the field behind each header that is another word
    notes: list[str]


class _Sides(NamedTuple):
    first: str
    second: str
    is_ranked: bool  # the first is the chosen one


class _Vocabulary(Vocabulary):
    """`own` holds the user's choices among the columns that only preferences have."""

    def __init__(self, columns: Mapping[str, str] | None) -> None:
        super().__init__({field: header for field, header in (columns or {}).items() if field not in OWN_FIELDS})
        self.own = {field: header for field, header in (columns or {}).items() if field in OWN_FIELDS}

    def keeps_lists(self, header: str) -> bool:
        return True

    def own_header(self, field: str, headers: Sequence[str]) -> str | None:
        if field not in self.own:
            return None
        Vocabulary({"winner": self.own[field]}).check_choices(headers)
        return next(each for each in headers if letters_and_digits(each) == letters_and_digits(self.own[field]))


def holds_preferences(
    source: TableSource, limits: EvaluatorSettings, columns: Mapping[str, str] | None, encoding: str | None
) -> bool:
    """Whether its rows have two responses each. A table that cannot be read is left to the usual reader's errors."""
    vocabulary = _Vocabulary(columns)
    if vocabulary.own.keys() & set(OWN_FIELDS[:4]):
        return True
    with suppress(InputError), closing(read_parts(source, limits, vocabulary, Findings(), encoding)) as parts:
        for part in parts:
            headers = part.cells.column_names
            has_two = len(_lettered(headers)) > 1 or all(_named(word, headers) for word in ("chosen", "rejected"))
            return has_two and "response" not in vocabulary.chosen and not _named("response", headers)
    return False


def read_preferences(
    source: TableSource,
    limits: EvaluatorSettings,
    columns: Mapping[str, str] | None,
    encoding: str | None,
    criterion: str | None,
) -> Preferences:
    """One comparison for each row."""
    vocabulary = _Vocabulary(columns)
    whole = Fields(read_table(source, limits, vocabulary, encoding), vocabulary)
    whole.check_choices()
    table = of_one_criterion(whole, criterion)
    sides = _sides(table.headers, vocabulary)
    fields = Fields(table, vocabulary, without=sides[:2])
    winners = [] if sides.is_ranked else _winner_headers(fields, vocabulary, sides)
    votes = [[1] for _ in range(len(table))] if sides.is_ranked else _votes(fields, winners, sides)
    headers = {name: fields.header(name) for name in ("instruction", *KNOWN_FIELDS, "group", "criterion")}
    headers["instruction"] = headers["instruction"] or fields.header("messages")
    headers["id"] = fields.header("pair_id") or fields.header("instruction_id")
    headers["system prompt"] = _named("systemprompt", table.headers) or _named("system", table.headers)
    cells = {name: _cells(table, header) for name, header in headers.items()}
    used = {*sides[:2], *winners, *(headers[name] for name in ("instruction", "id", *KNOWN_FIELDS))}
    others = {header: _cells(table, header) for header in table.headers if header not in used and not is_index(header)}
    for name in filter(holds_notes, others):
        others[name] = [text if (lines := notes_as_lines(text)) is None else lines for text in others[name]]
    nested = [header for header, texts in others.items() if any(text.startswith(NESTED) for text in texts)]
    left_out = dict.fromkeys([*table.findings.nested, *nested], "holds lists or objects")
    left_out |= {header: "is blank" for header, texts in others.items() if not any(map(str.strip, texts))}
    others = {header: texts for header, texts in others.items() if header not in left_out}
    unused = {header: why for header, why in left_out.items() if header not in headers.values()}
    comparisons, faults = [], {}
    for row, responses in enumerate(zip(_cells(table, sides.first), _cells(table, sides.second), strict=True)):
        prompt, first, second = pair_texts(cells["system prompt"][row], cells["instruction"][row], *responses)
        further = {name: passages_in(cells[name][row]) or cells[name][row] for name in KNOWN_FIELDS if headers[name]}
        if any(text.startswith(NESTED) for text in (prompt, first, second, *further.values())):
            faults[row] = "a text is a list or an object, and no chat. Write it as plain text"
        elif not prompt.strip():
            if not headers["instruction"]:
                raise fields.lacks("instruction")
            faults[row] = "the prompt is blank. Fill it in, or drop the row"
        item = "" if headers["id"] == headers["instruction"] else clean(cells["id"][row])
        group = clean(cells["group"][row])
        columns_of_row = {header: [texts[row]] for header, texts in others.items()}
        comparisons.append(
            Comparison(item, prompt, (first, second), further, group, votes[row], not sides.is_ranked, columns_of_row)
        )
    table.findings.add(list(faults), lambda row: f"{table.where(row)}: {faults[row]}.")
    table.findings.raise_problems()
    shown = {name: header for name in ("instruction", *KNOWN_FIELDS) if (header := headers[name])}
    return Preferences(
        comparisons,
        next(filter(None, map(clean, cells["criterion"])), None),
        {field_name(header): name for name, header in shown.items() if field_name(header) != name},
        [*_roles_in_words(table, headers, sides, winners), *left_out_notes(unused), *table.findings.notes],
    )


def _roles_in_words(table: Table, headers: Mapping[str, str | None], sides: _Sides, winners: list[str]) -> list[str]:
    names = ("the chosen response", "the rejected one") if sides.is_ranked else ("response A", "response B")
    roles = {header: f"the {name}" for name, header in headers.items() if header}
    roles |= dict(zip(sides[:2], names, strict=True)) | dict.fromkeys(winners, "people's preference")
    notes = [f"Read {', '.join(f'{quoted(header)} as {role}' for header, role in roles.items())}."]
    if others := [header for header in table.headers if header not in roles and not is_index(header)]:
        notes.append(f"No judge is shown {listed(map(quoted, others), len(others))}.")
    return notes


def _named(word: str, headers: Sequence[str]) -> str | None:
    pattern = f"{_RESPONSE}?{word}|{word}{_RESPONSE}" if word in ("chosen", "rejected") else word
    found = [header for header in headers if re.fullmatch(pattern, letters_and_digits(header))]
    if len(found) > 1:
        raise InputError(f"The columns {' and '.join(map(quoted, found[:3]))} could each be {word}. Keep one.")
    return found[0] if found else None


def _lettered(headers: Sequence[str]) -> list[tuple[str, str]]:
    """The columns of responses, in order, each after its letter or number."""
    found = ((_SIDE.fullmatch(letters_and_digits(header)), header) for header in headers)
    return sorted(("".join(match.groups("")), header) for match, header in found if match)


def _sides(headers: Sequence[str], vocabulary: _Vocabulary) -> _Sides:
    first, second = (vocabulary.own_header(field, headers) for field in ("response_a", "response_b"))
    if first and second:
        return _Sides(first, second, is_ranked=False)
    chosen, rejected = (
        vocabulary.own_header(word, headers) or _named(word, headers) for word in ("chosen", "rejected")
    )
    if chosen and rejected:
        return _Sides(chosen, rejected, is_ranked=True)
    lettered = _lettered(headers)
    if not (first or second) and [letter for letter, _ in lettered] in SIDES:
        return _Sides(lettered[0][1], lettered[1][1], is_ranked=False)
    raise InputError(
        f"A pair has two responses, and the columns do not say which: {listed(map(quoted, headers), len(headers))}. "
        f"Choose both with {option('column', 'response_a=HEADER', 'response_b=HEADER')}, or chosen and rejected."
    )


def _winner_headers(fields: Fields, vocabulary: _Vocabulary, sides: _Sides) -> list[str]:
    """One column, or one for each rater, or those that count each side's votes."""
    headers = [header for header in fields.table.headers if header not in sides[:2]]
    if chosen := vocabulary.own_header("winner", headers) or vocabulary.own_header("preference", headers):
        return [chosen]
    keys = {header: letters_and_digits(header) for header in headers}
    found = [header for header in headers if _ONE_WINNER.fullmatch(keys[header])]
    found = [header for header in found if keys[header].startswith("human")] or found
    raters = [header for header in headers if _RATER.fullmatch(keys[header])]
    choose = option("column", "winner=HEADER")
    if len(found) + bool(raters) > 1:
        shown = " and ".join(map(quoted, [*found, *raters][:3]))
        raise InputError(f"The columns {shown} could each be people's preference. Remove one, or choose with {choose}.")
    counts = [fields.header(name) for name in ("wins_a", "wins_b", "ties")] if fields.has("wins_a", "wins_b") else []
    if winners := found or raters or list(filter(None, counts)):
        return winners
    raise InputError(
        f"No column says which response people preferred. The file has {fields.shown}. "
        f"Name it winner, or choose it with {choose}."
    )


def _votes(fields: Fields, headers: list[str], sides: _Sides) -> list[list[int]]:
    table = fields.table
    if headers[0] == fields.header("wins_a"):
        return _counted_votes(table, headers)
    rows = [
        [text for cell in cells for text in map(cell_text, _listed(cell)) if not is_blank(text)]
        for cells in zip(*(_cells(table, header) for header in headers), strict=True)
    ]
    picks = {text: _pick(text) for texts in rows for text in texts}
    meanings = PICKS | {"tie": 0} | _numbered(set(picks.values()), sides, headers[0])
    by_header = {fold(sides.first): 1, fold(sides.second): -1}
    models = zip(_cells(table, fields.header("model_a")), _cells(table, fields.header("model_b")), strict=True)
    votes: list[list[int]] = []
    faults = {}
    for row, (texts, names) in enumerate(zip(rows, models, strict=True)):
        votes.append([])
        for text in texts:
            readings = {vote for name, vote in zip(names, (1, -1), strict=True) if fold(name) == fold(text)}
            if (vote := by_header.get(fold(text), meanings.get(picks[text]))) is not None:
                readings.add(vote)
            if len(readings) == 1:
                votes[-1] += readings
            else:
                faults[row] = f"{quoted(text)} {'could mean either response' if readings else 'is no preference'}"
    cure = "Write response_a, response_b or tie, or leave it blank."
    table.findings.add(list(faults), lambda row: f"{table.where(row)}: {faults[row]}. {cure}")
    return votes


def _listed(cell: str) -> list[object]:
    return [cell] if (found := list_in(cell)) is None or preference(cell) is not None else found


def _pick(text: str) -> str:
    """The side's letter, word or number, or "tie". Empty for anything else."""
    if (verdict := preference(text)) is not None:
        return "tie" if not verdict else "a" if verdict > 0 else "b"
    text = text.strip().removesuffix(".0")
    if re.search(r"[-−+.,]\d", text) and not text[0].isalpha():  # -1 is not 1
        return ""
    key = letters_and_digits(text[:100])
    return "tie" if _TIE.fullmatch(key) else match[1] if (match := _PICK.fullmatch(key)) else ""


def _numbered(picks: set[str], sides: _Sides, header: str) -> dict[str, int]:
    """What the numbers mean. 1 and 2 count the responses from one, but 0 or a lone 1 needs the headers to say so."""
    numbers, named = picks & {"0", "1", "2"}, [letter for side in sides[:2] for letter, _ in _lettered([side])]
    if len(named) == 2 and all(map(str.isdigit, named)):
        if numbers <= set(named):
            return dict(zip(named, (1, -1), strict=True))
    elif numbers in (set(), {"2"}, {"1", "2"}):
        return {"1": 1, "2": -1}
    raise InputError(
        f"The column {quoted(header)} holds {' and '.join(sorted(numbers))}, and does not say which response each "
        "number means. Write A, B or tie. If 0 is the first response and 1 the second, you can instead name their "
        "columns response_0 and response_1."
    )


def _counted_votes(table: Table, headers: list[str]) -> list[list[int]]:
    words = {"": "0", "false": "0", "true": "1"}
    rows = [
        [words.get(fold(cell), cell.strip().removesuffix(".0")) for cell in cells]
        for cells in zip(*(_cells(table, header) for header in headers), strict=True)
    ]
    faults = [row for row, counts in enumerate(rows) if not all(re.fullmatch("[0-9]{1,3}", each) for each in counts)]
    table.findings.add(faults, lambda row: f"{table.where(row)}: counts of votes must be whole, from 0 to 999.")
    table.findings.raise_problems()
    return [np.repeat([1, -1, 0][: len(headers)], list(map(int, counts))).tolist() for counts in rows]


def _cells(table: Table, header: str | None) -> list[str]:
    if header is None:
        return [""] * len(table)
    is_csv = all(part.delimiter for part in table.parts)
    return list(table.column(header).map(lambda text: re.sub(TEXT_MARK, "", text) if is_csv else text, object))


def pair_texts(system: str, prompt: str, first: str, second: str) -> tuple[str, str, str]:
    """The prompt and both responses as text. The turns that two chats share belong to the prompt."""
    asked = chat_in(prompt) or ([Turn("user", prompt)] if prompt.strip() else [])
    one, other = chat_in(first), chat_in(second)
    first, second = without_reasoning(first), without_reasoning(second)
    if uses_tools(one or []) or uses_tools(other or []):
        chats = [one or [Turn("assistant", first)], other or [Turn("assistant", second)]]
        whole = [turns if turns[0].speaker in ("system", "user") else [*asked, *turns] for turns in chats]
        (request, first), (_, second) = split([with_setup(turns, [], system) for turns in whole])
        return request, first, second
    if one and other:
        shared = 0
        while shared < min(len(one), len(other)) - 1 and one[shared] == other[shared]:
            shared += 1
        asked = one[:shared] or asked
        first, second = (
            rest[0].text if len(rest) == 1 else transcript(rest) for rest in (one[shared:], other[shared:])
        )
    return transcript([Turn("system", system), *asked] if system.strip() and asked else asked), first, second
