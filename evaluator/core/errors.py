"""The one error that bad input raises."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

AnyModel = TypeVar("AnyModel", bound=BaseModel)


class InputError(ValueError):
    """Something that the user can put right. Each of `problems` names a cause and its cure."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class UnreachableError(InputError):
    """A host or a download that may well be there on a later try."""


class DownloadError(UnreachableError):
    """A benchmark's data is not on this machine, and cannot be fetched just now."""


def check_format(found: object, known: int, what: str) -> None:
    """Refuse stored data that a later release wrote."""
    if not isinstance(found, int):
        raise InputError(f"{what} has no format version, so Judgeboard did not write it. Check the path.")
    if found > known:
        raise InputError(f"{what} has format version {found}, and this Judgeboard reads up to {known}. Upgrade it.")


def validated(model: type[AnyModel], values: Mapping[str, object]) -> AnyModel:
    """A model from what a person filled in, where blank means not given. Errors never repeat the values."""
    try:
        return model.model_validate(
            {name: value for name, value in values.items() if value is not None and value != ""}
        )
    except ValidationError as error:
        raise InputError(*map(describe_invalid, error.errors())) from None


def describe_invalid(detail: Mapping[str, Any]) -> str:
    field = ".".join(str(part)[:40] for part in detail["loc"] if part != "body")
    message = str(detail["msg"]).removeprefix("Value error, ")
    return f"{field}: {message}." if field else f"{message}."
