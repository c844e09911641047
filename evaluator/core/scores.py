"""One judge's scores on one benchmark: what a file and an endpoint run both end in."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt

from evaluator.core import names
from evaluator.core.errors import InputError
from evaluator.core.options import Note
from evaluator.core.realizations import plain_name
from evaluator.stats.arrays import Floats, Ints

Reasons = NDArray[np.object_]  # of text or None


class Cause(IntEnum):
    """Why a cell is unscored. Run files store the numbers, so add new causes at the end."""

    SCORED = 0
    ABSENT = 1
    BLANK = 2
    UNREADABLE = 3
    RAN_OUT_OF_TOKENS = 4
    PROMPT_TOO_LONG = 5
    NEITHER_YES_NOR_NO = 6
    REFUSED = 7
    CALL_FAILED = 8
    EMPTY_REPLY = 9
    ONLY_REASONING = 10

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


# These say something of a run's settings or its server, and nothing of the judge.
NO_REPLY = (Cause.RAN_OUT_OF_TOKENS, Cause.PROMPT_TOO_LONG, Cause.CALL_FAILED, Cause.EMPTY_REPLY, Cause.ONLY_REASONING)
# The judge replied, but no score could be read.
NO_VERDICT = (Cause.UNREADABLE, Cause.NEITHER_YES_NOR_NO)
# The singular and plural of the labels that cannot follow a number as they are.
_AFTER_A_NUMBER = {
    Cause.CALL_FAILED.label: ("failed call", "failed calls"),
    Cause.EMPTY_REPLY.label: ("empty reply", "empty replies"),
    Cause.PROMPT_TOO_LONG.label: ("prompt too long", "prompts too long"),
    Cause.ONLY_REASONING.label: ("with only reasoning", "with only reasoning"),
}


def counted_cause(count: int, label: str) -> str:
    """A number of unscored cells with their cause, as in "13 failed calls"."""
    return f"{count:,} {_AFTER_A_NUMBER.get(label, (label, label))[count != 1]}"


class Usage(BaseModel, frozen=True, allow_inf_nan=False):
    """Every paid call of a run. `cost` is in dollars at each call's own prices; `latency` is mean seconds a call."""

    calls: NonNegativeInt = 0
    prompt_tokens: NonNegativeInt = 0
    completion_tokens: NonNegativeInt = 0
    cost: NonNegativeFloat | None = None
    latency: NonNegativeFloat | None = None
    cut_prompts: NonNegativeInt = 0
    estimated_calls: NonNegativeInt = 0  # those whose tokens the server did not report, as after a timeout
    sharing: NonNegativeFloat = 1  # how many times the tokens it would have taken if no responses shared a call
    self_reported: bool = False  # read from a submitter's file

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        """The calls, tokens and cost of several runs. The cost is unknown if any run's is."""
        paid = [usage for usage in usages if usage.calls]
        costs = [usage.cost for usage in paid if usage.cost is not None]
        return cls(
            calls=sum(usage.calls for usage in paid),
            prompt_tokens=sum(usage.prompt_tokens for usage in paid),
            completion_tokens=sum(usage.completion_tokens for usage in paid),
            estimated_calls=sum(usage.estimated_calls for usage in paid),
            cost=sum(costs) if paid and len(costs) == len(paid) else None,
        )


class Judge(BaseModel, frozen=True):
    """Who scored, and how."""

    name: str
    realization: str | None = None
    model: str | None = None
    asked_model: str | None = None  # as the requests named it. A submitter may give `model` another id
    # Both come from our table of models whenever a paper's row is loaded, so neither is stored.
    written_name: str | None = Field(default=None, exclude=True)
    same_as: str | None = Field(default=None, exclude=True)  # the model id that it shares with other spellings
    version_unknown: bool = False  # its source names a model, but not which version
    own_system: str | None = None
    size: float | None = None  # billions of parameters
    open_weights: bool | None = None
    prompt: str | None = None
    template: str | None = None
    sections: dict[str, str] | None = None  # the optional parts of its own template
    criterion: str | None = None  # as its prompt was filled
    reward_server: str | None = None
    template_file: str | None = Field(default=None, exclude=True)  # only for `told_apart`, so it is never stored
    sent: dict[str, str | float | int] = {}
    usage: Usage | None = None
    notes: tuple[Note, ...] = ()

    @property
    def model_id(self) -> str:
        return self.same_as or names.model_id(self.model or self.name)

    @property
    def label(self) -> str:
        return f"{self.name} · {self.realization}" if self.realization else self.name

    @property
    def display_name(self) -> str:
        """The name as people write it, for pages. Ids, commands and files use `name`."""
        return self.written_name or self.name

    @property
    def display_label(self) -> str:
        return f"{self.display_name} · {self.realization}" if self.realization else self.display_name

    @property
    def full_name(self) -> str:
        """The name and realization, as a command takes them."""
        return f"{self.name}:{self.realization}" if self.realization else self.name


def told_apart(judges: Sequence[Judge]) -> list[Judge]:
    """Judges that differ only in their prompt get its file's name after their own, or else its version."""

    def renamed(judge: Judge) -> Judge:
        rivals = [
            other
            for other in judges
            if names.fold(other.label) == names.fold(judge.label) and other.prompt != judge.prompt
        ]
        if not rivals or not judge.prompt:
            return judge
        is_unique = judge.template_file and all(other.template_file != judge.template_file for other in rivals)
        prompt = ", ".join(filter(None, [judge.template_file, None if is_unique else judge.prompt]))
        return judge.model_copy(update={"name": f"{judge.name} ({prompt})"})

    return list(map(renamed, judges))


def named_judge(judges: Sequence[Judge], name: str) -> int:
    """The position of a judge, by its name or, where one model has several realizations, by NAME:REALIZATION."""
    full = names.NameIndex(judge.full_name for judge in judges)
    bare = [at for at, judge in enumerate(judges) if names.fold(judge.name) == names.fold(name)]
    plain = names.NameIndex(f"{judge.name}:{plain_name(judge.realization)}" for judge in judges)
    if (at := full.find(name)) < 0 and (at := plain.find(name)) < 0 and len(bare) != 1:
        nearest = names.quoted(full.nearest(name))
        raise InputError(f"No single judge is called {names.quoted(name)}. The nearest is {nearest}.")
    return at if at >= 0 else bare[0]


@dataclass(frozen=True, eq=False)
class Scores:
    """`values` and `causes` have a row per item of the benchmark, and columns that its track defines.

    `reasons` holds the judge's own words, or None, in the shape of `causes`. They are never packed or stored.
    """

    judge: Judge
    values: Floats
    causes: Ints
    reasons: Reasons | None = None

    @classmethod
    def of(cls, judge: Judge, values: Floats) -> "Scores":
        return cls(judge, values, np.where(np.isnan(values), Cause.ABSENT, Cause.SCORED).astype(np.uint8))

    def described(self, **changes: object) -> "Scores":
        return replace(self, judge=self.judge.model_copy(update=changes))

    @property
    def digest(self) -> str:
        canonical = np.nan_to_num(self.values, nan=np.inf) + 0.0
        return hashlib.sha256(canonical.astype("<f8").tobytes()).hexdigest()[:16]


def unscored_by_cause(causes: Ints) -> dict[str, int]:
    counts = np.bincount(causes.ravel(), minlength=len(Cause))
    return {cause.label: int(counts[cause]) for cause in Cause if cause and counts[cause]}
