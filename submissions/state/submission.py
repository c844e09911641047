"""A submission: what was sent, in one part for each benchmark, and how far each part has come."""

import hashlib
import json
import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, Field, computed_field, field_validator, model_validator

from evaluator.core.field_types import Billions, Link
from evaluator.core.names import MAX_NAME_LENGTH, clean
from evaluator.core.options import option
from evaluator.core.scores import Usage
from evaluator.judges.config import JudgeConfig
from evaluator.judges.running.budget import ROOM, rounded_up
from evaluator.options import Option
from evaluator.rows import Origin
from submissions.state.errors import RefusalError
from submissions.state.transitions import UNFINISHED, WAITING, Event, Status, next_status

REACHED_HUB = {True: "It has reached the Hub.", False: "This has not reached the Hub yet.", None: None}
NOT_SAFE_YET = "It has not reached the Hub yet, which normally takes seconds; until then a restart could lose it."
HELD = "Held for the operator."
REJECTED = "Rejected by the operator."
BOARD = "the board"  # owns the roster's submissions. No Hub user's name has a space


class ReservedName(NamedTuple):
    """A judge's name, reserved on one benchmark."""

    benchmark: str
    name: str  # folded
    realization: str


class DetailChanges(BaseModel, frozen=True, allow_inf_nan=False):
    """What a submitter says about a judge, all of which is published. A field that is not set keeps its value."""

    name: Annotated[
        str | None,
        Field(min_length=1, max_length=MAX_NAME_LENGTH),
        Option("Judge name", "The judge's name on the board.", "NAME", unset="the one in the file", section="main"),
    ] = None
    link: Annotated[
        Link | None, Field(max_length=300), Option("Link", "The model's page.", "URL", example="example.org/model")
    ] = None
    size: Annotated[
        Billions | None,
        Field(gt=0, le=100_000),
        Option("Size", "In parameters, as in 8B or 350M. A bare number is billions.", "SIZE", example="8B"),
    ] = None
    open_weights: Annotated[
        bool | None,
        Option(
            "Weights",
            "Whether anyone can download the model.",
            choices={"": "Unknown", "true": "Open", "false": "Closed"},
        ),
    ] = None
    licence: Annotated[str | None, Field(max_length=60), Option("Licence", "The model's licence.")] = None
    model_id: Annotated[
        str | None,
        Field(max_length=MAX_NAME_LENGTH),
        Option("Model id", "Links the model's rows across realizations and benchmarks.", "ID"),
    ] = None
    own_system: Annotated[
        str | None,
        Field(max_length=MAX_NAME_LENGTH),
        Option("Own system", "The benchmark's system that is this model, for the self-bias test.", "SYSTEM"),
    ] = None
    note: Annotated[str | None, Field(max_length=1000), Option("Note", "Shown on the judge's page.", lines=2)] = None

    @field_validator("name", "model_id", "own_system", "link", "licence", "note", mode="before")
    @classmethod
    def _as_plain_text(cls, value: object) -> object:
        return clean(value[:5000]) if isinstance(value, str) else value

    def applied_to(self, earlier: "DetailChanges | None", default_name: str | None = None) -> "Details":
        details = earlier.model_dump() if earlier else {}
        details |= self.model_dump(include=set(DetailChanges.model_fields), exclude_unset=True)
        details["name"] = details.get("name") or default_name
        if not details["name"]:
            raise RefusalError(422, f"Give the judge a name with {option('name')}, for its row on the board.")
        return Details(**details)


class Details(DetailChanges, frozen=True):
    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)


class SeenRequest(BaseModel, frozen=True):
    """Recognises a repeat of the request that made a revision. Of the request itself, it holds only hashes."""

    key: str
    content: str
    salt: str
    at: float | None = None  # formats 1 and 2 recorded neither this nor the notes
    notes: tuple[str, ...] | None = None  # those on its receipt
    withdrawn: bool = False  # what it made has been withdrawn since


class RunTotals(BaseModel, frozen=True):
    """How far an endpoint run has come, over all its benchmarks."""

    spent: Usage
    done: int
    total: int
    tokens_needed: int  # an estimate, for the calls still to make
    unscored: dict[str, int]  # calls, by cause

    @property
    def budget_needed(self) -> int:
        """The forecast plus a tenth, rounded up, so that a low estimate does not pause a run just before its end."""
        return 1000 * math.ceil((self.spent.tokens + 1.1 * self.tokens_needed) / 1000)

    @property
    def dollars_needed(self) -> float | None:
        """The same for a budget in dollars, at the mean price so far."""
        if not (self.spent.cost and self.spent.tokens):
            return None
        return rounded_up(self.spent.cost * (1 + ROOM * self.tokens_needed / self.spent.tokens))


class UsedUrl(NamedTuple):
    """A model and base URL that a submission has called, and the URL under which those calls are stored."""

    model: str
    base_url: str | None
    run_url: str | None


