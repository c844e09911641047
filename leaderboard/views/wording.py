"""The site's own words: the labels of its fields, and messages that name them."""

from collections.abc import Sequence

from evaluator.core.names import counted
from evaluator.core.options import rendered
from evaluator.core.results import Result, count_models
from evaluator.options import JudgeOptions, ReadingOptions, options_of
from submissions.state.submission import DetailChanges

FORM_OPTIONS = {
    "reading": options_of(ReadingOptions),
    "judge": options_of(JudgeOptions),
    "details": options_of(DetailChanges),
}
LABELS = {name: each.label for options in FORM_OPTIONS.values() for name, each in options.items()} | {
    "benchmark": "Benchmark",
    "benchmarks": "Benchmarks",
    "file": "Score file",
    "key": "API key",
    "keep_calls": "Keep the paid calls if only the URL changes",
    "same_judge": "Keep the paid calls, since the two models are the same judge",
    "reason": "Reason",
}
REALIZATION_HELP = {
    "numeric": "a score from 0 to 100",
    "likert": "one of five grades",
    "pass_fail": "pass or fail",
    "token_probs": "the probability of “yes”",
    "reward": "a reward model's output",
    "anchor": "a comparison with one fixed system",
    "vanilla": "the better of two responses",
    "solve_first": "solves the task, then compares",
}
# Shown in place of the origin of the board's own runs.
BY_BOARD = ("By the board", "The board took this model from its roster, called it and scored its replies.")
# Options that no request to a board can set.
_NO_FIELD = {
    "responses": "its responses (ask the board's operator)",
    "anchor": "an anchor (ask the board's operator)",
    "criterion": "the command line",
}
# With those that are not set beside the message.
_ELSEWHERE = _NO_FIELD | {"benchmark": "“Benchmark”, on the Submit tab", "keep_calls": f"“{LABELS['same_judge']}”"}


def rows_and_models(rows: Sequence[Result], noun: str = "row") -> str:
    """Both counts, since one model asked in four ways has four rows."""
    return f"{counted(len(rows), noun)} of {counted(count_models(rows), 'model')}"


def retirement(day: str) -> str:
    return (
        f"Retired on {day}: the board's provider no longer lists this model. "
        "It keeps its rank and figures, and is not recommended."
    )


def export_command(benchmark: str) -> str:
    """How anyone gets the texts that a board may not hand out."""
    return f"judgeboard benchmark export {benchmark} --out {benchmark}-texts.parquet"


def label_of(field: str) -> str:
    return LABELS.get(field, field)


def with_labels(message: str) -> str:
    """Renders a message's options as the labels of the site's fields."""
    return rendered(message, _field)


def _field(name: str, values: list[str]) -> str:
    if name in _ELSEWHERE:
        return _ELSEWHERE[name]
    label = f"“{label_of(name)}”"
    if name == "column" and values:
        return f"{' and '.join(values)} under {label}"
    return f"{label} to {values[0]}" if name in ("encoding", "reasoning_effort") and values else label


def with_request_fields(message: str) -> str:
    """Renders a message's options as the fields of a request to the /v1 routes."""
    return rendered(message, _request_field)


def _request_field(name: str, values: list[str]) -> str:
    between = " and " if name == "column" else " or "
    return _NO_FIELD.get(name) or between.join(f"`{name}={value}`" for value in values) or f"`{name}`"


def as_typed(value: object) -> str:
    """A stored value, as a form's field holds it."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value)
