"""What is known of a submission."""

import hashlib
import json
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from evaluator.core.names import MAX_NAME_LENGTH, clean
from evaluator.judges.config import JudgeConfig

Status = Literal["queued", "running", "paused", "held", "published", "failed", "withdrawn"]
Origin = Literal["run", "uploaded", "imported", "baseline", "reported"]
WAITING: tuple[Status, ...] = ("queued", "running")
UNFINISHED: tuple[Status, ...] = (*WAITING, "paused", "held")

REACHED_HUB = {True: "It has reached the Hub.", False: "This has not reached the Hub yet.", None: None}
NOT_SAFE_YET = "It has not reached the Hub yet, which normally takes seconds; until then a restart could lose it."

Claim = tuple[str, str, str]  # benchmark, folded name, realization


class Details(BaseModel, frozen=True, allow_inf_nan=False):
    """What a submitter says about a judge. All of it is published."""

    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)
    model_id: str | None = Field(default=None, max_length=MAX_NAME_LENGTH)
    own_system: str | None = Field(default=None, max_length=MAX_NAME_LENGTH)
    link: str | None = Field(default=None, max_length=300, pattern=r"^https?://[^\s<>\"]+$")
    size: float | None = Field(default=None, gt=0, le=100_000)  # billions of parameters
    open_weights: bool | None = None
    licence: str | None = Field(default=None, max_length=60)
    note: str | None = Field(default=None, max_length=1000)

    @field_validator("name", "model_id", "own_system", "link", "licence", "note", mode="before")
    @classmethod
    def _as_plain_text(cls, value: object) -> object:
        return clean(value[:5000]) if isinstance(value, str) else value


class Submission(BaseModel, frozen=True):
    """`revision` counts replacements. `version` rises with every change that must survive a lost disk, and
    `requested` is the version that a person's last action made."""

    id: str
    origin: Origin
    benchmarks: tuple[str, ...]
    details: Details
    endpoint: JudgeConfig | None = None
    needs_key: bool = False
    owner: str | None = None
    token_hash: str = ""
    accepted: tuple[float, ...] = ()  # when each revision came in
    status: Status = "queued"
    reason: str | None = None
    scored: bool = False  # its scores are stored, and await publication
    released: bool = False  # the operator has waved it past screening
    removed: bool = False  # the operator has taken it down for good
    revision: int = 1
    withdrawn_revision: int = 0
    version: int = 0
    requested: int = 0
    claims: tuple[Claim, ...] = ()
    published_claims: tuple[Claim, ...] = ()

    @property
    def held_names(self) -> set[Claim]:
        """Rows of an earlier revision stay up, and keep their names, until a replacement is published."""
        return {*self.published_claims, *(self.claims if self.status in UNFINISHED else ())}

    @property
    def wants_calls(self) -> bool:
        return self.endpoint is not None and not self.scored and self.status in WAITING

    @property
    def uploads(self) -> dict[str, str]:
        """By benchmark, the path of the scores that await publication, in the home folder and the private repo."""
        if not self.scored or self.status in ("published", "withdrawn"):
            return {}
        return {name: f"uploads/{self.id}/{self.revision}-{name}.parquet" for name in self.benchmarks}

    @property
    def runs(self) -> dict[str, str]:
        """By benchmark, the stem of the run's files. A replacement that asks in the same way shares them."""
        if self.endpoint is None or self.status == "withdrawn":
            return {}
        asked = self.endpoint.model_dump(
            include={"base_url", "model", "realization", "template", "temperature", "reasoning_effort"}
        )
        digest = hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:8]
        return {name: f"runs/{self.id}/{digest}-{name}" for name in self.benchmarks}


def hash_token(token: str) -> str:
    return hashlib.sha256(token.strip().encode(errors="replace")).hexdigest()
