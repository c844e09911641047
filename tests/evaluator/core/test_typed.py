"""Fields as people type them."""

import pytest

from evaluator.core.errors import InputError, validated
from evaluator.judges.config import Endpoint
from submissions.state.submission import DetailChanges
from tests.support.processes import judgeboard


def read(field, text):
    model, more = (DetailChanges, {}) if field in DetailChanges.model_fields else (Endpoint, {"model": "m"})
    return getattr(validated(model, {field: text} | more), field)


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        ("size", "8B", 8),
        ("size", "350 M", 0.35),
        ("size", "1,5", 1.5),
        ("size", "1.8T", 1800),
        ("token_budget", "1,000,000", 10**6),
        ("token_budget", "400k", 400_000),
        ("max_tokens", "2 048", 2048),
        ("input_price", "$0.15", 0.15),
        ("output_price", "0,60 USD", 0.6),
        ("input_price", "1e-2", 0.01),
        ("reasoning_effort", "High", "high"),
        ("link", "huggingface.co/org/model", "https://huggingface.co/org/model"),
    ],
)
def test_it_is_understood(field, text, value):
    assert read(field, text) == value


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("size", "8x7B"),
        ("token_budget", "1.000"),
        ("token_budget", "0"),
        ("input_price", "€0.15"),
        ("input_price", "1,250"),
        ("reasoning_effort", "very high!"),
        ("link", "javascript:alert(1)"),
    ],
)
def test_what_is_doubtful_is_refused_in_plain_words(field, text):
    with pytest.raises(InputError, match=rf"^{field}: (write|it must) [^^\[]+$"):
        read(field, text)


def test_the_command_line_names_the_flag():
    command = ("run", "--model", "m", "--realization", "reward", "--out", "x.csv", "--token-budget", "lots")
    assert "--token-budget: write a number" in judgeboard(*command, status=2).stderr
