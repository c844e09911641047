"""Where a run's scores came from. Every row of its score file holds this, so that no sort or filter can lose it."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from evaluator.core.names import MAX_NAME_LENGTH, bare_model, clean, letters_and_digits

RECORD_HEADER = "judge_record"
TEMPLATE_HEADER = "judge_template"
RUN_HEADERS = {RECORD_HEADER, TEMPLATE_HEADER}
PROMPT_IS_PUBLIC = "The judge's prompt will be public, with its model and settings."
# A limit decides whether a reply ends, and not what it says.
TOKEN_LIMITS = {"max_tokens", "max_completion_tokens"}
_ROUTING_TAG = re.compile(r":(latest|free|nitro|floor|exacto)$", re.IGNORECASE)
_DATED = re.compile(r"(.+?)(20\d\d[01]\d[0-3]\d)?")


class Provenance(BaseModel, frozen=True):
    """It never holds a URL or a key. The prompt's version is beside it, in the column `judge_prompt`."""

    benchmark: str | None = None  # None for a table of responses
    texts: str | None = None  # a hash of the benchmark's texts
    model: str | None = None  # as it was asked for, or a function's FILE.py:NAME
    served: tuple[str, ...] = ()  # as the replies named it. Several, if the user kept the calls of each
    template: str | None = None  # the name of its file, without the folder
    criterion: str | None = None
    own_criterion: bool = False  # the judge kept its own, on a benchmark that has another
    anchor: str | None = None
    reward_server: str | None = None
    settings: dict[str, str | int | float] = {}  # as they were sent
    code: dict[str, str] = {}  # a hash of each of a function's files

    def to_cell(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


class OwnPrompt(BaseModel, frozen=True):
    """A user's template. It is too long for every row, so the first holds it, and the others only its version."""

    template: str
    sections: dict[str, str] | None = None
    criterion: str | None = None

    def to_cell(self) -> str:
        # As JSON, its line breaks survive a spreadsheet.
        return self.model_dump_json(exclude_defaults=True)


def custom_version(template: str, sections: Mapping[str, str] | None = None) -> str:
    whole = json.dumps([template, sections], sort_keys=True) if sections else template
    return f"custom-{hashlib.sha256(whole.encode()).hexdigest()[:8]}"


def served_name(reply: object) -> str:
    """The model that a reply names, if any. Of a path or a URL, which may be private, only the end is kept."""
    name = reply.get("model") if isinstance(reply, dict) else None
    if not isinstance(name, str):
        return ""
    name = clean(name[:1000]).replace("\\", "/")
    if name.startswith("/") or ":/" in name:
        name = name.partition("?")[0].rstrip("/").rpartition("/")[2]
    return name[:MAX_NAME_LENGTH] if letters_and_digits(name) else ""


def unless_private(model: str | None) -> str | None:
    """None for a model that is named by a path or a URL."""
    return model if served_name({"model": model}) == model else None


def model_and_date(name: str) -> tuple[str, str]:
    """A model's name without what routers vary (publisher, case, punctuation and routing tag), and its date."""
    found = _DATED.fullmatch(letters_and_digits(bare_model(_ROUTING_TAG.sub("", name))))
    return (found[1], found[2] or "") if found else (name, "")


def is_same_model(first: str, second: str) -> bool:
    """A name without a date may stand for any date, but two dates are two models."""
    (model, date), (other_model, other_date) = model_and_date(first), model_and_date(second)
    return model == other_model and (date == other_date or not (date and other_date))


def distinct_models(names: Iterable[str]) -> list[str]:
    """One name for each model: its first, or the first with a date."""
    found: list[str] = []
    for name in names:
        at = next((at for at, known in enumerate(found) if is_same_model(known, name)), None)
        if at is None:
            found.append(name)
        elif model_and_date(name)[1] and not model_and_date(found[at])[1]:
            found[at] = name
    return found
