"""The odd replies of real providers."""

import json
import re
import time
from collections import Counter
from pathlib import Path

import pytest
from aiohttp import web

from evaluator.core.scores import Cause
from evaluator.judges.failures import Failure, RunStoppedError
from evaluator.judges.provider_errors import classify, classify_embedded
from tests.support.endpoint import completion, error

CASES = json.loads((Path(__file__).parents[2] / "fixtures/endpoints.json").read_text())
ODD = {"ODD-ONE": r"Answer 3\.1 ", "ODD-ITEM": r"Answer 3\.[0-3] ", None: ""}


def provider(name):
    """A passing fault lasts for two calls, in place of its seconds."""
    case, faults = CASES[name], []

    def script(seen):
        if not re.search(ODD[case.get("when")], seen.prompt) or ("for_seconds" in case and len(faults) == 2):
            return "Score: 70"
        faults.append(time.monotonic())
        return web.json_response(case["reply"], status=case.get("status", 200), headers=case.get("headers"))

    return script


@pytest.mark.parametrize(
    ("name", "cause", "cells"),
    [
        ("one-call-over-the-minute-limit", Cause.PROMPT_TOO_LONG, 1),
        ("one-call-moderated-403", Cause.REFUSED, 1),
        ("filtered-no-message", Cause.REFUSED, 4),
        ("out-of-tokens-as-400", Cause.RAN_OUT_OF_TOKENS, 4),
        ("cut-off-other-reason", Cause.RAN_OUT_OF_TOKENS, 1),
    ],
)
def test_a_fault_of_one_prompt_leaves_its_cell_unscored_without_a_retry(run, endpoint, name, cause, cells):
    server = endpoint(provider(name))
    assert Counter(run(server).causes.ravel().tolist()) == {Cause.SCORED: 96 - cells, cause: cells}
    assert server.count == 96


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("harmony", 72),
        ("zero-prompt-tokens", 72),
        ("logprobs-as-a-map", 0.8),
        ("error-inside-the-choice", 70),
        ("rate-limit-inside-a-200", 70),
        ("empty-during-an-outage", 70),
        ("budget-in-flight", 70),
        ("wait-given-in-body", 70),
    ],
)
def test_odd_shapes_are_read_and_passing_faults_are_waited_out(run, endpoint, monkeypatch, name, value):
    monkeypatch.setattr("evaluator.judges.provider_errors.MAX_WAIT_SECONDS", 0.05)
    scores = run(endpoint(provider(name)), realization=CASES[name].get("realization", "numeric"))
    assert scores.values == pytest.approx(value)
    assert not scores.judge.notes


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("think-first-logprobs", "does not begin with yes or no"),
        ("answer-in-reasoning-field", "reasoning parser"),
        ("token-limit-too-large", "^The token limit .* Lower the token limit"),
        ("no-logprobs-as-403", "gives no log-probabilities"),
    ],
)
def test_a_fault_of_the_settings_stops_the_trial_with_its_cure(run, endpoint, name, cure):
    server = endpoint(provider(name))
    with pytest.raises(RunStoppedError, match=cure):
        run(server, realization=CASES[name].get("realization", "numeric"))
    assert server.count <= 5


def test_a_low_token_count_is_only_a_hint_of_cut_prompts(run, endpoint):
    assert "Unless it leaves out cached tokens" in run(endpoint(provider("cached-prompt-tokens"))).judge.notes[0]


def test_a_wait_is_taken_from_wherever_it_is_told():
    assert classify(429, json.dumps(CASES["wait-given-in-body"]["reply"]), {}).wait == 14
    assert classify(429, "Please try again in 1m2.5s.", {}).wait == 62.5
    assert classify(402, "", {"retry-after": "2"}).wait == 2
    assert classify_embedded(CASES["rate-limit-inside-a-200"]["reply"]["error"]).failure is Failure.RATE_LIMIT


@pytest.mark.parametrize(
    ("body", "failure"),
    [
        ("maximum context length is 8192 tokens (9000 in the messages, 512 in the completion)", Failure.TOO_LONG),
        ("maximum context length is 8192 tokens (300 in the messages, 8000 in the completion)", Failure.FATAL),
        ("max_tokens is too large: 20000. This model supports at most 16384 completion tokens", Failure.FATAL),
        ("API key not valid. Please pass a valid API key.", Failure.FATAL),
    ],
)
def test_a_400_is_blamed_on_the_prompt_or_the_settings(body, failure):
    assert classify(400, body, {}).failure is failure


def test_a_model_that_refuses_a_limit_of_one_token_gets_a_higher_one(run, endpoint):
    def script(seen):
        if "max_tokens" in seen.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if seen.body["max_completion_tokens"] < 4 or seen.body.get("reasoning_effort") != "none":
            return web.json_response(CASES["out-of-tokens-as-400"]["reply"], status=400)
        return completion("Yes", top={"Yes": 0.75, "No": 0.25})

    assert run(endpoint(script), realization="token_probs").values == pytest.approx(0.75)


def test_a_trial_in_which_most_calls_fail_does_not_pass(run, endpoint):
    server = endpoint(lambda _: "Score: 70" if server.count == 1 else error(500))
    with pytest.raises(RunStoppedError, match="Only 1 of the trial's 5 calls"):
        run(server)


def test_one_rejected_prompt_does_not_stop_the_run_even_if_it_comes_first(run, endpoint):
    server = endpoint(lambda seen: error(400) if seen.prompt == server.calls[0].prompt else "Score: 70")
    assert Counter(run(server).causes.ravel().tolist()) == {Cause.SCORED: 95, Cause.CALL_FAILED: 1}
