"""A judge as a YAML file: its model, its whole prompt and the settings that were sent. It holds no URL and no key."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from evaluator.core.errors import InputError, check_format, describe_invalid, validated
from evaluator.core.field_types import Count, Effort
from evaluator.core.names import quoted
from evaluator.core.options import option
from evaluator.core.provenance import custom_version, unless_private
from evaluator.core.realizations import realization_named
from evaluator.core.scores import Judge
from evaluator.core.yaml_fields import read_fields, suggest_field
from evaluator.judges.config import BatchConfig, FromFile, JudgeConfig, LocalConfig
from evaluator.judges.replies import prompting
from evaluator.judges.replies.prompting import Prompt
from evaluator.reading.files import read_text

FORMAT = 1
MAX_BYTES = 500_000
SUFFIXES = (".yaml", ".yml")
SENT = ("temperature", "max_tokens", "max_completion_tokens", "reasoning_effort", "top_logprobs")
_SERVER_WORDS = ("url", "key", "secret", "host", "endpoint", "header", "api")
_EXAMPLE = "`model: NAME`, with at least a model and a realization"


class JudgeFile(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A setting that is left out has the default of `run`. A temperature that is set to None is not sent."""

    model: str
    realization: str
    criterion: str | None = Field(default=None, max_length=2000)
    template: str | None = None
    sections: dict[str, Annotated[str, Field(max_length=2000)]] | None = None
    temperature: float | None = None
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    reasoning_effort: Effort | None = None
    top_logprobs: Annotated[Count, Field(ge=1, le=20)] | None = None
    reward_server: str | None = None
    truncate: Count | None = None

    @field_validator("realization")
    @classmethod
    def _our_spelling(cls, text: str) -> str:
        return realization_named(text) or text

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.max_tokens is not None and self.max_completion_tokens is not None:
            raise ValueError("Give max_tokens or max_completion_tokens, not both")
        if self.top_logprobs and self.realization != "token_probs":
            raise ValueError("Only token_probs sends top_logprobs. Take it out")
        if (self.truncate or self.reward_server) and self.realization != "reward":
            raise ValueError("Only a reward model has truncate or reward_server. Take that out")
        if self.template is not None and not self.template.strip():
            raise ValueError("The template is empty. Write the prompt, or take the field out to use ours")
        if self.sections:
            prompting.check_sections(self.realization, self.template or "", self.sections)
        if self.criterion and self._own_prompt and not self._shows_criterion:
            raise ValueError(
                "The template has no place for the criterion. Add {criterion} to it, or take template and sections out "
                "to use our prompt for a criterion"
            )
        _Serverless.model_validate(self._settings())
        return self

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        encoding: str | None = None,
        notes: list[str] | None = None,
        *,
        name: str = "",
    ) -> Self:
        """`name` is what errors call it, in place of its path."""
        path, name = Path(path), name or str(path)
        if not path.is_file():
            raise InputError(f"There is no judge file at {path}. Check the path.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{name} is too large for a judge file. Name the one that ends in judge.yaml.")
        try:
            text = read_text(path, encoding, [] if notes is None else notes)
        except InputError as error:
            raise InputError(*(problem.replace(str(path), name) for problem in error.problems)) from None
        return cls.parse(text, name)

    @classmethod
    def parse(cls, text: str, name: str = "The judge file") -> Self:
        """`name` is what errors call it."""
        try:
            values = read_fields(text, ("format", *cls.model_fields), _EXAMPLE, mappings=("sections",)).values
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None
        stated = str(values.pop("format", FORMAT))
        if not stated.isdecimal() or len(stated) > 9:
            raise InputError(f"{name}: format must be a whole number. Write format: {FORMAT}.")
        check_format(int(stated), FORMAT, name)
        if unknown := [field for field in values if field not in cls.model_fields]:
            raise InputError(*(f"{name}: {_describe_unknown(field)}" for field in unknown[:10]))
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(*(f"{name}: {describe_invalid(detail)}" for detail in error.errors())) from None

    def to_dict(self) -> dict[str, Any]:
        stated = self.model_dump(exclude_unset=True)
        return {name: value for name, value in stated.items() if value is not None or name == "temperature"}

    def to_yaml(self) -> str:
        values = {"format": FORMAT} | self.to_dict()
        return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=MAX_BYTES)

    @classmethod
    def default(cls, model: str, realization: str, criterion: str | None = None) -> Self:
        """With our own prompt, and the default settings."""
        realization = realization_named(realization) or realization
        values: dict[str, Any] = {"model": model, "realization": realization}
        if prompt := prompting.prompt_for(realization, None, with_criterion=bool(criterion)):
            sections = prompting.own_sections(realization)
            values |= {"criterion": criterion, "template": prompt.template, "sections": sections}
        return validated(cls, values, option)

    @classmethod
    def of(cls, judge: Judge, criterion: str | None, fields: Collection[str] = ()) -> Self | None:
        """The file of a row or a finished run, or None if its prompt is not known.

        `criterion` and `fields` are the benchmark's. The first is for a row that stored none.
        """
        model = judge.asked_model or judge.model
        if not (model and judge.realization) or (wording := _wording(judge, fields)) is None:
            return None
        values = {"model": model, "realization": judge.realization, **wording}
        if judge.realization == "reward":
            values["reward_server"] = judge.reward_server
        elif judge.sent:
            values |= {"temperature": None} | {name: judge.sent[name] for name in SENT if name in judge.sent}
        values["criterion"] = judge.criterion or (criterion if "{criterion}" in wording.get("template", "") else None)
        try:
            return cls.model_validate(values)
        except ValidationError:  # an upload can state anything
            return None

    def judge(self, fields: Collection[str] = ()) -> Judge:
        """The reverse of `of`: what a row says of this judge, on texts with these further fields."""
        config = _Serverless.model_validate(self._settings())
        sent = self.model_dump(include=set(SENT), exclude_none=True)
        if not self.model_fields_set.isdisjoint(SENT):  # beside other settings, no temperature means that none is sent
            sent = config.request_settings() | sent or {"max_tokens": config.token_limit}
        prompt = self.prompt(fields)
        return Judge(
            name=self.model,
            model=self.model,
            asked_model=unless_private(self.model),
            realization=self.realization,
            prompt=f"{prompting.TRUNCATED}{self.truncate}" if self.truncate else prompt.version if prompt else None,
            template=config.template,
            sections=(self.sections or None) if config.template else None,
            criterion=self.criterion,
            reward_server=self.reward_server,
            sent={} if self.realization == "reward" else sent,
        )

    def config(self, *, batched: bool = False, criterion: str | None = None, **overrides: Any) -> JudgeConfig:
        """The judge, ready to run. `overrides` are options of `run`, such as `base_url`, and None is not given."""
        overrides = {name: value for name, value in overrides.items() if value is not None and value != ""}
        file = self._changed(overrides, criterion)
        settings = file._settings() | overrides
        if "truncate" in settings and (batched or "base_url" in settings):
            raise InputError(
                f"This judge truncates its texts, which needs the model here. Leave {option('base_url')} out."
            )
        kind = BatchConfig if batched else JudgeConfig if "base_url" in settings else LocalConfig
        if "temperature" in settings and settings["temperature"] is None:  # `validated` would take it for not given
            return file._attach(validated(kind, settings, option).model_copy(update={"temperature": None}))
        return file._attach(validated(kind, settings, option))

    def prompt(self, fields: Collection[str] = ()) -> Prompt | None:
        """The prompt for texts with these further fields. It fills in the criterion. A reward model may have none."""
        return prompting.prompt_of(self._attach(_Serverless.model_validate(self._settings())), None, fields)

    @property
    def _shows_criterion(self) -> bool:
        return "{criterion}" in (self.template or "")

    @property
    def _own_prompt(self) -> str | None:
        """The version of our prompt that it holds. A template without sections is the user's, whatever its text."""
        if self.template is None or self.sections is None:
            return None
        return prompting.own_version(self.realization, self.template, self.sections)

    def _settings(self) -> dict[str, Any]:
        """Under the names of the options."""
        stated = self.to_dict()
        if "max_completion_tokens" in stated:
            stated["max_tokens"] = stated["max_completion_tokens"]
        if self._own_prompt:
            del stated["template"]
        return {name: value for name, value in stated.items() if name in LocalConfig.model_fields}

    def _attach(self, config: JudgeConfig) -> JudgeConfig:
        limit_name = (
            "max_completion_tokens" if self.max_completion_tokens else "max_tokens" if self.max_tokens else None
        )
        return config.with_file(
            FromFile(self.criterion, self._own_prompt, self.sections, limit_name, self.top_logprobs)
        )

    def _changed(self, overrides: dict[str, Any], criterion: str | None) -> Self:
        """Without what the overrides make obsolete."""
        settings, dropped = self._settings(), set()
        realization = realization_named(str(overrides.get("realization", self.realization)))
        needs_another = realization != self.realization or (criterion and not self._shows_criterion)
        if "template" in overrides or (self._own_prompt and needs_another):
            dropped |= {"template", "sections"}
        if realization != self.realization:
            dropped |= {"max_tokens", "max_completion_tokens", "top_logprobs", "reward_server", "truncate"}
        may_think = any(
            overrides[name] != settings.get(name) for name in overrides.keys() & {"model", "reasoning_effort"}
        )
        if may_think and self.max_tokens == _Serverless.model_validate(settings | {"max_tokens": None}).token_limit:
            dropped.add("max_tokens")  # it is only our default, which grows for a model that needs more
        return self.model_copy(update=dict.fromkeys(dropped) | {"criterion": criterion or self.criterion})


