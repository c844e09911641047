"""The arguments of one call to `Judge`, read into texts as a table's row would be."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from evaluator.benchmarks.benchmark import Call
from evaluator.benchmarks.texts import KNOWN_FIELDS, SIDES, Texts, field_name, is_response
from evaluator.core.errors import InputError
from evaluator.core.names import listed
from evaluator.core.realizations import REALIZATIONS
from evaluator.core.settings import EvaluatorSettings
from evaluator.judges.config import JudgeConfig
from evaluator.judges.replies.prompting import Placeholders, Prompt
from evaluator.pairs.preferences import pair_texts
from evaluator.ranking.asking import TextGrid
from evaluator.ranking.item_files import RESERVED, header_aliases
from evaluator.ranking.responses import Responses
from evaluator.reading.chats.forms import chat_in
from evaluator.reading.chats.transcripts import instruction_and_response
from evaluator.reading.columns import Fields, Vocabulary
from evaluator.reading.scores.own_tables import read_own_table
from evaluator.reading.table import NESTED, cell_text_with_lists

ITEM = "item"
SYSTEMS = ("A", "B")
SETUP = ("system", "tools")  # the columns that belong to a chat
_WORDS = Vocabulary()
_SIDED = re.compile(f"^({'|'.join(KNOWN_FIELDS)})(?:{'|'.join(SIDES)})$")
_SYSTEM_PROMPT = "the chat's system prompt"  # its header, since a table's `system` names the systems


@dataclass(frozen=True)
class Example:
    """An instruction with one response or two. `given` maps each further field to the argument that gave it."""

    texts: Texts
    given: Mapping[str, str]

    @classmethod
    def of_chat(cls, messages: object, columns: Mapping[str, object], limits: EvaluatorSettings) -> "Example":
        messages, tools, system = map(_plain, (messages, columns.get("tools"), columns.get("system")))
        if not isinstance(messages, list):
            raise InputError("Give an instruction and a response, or one list of chat messages that holds both.")
        if not isinstance(tools, list | None):
            raise InputError("Give tools as a list, with one definition for each tool.")
        texts = instruction_and_response(messages, tools, system)
        return cls._read("", [""], _without_setup(columns), limits)._with_texts(*texts)

    @classmethod
    def of_responses(
        cls, instruction: object, responses: Sequence[object], columns: Mapping[str, object], limits: EvaluatorSettings
    ) -> "Example":
        """As the rows of a table of responses."""
        asked, *answers = _checked(instruction, responses)
        return cls._read(asked, answers, columns, limits)

    @classmethod
    def of_pair(
        cls, instruction: object, responses: Sequence[object], columns: Mapping[str, object], limits: EvaluatorSettings
    ) -> "Example":
        """As the row of a table of preferences."""
        cells = (_plain(columns.get("system")), *_checked(instruction, responses))
        texts = pair_texts(*map(cell_text_with_lists, cells))
        if any(text.startswith(NESTED) for text in texts):
            raise InputError("Give both responses as texts, or both as lists of chat messages.")
        return cls._read("", ["", ""], _without_setup(columns), limits)._with_texts(*texts)

    @classmethod
    def _read(
        cls, instruction: object, responses: Sequence[object], columns: Mapping[str, object], limits: EvaluatorSettings
    ) -> "Example":
        _check_names(columns)
        systems, system_prompt = SYSTEMS[: len(responses)], _plain(columns.get("system"))
        rows = [_of_one_side(columns, side) for side in SIDES] if len(systems) > 1 else [dict(columns)]
        further = [name for name in rows[0] if name != "system"]
        for row, system, response in zip(rows, systems, responses, strict=True):
            row |= {_SYSTEM_PROMPT: system_prompt} if system_prompt else {}
            row |= {"instruction_id": ITEM, "system": system, "instruction": instruction, "response": response}
        vocabulary = Vocabulary({"system_prompt": _SYSTEM_PROMPT} if system_prompt else None)
        fields = read_own_table(pd.DataFrame(rows, dtype=object), limits, vocabulary, None)
        known = {header: name for name in KNOWN_FIELDS if (header := fields.header(name))}
        given = {known.get(name) or field_name(name): name for name in further}
        cells = [(ITEM, system) for system in systems]

        def column(header: str) -> dict[tuple[str, str], str]:
            return dict(zip(cells, _cells(fields, header), strict=False))

        texts = Texts(
            {ITEM: fields["instruction"][0]},
            column("response"),
            {name: column(header) for name, header in given.items()},
            header_aliases(fields, given),
        )
        return cls(texts, given)

    def _with_texts(self, instruction: str, *responses: str) -> "Example":
        by_cell = dict(zip(self.texts.responses, responses, strict=True))
        return replace(self, texts=replace(self.texts, instructions={ITEM: instruction}, responses=by_cell))

    def calls(self, config: JudgeConfig) -> tuple[Prompt | None, list[Call]]:
        """The prompt and its calls. There are none if a response is blank, since no run shows one to a judge."""
        workload = Responses(self.texts)
        placeholders = Placeholders.of(workload, config, workload.fields)
        self._check_columns(placeholders)
        placeholders.refuse_unfilled(workload)
        if not self.texts.instructions[ITEM].strip():
            raise InputError("The instruction is blank. Give the text that the response answers.")
        if not all(map(is_response, self.texts.responses.values())):
            return placeholders.prompt, []
        grid = TextGrid([ITEM], SYSTEMS, criterion=None, anchor=SYSTEMS[1])
        shown = self.texts.with_fields(placeholders.shown)
        in_both_orders = REALIZATIONS[config.realization].compares
        calls = list(grid.calls(shown, "anchor" if in_both_orders else config.realization, [ITEM]))
        placeholders.check_calls(calls)
        return placeholders.prompt, calls

    def _check_columns(self, placeholders: Placeholders) -> None:
        """A context or a reference may go unshown, as in a run. Any other column that does is taken for a slip."""
        unfilled = placeholders.unfilled
        wanted = (_SIDED.sub(r"\1", name) for written, name in unfilled.items() if written == f"{{{name}}}")
        # The rest are the template's own faults, which `refuse_unfilled` names.
        missing = [name for name in dict.fromkeys(wanted) if _is_column(name) and name not in self.given]
        usable = list(dict.fromkeys([*missing, *unfilled.values(), *placeholders.shown, *KNOWN_FIELDS, *SETUP]))
        problems = [f"The judge's prompt has {{{name}}}. Give it as an argument: {name}=..." for name in missing]
        for name, argument in self.given.items():
            if name not in usable:
                near = difflib.get_close_matches(name, usable, n=1)
                cure = f"Did you mean {near[0]}?" if near else f"Leave it out: it takes {listed(usable, len(usable))}."
                problems.append(f"The judge's prompt has no place for {argument}. {cure}")
            elif name in placeholders.shown and any(
                each.startswith(NESTED) for each in self.texts.fields[name].values()
            ):
                passages = ", or a list of passages" if name in KNOWN_FIELDS else ""
                problems.append(f"{argument} is a list or an object. Give one plain text{passages}.")
        if problems:
            raise InputError(*problems)


def _is_column(name: str) -> bool:
    return name == field_name(name) and (name in KNOWN_FIELDS or name not in RESERVED)


def _check_names(columns: Mapping[str, object]) -> None:
    if taken := [name for name in columns if name not in SETUP and not _is_column(field_name(name))]:
        raise InputError(f"{taken[0]} is no column. Leave it out, and give any criterion to Judge.load.")
    for field in KNOWN_FIELDS:
        if field not in columns and len(rivals := [name for name in columns if _WORDS.names(field, [name])]) > 1:
            raise InputError(f"{' and '.join(rivals)} could each be the {field}. Give one of them as {field}=...")


def _cells(fields: Fields, header: str) -> list[str]:
    if header not in fields.table.headers:
        return [""] * len(fields.table)
    column = fields.table.column(header)
    return [column[row] for row in range(len(fields.table))]


def _plain(value: Any) -> object:
    """A DataFrame's row has arrays for lists, and NaN for blanks."""
    if isinstance(value, np.ndarray | tuple):
        return list(value)
    return None if pd.api.types.is_scalar(value) and pd.isna(value) else value


def _checked(instruction: object, responses: Sequence[object]) -> list[object]:
    """Refuses an object such as a whole completion, whose repr a table would take for its text."""
    values = list(map(_plain, (instruction, *responses)))
    for at, value in enumerate(values):
        is_chat = isinstance(value, list) and chat_in(cell_text_with_lists(value))
        if not (is_chat or isinstance(value, str | Number | None)):
            raise InputError(
                f"The {'response' if at else 'instruction'} is of type {type(value).__name__}. "
                "Give a text, or a list of chat messages, each a dict with a role and a content."
            )
    return values


def _without_setup(columns: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in columns.items() if name not in SETUP}


def _of_one_side(columns: Mapping[str, object], side: str) -> dict[str, object]:
    """Two compared responses may each have their own context or reference, as context_a and context_b."""
    row = dict(columns)
    for name in KNOWN_FIELDS:
        if name not in columns and all(name + each in columns for each in SIDES):
            row[name] = {each: row.pop(name + each) for each in SIDES}[side]
    return row