# "unscored" awaits its calls, or has lost its scores. "failed" could not be measured, and keeps them.
Stage = Literal["unscored", "scored", "held", "failed", "rejected", "published"]
NEXT = 0  # the revision of a part that is not stored yet


class Part(BaseModel, frozen=True):
    """One benchmark of a submission. It keeps its revision until its scores or its details change."""

    benchmark: str
    revision: int = NEXT  # its rows carry this, so the dataset shows whether they have landed
    stage: Stage = "unscored"
    passed: bool = False  # these scores were released or published, and are not screened again
    unchanged: bool = False  # its rows on the board already have these scores
    reason: str | None = None  # why it is held, or has failed
    claims: tuple[ReservedName, ...] = ()
    lower_is_better: bool = False  # in its file
    file_model: str | None = None  # the model that its file names, or "". With None, its stored scores tell
    settings: str | None = None  # a digest of the settings with which a run scored it

    @property
    def has_upload(self) -> bool:
        return self.stage in ("scored", "held", "failed")

    @property
    def has_scores(self) -> bool:
        return self.has_upload or self.stage == "published"

    def at(self, stage: Stage, **changes: object) -> "Part":
        is_published, keeps_scores = stage == "published", stage in ("scored", "failed")
        known = {name: is_published or (keeps_scores and getattr(self, name)) for name in ("passed", "unchanged")}
        return self.model_copy(update={"stage": stage, "reason": None, **known, **changes})


class Revision(BaseModel, frozen=True):
    """What a submitter sent, apart from the scores. A replacement or an edit makes the next revision."""

    revision: int = 1
    origin: Origin
    parts: tuple[Part, ...]
    details: Details
    endpoint: JudgeConfig | None = None  # one judge and one budget serve all of a run's parts
    needs_key: bool = False
    run_url: str | None = None  # an earlier base URL, whose paid calls this run keeps
    measurement: int = 0  # the revision from which the roster measures a changed model again, with fresh calls
    names_from_file: bool = False  # its file held several judges, though the operator may have removed some
    notes: tuple[str, ...] = ()  # those on its receipt

    @property
    def benchmarks(self) -> tuple[str, ...]:
        return tuple(part.benchmark for part in self.parts)

    @property
    def claims(self) -> tuple[ReservedName, ...]:
        return tuple(claim for part in self.parts for claim in part.claims)

    @property
    def scored(self) -> bool:
        return all(part.has_scores for part in self.parts)

    def part(self, benchmark: str) -> Part | None:
        return next((part for part in self.parts if part.benchmark == benchmark), None)

    def parts_at(self, *stages: Stage) -> list[Part]:
        return [part for part in self.parts if part.stage in stages]

    def with_parts(self, changed: Iterable[Part]) -> Self:
        """Puts each part in place of the one on its benchmark."""
        by_benchmark = {part.benchmark: part for part in changed}
        return self.model_copy(update={"parts": tuple(by_benchmark.get(part.benchmark, part) for part in self.parts)})

    def without(self, benchmark: str) -> Self:
        return self.model_copy(update={"parts": tuple(part for part in self.parts if part.benchmark != benchmark)})

    def numbered(self, revision: int) -> Self:
        """Gives this number to the revision, and to its new parts."""
        new = [part.model_copy(update={"revision": revision}) for part in self.parts if part.revision == NEXT]
        return self.with_parts(new).model_copy(update={"revision": revision})

    def as_revision(self) -> "Revision":
        return Revision(**{name: getattr(self, name) for name in Revision.model_fields})

    @property
    def judge_digest(self) -> str | None:
        """Runs that ask one model in the same way have the same digest, and share their calls."""
        if self.endpoint is None:
            return None
        asked = self.endpoint.identity() | {"template": self.endpoint.template}
        asked |= {"measurement": self.measurement} if self.measurement else {}
        return _digest(asked | {"base_url": self.run_url or self.endpoint.base_url})

    @property
    def settings_digest(self) -> str | None:
        """It covers every setting that can change a row."""
        if self.endpoint is None:
            return None
        settings = self.endpoint.model_dump(mode="json", exclude={"budget", "token_budget", "concurrency", "base_url"})
        return _digest([self.judge_digest, settings])

    @computed_field  # type: ignore[prop-decorator]
    @property
    def temperature_given(self) -> bool:
        """Stored beside the endpoint, whose stored form does not tell a default from a choice."""
        return self.endpoint is not None and self.endpoint.temperature_given

    @model_validator(mode="before")
    @classmethod
    def _restore_default_temperature(cls, stored: Any) -> Any:
        if (
            isinstance(stored, dict)
            and isinstance(stored.get("endpoint"), dict)
            and not stored.get("temperature_given")
        ):
            config = JudgeConfig.model_validate(stored["endpoint"])
            return stored | {"endpoint": config.with_default_temperature(config.temperature)}
        return stored

    @property
    def has_several_judges(self) -> bool:
        """If so, each row keeps its name in the file, and the submission's name is only a title."""
        return self.names_from_file or len({claim.name for claim in self.claims}) > 1