class _Serverless(LocalConfig, frozen=True):
    def _check_server(self) -> None:
        pass


def _wording(judge: Judge, fields: Collection[str]) -> dict[str, Any] | None:
    """The fields that say what the judge was shown."""
    realization, version = judge.realization or "", judge.prompt or ""
    if judge.template:
        is_measured = version == custom_version(judge.template, judge.sections)
        return {"template": judge.template, "sections": judge.sections} if is_measured else None
    if realization == "reward":
        if version.startswith(prompting.TRUNCATED):
            return {"truncate": version.removeprefix(prompting.TRUNCATED)}
        was_run = judge.reward_server or (judge.usage and judge.usage.calls)  # and not taken from a paper
        return {} if was_run and not version else None
    base, *shown = version.split("+")
    if base not in prompting.own_versions(realization):
        return None
    hidden = {name for name in fields if not any(each.startswith(f"{name}-") for each in shown)}
    return {"template": prompting.own_text(base), "sections": prompting.own_sections(realization, without=hidden)}


def _describe_unknown(field: str) -> str:
    if any(word in field.lower() for word in _SERVER_WORDS):
        return (
            f"it has {quoted(field)}, but a judge file never holds a server or a key, so that it cannot redirect one. "
            f"Take that out, and give {option('base_url')} when you run it."
        )
    return f"there is no field {quoted(field)}. {suggest_field(field, JudgeFile.model_fields)}"


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """A block reads best. The library quotes what a block cannot hold, except these other line breaks."""
        style = '"' if set(text) & set("\x85\u2028\u2029") else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
