"""How commands get their flags from declared options, parse them, and show them in --help."""

import copy
import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field, is_dataclass, replace
from inspect import Parameter
from typing import Annotated, Any, Literal, get_origin

import typer
from pydantic import BaseModel
from typer.core import TyperCommand, TyperGroup, TyperOption

from evaluator.core.errors import InputError
from evaluator.core.options import flag
from evaluator.options import options_of
from leaderboard.cli.terminal import EscapingStream, escaped

Given = dict[str, Any]  # by name, the options that were given, as they were typed
_METAVARS = {"str": "TEXT", "int": "N", "float": "X"}


def flag_for(model: type[BaseModel], name: str, opposite: str = "", *, panel: str | None = None, **changes: Any) -> Any:
    """The flag of a declared option. `opposite` is a flag that turns it off, and `changes` suit it to one command."""
    option = replace(options_of(model)[name], **changes)
    choices = f"One of {', '.join(option.choices)}." if option.choices and option.metavar else ""
    repeatable = "Repeatable." if get_origin(model.model_fields[name].annotation) is list else ""
    return typer.Option(
        f"{flag(name)}/{opposite}" if opposite else flag(name),
        metavar=option.metavar,
        help=" ".join(filter(None, (option.help, choices, option.flag_help, repeatable, option.default_in_words))),
        rich_help_panel=panel,
    )


@dataclass(frozen=True, eq=False)
class Flags:
    """Annotates a `Given` parameter, which then stands for a flag for each of the model's options."""

    model: type[BaseModel]
    panel: str | None = None
    opposites: Mapping[str, str] = field(default_factory=dict)
    without: tuple[str, ...] = ()
    changes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by option, as for `flag_for`

    @property
    def _names(self) -> list[str]:
        return [name for name in options_of(self.model) if name not in self.without]

    def parameters(self) -> list[Parameter]:
        return [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=self._annotation(name))
            for name in self._names
        ]

    def _annotation(self, name: str) -> Any:
        declared: Any = self.model.model_fields[name].annotation
        # Numbers stay text, since the model reads such spellings as 2M.
        kind = declared if declared in (bool, bool | None) or get_origin(declared) in (list, Literal) else str
        opposite, changes = self.opposites.get(name, ""), self.changes.get(name, {})
        return Annotated[kind | None, flag_for(self.model, name, opposite, panel=self.panel, **changes)]

    def given(self, values: Mapping[str, Any]) -> Given:
        given = {name: values[name] for name in self._names if values[name] is not None}
        for name, value in given.items():
            # An unset shell variable must not lift a limit.
            if value == "" and self.model.model_fields[name].annotation != str | None:
                raise InputError(f"{flag(name)} is empty. Give it a value, or leave it out.")
        return given


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass or `Flags` as a parameter. Each of its fields becomes a flag of its own."""
    flat = _flattened(command)

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def with_fields(**values: Any) -> None:
        _call(command, values)

    with_fields.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    with_fields.__annotations__ = {option.name: option.annotation for option in flat}
    return with_fields


def _flags_of(parameter: Parameter) -> Flags | None:
    return next((each for each in getattr(parameter.annotation, "__metadata__", ()) if isinstance(each, Flags)), None)


def _flattened(function: Any) -> list[Parameter]:
    flat = []
    for parameter in inspect.signature(function).parameters.values():
        if flags := _flags_of(parameter):
            flat += flags.parameters()
        elif is_dataclass(parameter.annotation):
            flat += _flattened(parameter.annotation)
        else:
            flat.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
    return flat


def _call(function: Any, values: Mapping[str, Any]) -> Any:
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if flags := _flags_of(parameter):
            arguments[name] = flags.given(values)
        elif is_dataclass(parameter.annotation):
            arguments[name] = _call(parameter.annotation, values)
        else:
            arguments[name] = values[name]
    return function(**arguments)


def _with_metavars(parameters: list[Any]) -> list[Any]:
    """Typer would show Python's types, such as <bool> beside a switch."""
    for each in parameters:
        if isinstance(each, TyperOption) and each.is_flag:
            each.metavar = ""
        elif not isinstance(each, TyperOption):
            if not each.type_descriptor.is_choice:
                each.display_type_rich = lambda ctx: None
        elif each.metavar is None and not each.type_descriptor.is_choice:
            each.metavar = "PATH" if each.type_descriptor.is_path else _METAVARS.get(each.bare_type(), "TEXT")
    return parameters


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_metavars(super().get_params(ctx))


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_metavars(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = self._spread(args)
        try:
            self._refuse_repeats(ctx, args)
            return super().parse_args(ctx, args)
        except Exception as error:
            if hasattr(error, "message"):  # a usage error, which quotes the arguments
                error.message = escaped(error.message)
            raise

    def _spread(self, args: list[str]) -> list[str]:
        """Turns `--model A B` into `--model A --model B`, for each option whose metavar ends in dots."""
        lists = {name for each in self.params if (each.metavar or "").endswith("...") for name in each.opts}
        spread: list[str] = []
        current = ""
        for word in args:
            if word.startswith("-"):
                current = word.partition("=")[0]
            elif current in lists and spread[-1] != current:
                spread.append(current)
            spread.append(word)
        return spread

    def _refuse_repeats(self, ctx: Any, args: list[str]) -> None:
        """The parser would keep the last value of an option, and drop the others without a word."""
        single = [each for each in self.params if isinstance(each, TyperOption) and not each.multiple]
        collecting = copy.copy(self)
        collecting.params = [_repeatable(each) if each in single else each for each in self.params]
        given = collecting.make_parser(ctx).parse_args(list(args))[0]
        for option in single:
            if len(set(given.get(option.name or "", ()))) < 2:
                continue
            if option.is_flag:
                raise InputError(f"{option.opts[0]} and {option.secondary_opts[0]} disagree. Give only one of them.")
            raise InputError(f"{option.opts[0]} is given more than once, and takes one value. Give it only once.")

    def invoke(self, ctx: Any) -> Any:
        """Whatever a command prints may hold a file's name, or a stranger's text."""
        with redirect_stdout(EscapingStream(sys.stdout)):
            return super().invoke(ctx)


def _repeatable(option: Any) -> Any:
    twin = copy.copy(option)
    twin.multiple = True
    return twin
