"""The rules that a judge's options must meet together, for each way of running it, and what follows from them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import PrivateAttr, field_validator, model_validator

from evaluator.core.errors import InputError
from evaluator.core.options import option
from evaluator.core.realizations import LIKERT_OR_NUMBER, REALIZATIONS, realization_named
from evaluator.options import MAX_TIMEOUT, EndpointOptions, JudgeOptions, LocalOptions

TOKEN_LIMITS = {"token_probs": 1, "vanilla": 64, "solve_first": 4096}
MIN_TIMEOUT = 120
SLOW_TOKENS_PER_SECOND = 20
IGNORED_SETTINGS = {"api.anthropic.com": ("reasoning_effort",)}  # accepted without an error, and without effect


@dataclass(frozen=True)
class FromFile:
    """What a judge file can say, and no option can."""

    criterion: str | None = None  # it takes the place of a benchmark's
    own_prompt: str | None = None  # the version of ours that it holds
    sections: Mapping[str, str] | None = None  # the prompt's optional parts
    limit_name: str | None = None  # under which the token limit is sent
    top_logprobs: int | None = None


class Endpoint(EndpointOptions, frozen=True):
    """An OpenAI-compatible server and how to call it. Without `base_url`, `model` is loaded in this process."""

    _file: FromFile | None = PrivateAttr(None)

    @property
    def file(self) -> FromFile:
        return self._file or FromFile()

    def with_file(self, file: FromFile) -> Self:
        copy = self.model_copy()
        copy._file = file
        return copy

    @property
    def host(self) -> str:
        return (urlsplit(self.base_url or "").hostname or "").removesuffix(".")

    @property
    def ignored_settings(self) -> tuple[str, ...]:
        return IGNORED_SETTINGS.get(self.host, ())

    def request_settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().request_settings().items() if name not in self.ignored_settings}

    @property
    def temperature_given(self) -> bool:
        """Whether the user chose it. Only a default may be dropped for a server that rejects it."""
        return self.temperature is not None and "temperature" in self.model_fields_set

    def with_default_temperature(self, temperature: float | None) -> Self:
        copy = self.model_copy(update={"temperature": temperature})
        copy.model_fields_set.discard("temperature")
        return copy

    def seconds_to_wait(self, token_limit: int) -> float:
        """The timeout. Unless it is set, it lets a slow model write the longest reply that is allowed."""
        return self.timeout or min(MAX_TIMEOUT, max(MIN_TIMEOUT, token_limit // SLOW_TOKENS_PER_SECOND))


class JudgeConfig(Endpoint, JudgeOptions, frozen=True):
    @field_validator("realization")
    @classmethod
    def _known(cls, text: str) -> str:
        if (name := realization_named(text)) not in REALIZATIONS:
            raise ValueError(f"choose one of {', '.join(REALIZATIONS)}")
        return name or ""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        needed = (
            "instruction",
            *(("response_a", "response_b") if REALIZATIONS[self.realization].compares else ("response",)),
        )
        if self.template and (missing := [f"{{{name}}}" for name in needed if f"{{{name}}}" not in self.template]):
            raise ValueError(f"A template for {self.realization} must contain {' and '.join(missing)}")
        self._check_server()
        if self.realization == "reward" and self.reward_server == "sglang" and not self.template:
            raise ValueError(
                "SGLang takes text that is already in the model's chat format. "
                "Give a template in that format, with {instruction} and {response}"
            )
        return self

    def _check_server(self) -> None:
        if self.realization != "reward" and self.base_url is None:
            raise ValueError("Give a base URL: only a reward model can run without a server")

    @property
    def read_as(self) -> str:
        """The grammar for replies. Our own likert prompt has no numbered scale, so it accepts no number."""
        return LIKERT_OR_NUMBER if self.realization == "likert" and self.template else self.realization

    @property
    def token_limit(self) -> int:
        thinks = self.reasoning_effort not in (None, "none") and self.realization != "token_probs"
        return self.max_tokens or (16_000 if thinks else TOKEN_LIMITS.get(self.realization, 512))

    @property
    def token_limit_may_grow(self) -> bool:
        return not self.max_tokens and self.realization not in ("token_probs", "reward")

    def check_criterion(self, criterion: str | None) -> None:
        """Refuses a criterion that the user gave and the judge would never see."""
        if criterion and self.template and "{criterion}" not in self.template:
            raise InputError(f"The template has no place for {option('criterion')}. Add {{criterion}} to it.")
        if criterion and self.realization == "reward":
            raise InputError(
                f"A reward model takes no {option('criterion')}. Leave it out, or choose another realization."
            )


class LocalConfig(JudgeConfig, LocalOptions, frozen=True):
    """A reward model that is loaded in this process."""


class BatchConfig(JudgeConfig, frozen=True):
    """A judge whose calls travel in files, so that it needs no server."""

    def _check_server(self) -> None:
        if self.realization == "reward":
            raise ValueError("Batch files hold chat completions, which a reward model does not give. Run it directly")


def check_key(key: str) -> str:
    key = key.strip()
    if not re.fullmatch(r"[!-~]{0,4000}", key):
        raise InputError("The key holds spaces or unusual characters. Paste it again, without the word Bearer.")
    return key