class Submission(Revision, frozen=True):
    """The queue's record of one submission, at its latest revision. Change its status only through `after`."""

    id: str
    published: Revision | None = None  # what the board shows until this revision is wholly published
    earlier_revisions: tuple[Revision, ...] = ()  # the latest few, since one may be on its way to the dataset
    used_urls: tuple[UsedUrl, ...] = ()  # by earlier revisions, so that going back finds their calls
    tally: RunTotals | None = None  # as of its last stop, for when the disk and its run files are lost
    spent_on_deleted: Usage = Usage()  # on calls that a withdrawal has deleted
    deletions: int = 0  # how often a withdrawal has deleted its calls
    asked_again: int = 0  # how often its owner has asked for the unreadable replies again
    keep_calls: bool = False  # its last retry accepted that the server answers with another model
    request: SeenRequest | None = None
    earlier_requests: tuple[SeenRequest, ...] = ()
    owner: str | None = None
    token_hash: str = ""
    accepted: tuple[float, ...] = ()  # when each revision came in
    status: Status = "queued"
    reason: str | None = None
    fault: str | None = None  # what the public is told instead of `reason`, when a run has stopped
    removed: bool = False  # the operator has taken it down for good
    retired: str | None = None  # the day on which the roster's server stopped listing its model
    listed_year: int | None = None  # that of its model's release, by that server
    loss: Literal["open", "accepted"] | None = None  # its rows are gone; the operator accepts that with a repair
    withdrawn_revision: int = 0  # rows of this revision and earlier ones must leave the dataset
    dropped: dict[str, int] = {}  # the same, for one benchmark
    version: int = 0  # rises with every change that must survive a lost disk
    requested: int = 0  # the version that a person's last action made
    published_claims: tuple[ReservedName, ...] = ()

    def after(self, event: Event, **changes: object) -> "Submission":
        """The submission once `event` has happened. Raises RefusalError if its status does not allow the event."""
        status = next_status(self.status, event)
        return self.model_copy(update={"fault": None, "loss": None, **changes, "status": status})

    def as_of(self, revision: Revision) -> "Submission":
        return self.model_copy(update=dict(revision.as_revision()))

    def has_withdrawn(self, benchmark: str, revision: int) -> bool:
        """Whether its rows of that revision must leave the benchmark."""
        return 0 < revision <= max(self.withdrawn_revision, self.dropped.get(benchmark, 0))

    @property
    def requests(self) -> tuple[SeenRequest, ...]:
        return (*self.earlier_requests, self.request) if self.request else self.earlier_requests

    def with_requests_withdrawn(self) -> "Submission":
        requests = tuple(request.model_copy(update={"withdrawn": True}) for request in self.requests)
        return self.model_copy(update={"request": None, "earlier_requests": requests})

    @property
    def was_rejected(self) -> bool:
        return self.status == "failed" and bool(self.parts_at("rejected"))

    @property
    def public_reason(self) -> str | None:
        """An endpoint's own words can hold its URL or an account, so a stopped run gives only the kind of fault."""
        if self.endpoint and not self.scored and self.status in ("paused", "failed"):
            return self.fault or "The run stopped. Its owner can see why."
        return self.reason

    @property
    def reserved_names(self) -> set[ReservedName]:
        """Rows of an earlier revision stay up, and keep their names, until a replacement is published."""
        on_board = {*self.published_claims, *(self.published.claims if self.published else ())}
        return on_board | set(self.claims) if self.status in UNFINISHED else on_board

    @property
    def has_calls(self) -> bool:
        """Whether it is a run, or its owner can go back to one."""
        return bool(self.endpoint or (self.published and self.published.endpoint))

    @property
    def wants_calls(self) -> bool:
        """Whether it is an endpoint run with calls still to make."""
        return self.endpoint is not None and not self.scored and self.status in WAITING

    def upload_path(self, part: Part) -> str:
        """Where a part's scores await publication, in the home folder and the private repo."""
        return f"uploads/{self.id}/{part.revision}-{part.benchmark}.parquet"

    @property
    def uploads(self) -> set[str]:
        """The paths of all its scores that await publication."""
        parts = (*self.parts, *(self.published.parts if self.published else ()))
        return {self.upload_path(part) for part in parts if part.has_upload}

    @property
    def run_prefix(self) -> str:
        """The prefix of its run files. Deleting the calls changes it, so that the backup cannot restore them."""
        return f"runs/{self.id}/{self.deletions}_" if self.deletions else f"runs/{self.id}/"

    @property
    def runs(self) -> dict[str, str]:
        """By benchmark, the stem of the run's files. A replacement that asks in the same way shares them."""
        if self.endpoint is None or self.status == "withdrawn":
            return {}
        digest = self.judge_digest
        return {name: f"{self.run_prefix}{digest}-{name}" for name in self.benchmarks}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def hash_token(token: str) -> str:
    return hashlib.sha256(token.strip().encode(errors="replace")).hexdigest()
