"""The roster file: which of a server's models the board measures by itself, and what it may spend on them."""

import fnmatch
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError, field_validator

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.groups import SUITE
from evaluator.core.errors import InputError, describe_invalid
from evaluator.core.field_types import BaseUrl, Count, Dollars
from evaluator.core.names import quoted
from evaluator.core.realizations import PROMPTED, realization_named
from evaluator.core.yaml_fields import Fields, read_fields, suggest_field
from evaluator.judges.config import JudgeConfig, check_key
from evaluator.judges.prices import Rates
from evaluator.reading.files import read_text

MAX_BYTES = 40_000  # it must fit in one of a Space's secrets
EXTRA_CALLS = 3000  # by default, a public benchmark with fewer calls follows the suite
LOWEST_PRICE = 1e-4  # any lower was copied from a listing, which gives dollars a token
_LISTS = ("models", "exclude", "benchmarks")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PLAINLY_A_NAME = re.compile(r"[A-Z]{1,15}\d{0,2}(_[A-Z]{0,15}\d{0,2}){0,6}|[a-z]{1,15}(_[a-z]{1,15}){0,6}")
_NAME_THE_VARIABLE = "Put the key in an environment variable, and give that one's name, as in api_key_env: ROUTER_KEY"
_DOLLARS: TypeAdapter[float] = TypeAdapter(Annotated[Dollars, Field(ge=0, le=1e6, allow_inf_nan=False)])


def _pattern(text: str) -> str:
    if not re.fullmatch(r"[^\s,\"“”‘’]+", text):  # noqa: RUF001
        raise ValueError('write each pattern in plain quotes and without spaces, as in ["openai/*", "google/*"]')
    return text


def _prices(value: object) -> Rates:
    try:
        input_, output = map(_DOLLARS.validate_python, value if isinstance(value, list | tuple) else ())
    except ValueError:
        raise ValueError("write two prices in dollars a million tokens, in and out, as in [0.1, 0.4]") from None
    if 0 < input_ < LOWEST_PRICE or 0 < output < LOWEST_PRICE:
        raise ValueError("that looks like dollars a token. Write dollars a million tokens, as in [0.1, 0.4]")
    return Rates(input_, output)


Pattern = Annotated[str, AfterValidator(_pattern)]


class Roster(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A model is measured once `benchmarks` fit the budget, and gets the `extras` from what is left over."""

    base_url: BaseUrl = Field(repr=False)
    api_key_env: str | None = None
    models: tuple[Pattern, ...] = ("*",)
    exclude: tuple[Pattern, ...] = ()
    realization: str = "numeric"
    benchmarks: tuple[str, ...] = SUITE
    extras: tuple[str, ...] = ()  # not a field of the file
    monthly_budget: float = Field(gt=0)
    recheck_days: Count = Field(default=30, ge=1, le=100_000)
    prices: dict[Pattern, Annotated[Rates, BeforeValidator(_prices)]] = {}

    @field_validator("api_key_env")
    @classmethod
    def _is_no_key(cls, name: str | None) -> str | None:
        """Some keys would pass for a variable's name, and messages repeat that name."""
        if name is None or _PLAINLY_A_NAME.fullmatch(name) or (_VARIABLE.fullmatch(name) and name in os.environ):
            return name
        raise ValueError(f"this takes a variable's name, without a $, and never the key. {_NAME_THE_VARIABLE}")

    @field_validator("realization")
    @classmethod
    def _is_prompted(cls, text: str) -> str:
        if (name := realization_named(text)) not in PROMPTED:
            raise ValueError(f"choose one of {', '.join(PROMPTED)}")
        return name or ""

    @field_validator("monthly_budget", mode="before")
    @classmethod
    def _in_dollars(cls, value: object) -> float:
        try:
            return _DOLLARS.validate_python(value)
        except ValueError:
            raise ValueError("write dollars as a plain number, as in 100 or 1500") from None

    @property
    def key(self) -> str:
        return os.environ.get(self.api_key_env, "").strip() if self.api_key_env else ""

    @property
    def key_problem(self) -> str | None:
        """Why the key cannot be used, if the roster names one."""
        if self.api_key_env and not self.key:
            return (
                f"The roster's api_key_env names {self.api_key_env}, which is not set. Set it to the server's key, "
                "or take that line out if the server needs none."
            )
        try:
            check_key(self.key)
        except InputError as error:
            return f"{self.api_key_env}: {error}"
        return None

    @property
    def allowed_host(self) -> str:
        """The server as an entry for an AddressGuard."""
        parts = urlsplit(self.base_url)
        return f"{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"

    def matches(self, model: str) -> bool:
        return bool(_matcher(self.models).match(model)) and not _matcher(self.exclude).match(model)

    def unmatched(self, ids: Collection[str]) -> list[str]:
        """The patterns of `models` and `prices` that fit none of these, and so may be misspelt."""
        patterns = dict.fromkeys((*self.models, *self.prices))
        return [pattern for pattern in patterns if not any(map(_matcher((pattern,)).match, ids))]

    def price(self, model: str) -> Rates | None:
        """That of the most specific pattern, whatever the server lists."""
        fitting = [pattern for pattern in self.prices if _matcher((pattern,)).match(model)]
        return self.prices[max(fitting, key=lambda each: (len(each.replace("*", "")), -len(each)))] if fitting else None

    def config(self, model: str) -> JudgeConfig:
        """The judge, without a budget."""
        input_, output = self.price(model) or Rates()
        return JudgeConfig(
            base_url=self.base_url, model=model, realization=self.realization, input_price=input_, output_price=output
        )

    @classmethod
    def parse(cls, text: str, served: Mapping[str, Benchmark], name: str = "The roster") -> Self:
        """`served` are the board's benchmarks, and `name` is what errors call the file."""
        try:
            fields = _read(text)
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None

        def refusal(problems: Sequence[_Problem]) -> InputError:
            located = ((fields.line(*path), problem) for path, problem in problems[:10])
            return InputError(*(f"{name}: {f'line {line}: ' if line else ''}{problem}" for line, problem in located))

        if problems := list(_check_fields(fields)):
            raise refusal(problems)
        given = {field: value for field, value in fields.values.items() if value is not None}
        lists = {field: [given[field]] for field in _LISTS if isinstance(given.get(field), str)}
        try:
            roster = cls.model_validate(given | lists)
        except ValidationError as error:
            raise refusal([(each["loc"], _describe(each)) for each in error.errors()]) from None
        if problems := list(_check_benchmarks(roster, served)):
            raise refusal(problems)
        return roster.model_copy(update=_benchmarks_of(roster, served))


_Problem = tuple[tuple[str | int, ...], str]  # the path to a value, and what is wrong with it
FIELDS = tuple(field for field in Roster.model_fields if field != "extras")


def read_roster_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"There is no roster at {path}. Set JUDGEBOARD_ROSTER to the file's path, or unset it.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is too large for a roster. Check JUDGEBOARD_ROSTER, or use patterns for the models.")
    return read_text(path, None, [])


