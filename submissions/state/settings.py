"""The JUDGEBOARD_* settings of a board."""

import os
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field, HttpUrl, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import NoDecode

from evaluator.core.settings import EvaluatorSettings

REPO_ID = r"^[\w.-]+/[\w.-]+$"


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _with_scheme(value: object) -> object:
    if isinstance(value, str) and not value.lower().startswith(("http://", "https://")):
        raise ValueError("give the whole address, as in https://judges.example.com")
    return value


CommaSeparated = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]


class Settings(EvaluatorSettings):
    waits_out_rate_limits: ClassVar[bool] = False  # or a page or the publisher would hang; a sync does its own waiting

    dataset: str | None = Field(default=None, pattern=REPO_ID)
    state: str | None = Field(default=None, pattern=REPO_ID)
    public_url: Annotated[HttpUrl | None, BeforeValidator(_with_scheme)] = None
    secret: SecretStr | None = None
    operators: CommaSeparated = ()
    allow_hosts: CommaSeparated = ()
    benchmarks: CommaSeparated = ()
    roster: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    roster_text: SecretStr | None = None  # in place of the file, as on a Space, whose files anyone can read
    interval: PositiveFloat = 30
    daily_quota: PositiveInt = 20
    queue_cap: PositiveInt = 500
    tau_limit: float = 0.87
    max_runs: PositiveInt = 4
    checkpoint_interval: PositiveFloat = 600
    worker_memory_mb: PositiveInt = 800
    worker_seconds: PositiveFloat = 240

    @property
    def state_repo(self) -> str:
        return self.state or f"{self.dataset}-state"

    @property
    def on_space(self) -> bool:
        return os.environ.get("SYSTEM") == "spaces" and "SPACE_ID" in os.environ