def on_one_line(text: str) -> str:
    """A valid roster without its comments, to go in a secret. JSON is YAML too."""
    return json.dumps(_read(text).values, ensure_ascii=False)


def _read(text: str) -> Fields:
    return read_fields(text, FIELDS, "`monthly_budget: 100`", lists=(*_LISTS, "prices"), mappings=("prices",))


@cache
def _matcher(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)", re.IGNORECASE)


def _check_fields(fields: Fields) -> Iterator[_Problem]:
    unknown = [field for field in fields.values if field not in FIELDS]
    for field in unknown:
        if not re.fullmatch(r"[A-Za-z_ -]{1,24}", field):  # so it may be a key
            yield (field,), f"this is not a field. {suggest_field('', FIELDS)}"
        elif re.search("(key|token|secret)$", field.lower()):
            yield (field,), f"a roster never holds a key. {_NAME_THE_VARIABLE}."
        else:
            yield (field,), f"there is no field {quoted(field)}. {suggest_field(field, FIELDS)}"
    for field, example in (("base_url", "https://router.example/v1"), ("monthly_budget", "100")):
        if fields.values.get(field) is None and not unknown:
            yield (field,), f"{field} is required. Give it on a line of its own, as in `{field}: {example}`."
    for field, default in (("models", "every model"), ("benchmarks", "the suite")):
        if field in fields.values and not fields.values[field]:
            yield (field,), f"{field} is empty. Name at least one, or take the field out for {default}."


def _describe(detail: Mapping[str, Any]) -> str:
    """By the field's name alone: the rest of its path is the user's text."""
    field = detail["loc"][0]
    if detail["type"] == "dict_type":
        return f'{field}: give each pattern its two prices, as in {{"local/*": [0.1, 0.4]}}.'
    if detail["type"] == "string_type":
        return f"{field}: an item is empty. Take it out."
    return describe_invalid({**detail, "loc": (field,)})


def _check_benchmarks(roster: Roster, served: Mapping[str, Benchmark]) -> Iterator[_Problem]:
    are_named = "benchmarks" in roster.model_fields_set
    unsuited = []
    for at, given in enumerate(roster.benchmarks):
        for name in _expanded([given], served):
            if name not in served:
                cure = f"Choose from suite, {', '.join(served)}, or add its folder to JUDGEBOARD_BENCHMARKS and name it"
                yield ("benchmarks", at), f"the board has no benchmark {quoted(name)}. {cure} as the board does."
            elif not served[name].builtin and not (are_named and name == given):
                own = f"your own benchmark {name} has taken the name of one in the suite"
                yield ("benchmarks", at), f"{own}. List the roster's benchmarks one by one, under `benchmarks`."
            elif not served[name].has_texts:
                yield ("benchmarks", at), f"{name} holds no texts to show a judge. Take it out."
            elif not _suits(served[name], roster.realization):
                unsuited.append(served[name])
    if unsuited:
        suitable = [each for each in PROMPTED if all(_suits(benchmark, each) for benchmark in unsuited)]
        problem = f"{', '.join(benchmark.name for benchmark in unsuited)} cannot be judged as {roster.realization}"
        yield ("realization",), f"{problem}. Choose one of {', '.join(suitable)}, or name other benchmarks."


def _suits(benchmark: Benchmark, realization: str) -> bool:
    lacks_anchor = realization == "anchor" and benchmark.kind == "ranking" and not benchmark.manifest.anchor
    return realization in benchmark.realizations and not lacks_anchor


def _expanded(names: Sequence[str], served: Mapping[str, Benchmark]) -> tuple[str, ...]:
    groups = (SUITE if name == "suite" and name not in served else (name,) for name in names)
    return tuple(dict.fromkeys(name for group in groups for name in group))


def _benchmarks_of(roster: Roster, served: Mapping[str, Benchmark]) -> dict[str, tuple[str, ...]]:
    if "benchmarks" in roster.model_fields_set:
        return {"benchmarks": _expanded(roster.benchmarks, served)}
    others = (each for name, each in served.items() if each.builtin and name not in SUITE)
    suited = (each for each in others if _suits(each, roster.realization))
    return {"extras": tuple(each.name for each in suited if each.call_count(roster.realization) < EXTRA_CALLS)}
