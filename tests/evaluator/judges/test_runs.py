"""The runner, against scripted servers."""

import asyncio
import json
import random
import re
import sqlite3
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from aiohttp import web

from evaluator import InputError, evaluate
from evaluator.core.options import option
from evaluator.core.scores import Cause
from evaluator.judges.failures import RunStoppedError
from evaluator.judges.progress import Watcher
from tests.support.endpoint import KEY, LIKERT, completion, error, stated_quality
from tests.support.processes import judgeboard, judgeboard_process, run_command, start, wait_for


def qualities(benchmark):
    return (
        benchmark.export()["response"]
        .str.extract(r"quality (\d+)")[0]
        .astype(float)
        .to_numpy()
        .reshape(benchmark.shape)
    )


def by_length(seen):
    if seen.path == "/classify":
        return {"data": [{"probs": [len(seen.body["messages"][1]["content"]) / 8 - 100]}]}
    lengths = [len(text) for text in seen.fenced[1:]]
    if len(lengths) == 2:
        return "Verdict: " + ("A=B", "A>>B", "B>A")[np.sign(lengths[0] - lengths[1])]
    if seen.body.get("logprobs"):
        return completion("Yes", top={"Yes": (lengths[0] % 7 + 1) / 20, " no": (9 - lengths[0] % 7) / 20})
    return f"Rating: {LIKERT[lengths[0] % 5]}" if '"Rating: "' in seen.prompt[-200:] else f"Score: {lengths[0] % 101}"


IMPLIED = {
    "numeric": lambda lengths, anchor: lengths % 101,
    "likert": lambda lengths, anchor: lengths % 5 + 1,
    "token_probs": lambda lengths, anchor: (lengths % 7 + 1) / 10,
    "reward": lambda lengths, anchor: lengths / 8 - 100,
    "anchor": lambda lengths, anchor: 1.5 * np.sign(lengths - lengths[:, [anchor]]),
}


@pytest.mark.parametrize("realization", [pytest.param("numeric", marks=pytest.mark.slow), *list(IMPLIED)[1:]])
@pytest.mark.heavy
def test_each_realization_on_the_real_texts_gives_the_scripts_scores(mirror, arena, endpoint, tmp_path, realization):
    size = 500 if realization == "numeric" else 8  # one runs in full, which takes 30,000 calls
    server, out = endpoint(by_length, keep=False), tmp_path / "scores.parquet"
    command = run_command(server, realization, out)
    # In this process, the run would wait on the endpoint for the interpreter's lock.
    done = judgeboard_process(*command, "--concurrency", 32, "--instructions", size, "--json")
    systems = list(arena.gold.systems)
    found = pd.read_parquet(out).pivot(index="instruction_id", columns="system", values="score")[systems]
    lengths = arena.features[0, pd.Index(arena.items).get_indexer(found.index)]
    np.testing.assert_allclose(found, IMPLIED[realization](lengths, systems.index("gpt-4-0314")))
    responses = (~np.isnan(lengths)).sum()
    assert len(found) == size
    cells = 2 * (responses - size) if realization == "anchor" else responses
    assert 0.99 * cells < server.count <= (29_921 if size == 500 else cells)  # a few responses are alike
    (ran,), (read,) = json.loads(done.stdout)["judges"], evaluate(out).to_dict()["judges"]
    assert ran["ranked"] == (size == 500)
    assert ran["usage"]["calls"] == server.count
    assert ran | {"usage": ran["usage"] | {"self_reported": True}} == read


def test_killed_halfway_a_run_repeats_only_the_calls_in_flight(large, endpoint, tmp_path):
    async def slowly(seen):
        await asyncio.sleep(0.02)
        return stated_quality(seen)

    server, out = endpoint(slowly), tmp_path / "scores.csv"
    command = run_command(server, "numeric", out, "--benchmark", large.folder, "--concurrency", 8)
    process = start(*command)
    wait_for(lambda: server.count >= 300)
    process.kill()
    process.wait()
    assert server.count < 600
    judgeboard(*command)
    assert 600 <= server.count <= 608
    assert server.most_in_flight == 8
    assert pd.read_csv(out)["score"].tolist() == qualities(large).ravel().tolist()


def test_with_a_tenth_of_the_replies_failing_every_cell_is_scored(run, large, endpoint):
    chance, faults, slowed = random.Random(0), Counter(), set()

    async def flaky(seen):
        faults[fault := chance.choice(["429", "500", "slow", "html"]) if chance.random() < 0.1 else None] += 1
        if fault == "slow" and seen.prompt not in slowed:  # a call that times out is tried only once more
            slowed.add(seen.prompt)
            await asyncio.sleep(4)
        return {
            "429": error(429),
            "500": error(500),
            "html": web.Response(text="<html>", content_type="text/html"),
        }.get(fault, stated_quality(seen))

    np.testing.assert_array_equal(run(endpoint(flaky), large, timeout=2).values, qualities(large))
    assert len(faults) == 5


@pytest.mark.parametrize(
    ("reply", "settings", "cause"),
    [
        (lambda: error(401, f"Incorrect key {KEY}"), {}, "refused the key"),
        (lambda: error(404, "no model m"), {}, "no such model or path"),
        (lambda: error(400, f"bad request from {KEY}"), {}, "bad request from [key]"),
        (lambda: web.Response(text="<html>"), {}, "perhaps a web page"),
        (lambda: web.Response(status=307, headers={"Location": "/elsewhere"}), {}, "never followed"),
        (lambda: web.Response(body=b" " * 3_000_000), {}, "over 2 MB"),
        (lambda: "I like it", {}, "No verdict can be read"),
        (lambda: completion("", finish="length"), {}, f"Raise {option('max_tokens')}"),
        (lambda: "Yes", {"realization": "token_probs"}, "gives no log-probabilities"),
        (lambda: error(400, "logprobs are not supported"), {"realization": "token_probs"}, "gives no log-prob"),
        (lambda: completion("Hm", top={"Hm": 1}), {"realization": "token_probs"}, "not begin with yes or no"),
        (lambda: {"data": [{"probs": [0.1, 0.9]}]}, {"realization": "reward"}, "2 outputs"),
    ],
)
def test_the_trial_fails_after_a_few_calls_with_the_cause(run, endpoint, reply, settings, cause):
    server = endpoint(lambda _: reply())
    with pytest.raises(RunStoppedError, match=re.escape(cause)) as raised:
        run(server, **settings)
    assert raised.value.failed
    assert server.count <= 7  # five calls, of which the first may be made again with a higher token limit
    assert KEY not in str(raised.value)
    assert all(seen.path != "/elsewhere" for seen in server.calls)


def test_a_server_that_is_not_there_fails_the_trial(run, endpoint):
    server = endpoint(stated_quality)
    server.close()
    with pytest.raises(RunStoppedError, match="Could not connect"):
        run(server)


def test_the_trial_forecasts_and_the_result_has_the_usage(run, endpoint):
    trials, progress = [], []
    server = endpoint(lambda seen: completion(stated_quality(seen), prompt_tokens=200))
    usage = run(server, watcher=Watcher(trials.append, progress.append), input_price=2, output_price=10).judge.usage
    assert (usage.calls, usage.prompt_tokens, usage.completion_tokens, usage.cost) == (
        96,
        19_200,
        960,
        pytest.approx(0.048),
    )
    assert (trials[0].calls, trials[0].tokens, trials[0].cost) == (
        91,
        pytest.approx(91 * 210, rel=0.1),
        pytest.approx(0.0455, rel=0.1),
    )
    assert "Score: " in str(trials[0])
    assert usage.latency > 0
    assert progress[-1].done == 96


def test_refused_settings_adapt_once_and_are_recorded(run, endpoint):
    def reasoning_model(seen):
        if "max_tokens" in seen.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return error(400, "'temperature' does not support 0") if "temperature" in seen.body else stated_quality(seen)

    server = endpoint(reasoning_model)
    assert run(server, max_tokens=900, reasoning_effort="low").judge.sent == {
        "max_completion_tokens": 900,
        "reasoning_effort": "low",
    }
    assert server.count == 96 + 2


def test_each_cell_keeps_its_raw_reply_or_its_cause_and_only_the_curable_are_asked_again(run, endpoint, tmp_path):
    odd = {
        "3.0": lambda: error(400, "too big", code="context_length_exceeded"),
        "3.1": lambda: completion("", finish="length"),
        "3.2": lambda: f"No idea, {KEY}",
        "3.3": lambda: completion("Score: 1", prompt_tokens=3),
    }
    server = endpoint(lambda seen: odd.get(re.search(r"Answer (\S+)", seen.prompt)[1], lambda: stated_quality(seen))())
    scores = run(server, max_tokens=512)
    assert scores.causes[3, :4].tolist() == [
        Cause.PROMPT_TOO_LONG,
        Cause.RAN_OUT_OF_TOKENS,
        Cause.UNREADABLE,
        Cause.SCORED,
    ]
    assert server.count == 96
    assert scores.judge.usage.cut_prompts == 1
    assert "were sent in 1 prompt" in scores.judge.notes[0]
    assert sqlite3.connect(tmp_path / "run").execute("SELECT raw FROM cells WHERE cause = 3").fetchall() == [
        ("No idea, [key]",)
    ]
    run(server, max_tokens=5000)
    assert server.count == 98


def test_a_rate_limit_is_waited_out_as_told_and_slows_the_run(run, large, endpoint):
    times = {}

    async def limited(seen):
        times.setdefault(seen.prompt, []).append(time.monotonic())
        if server.in_flight > 4:
            return error(429, headers={"Retry-After": "0.2"})
        await asyncio.sleep(0.005)
        return stated_quality(seen)

    server = endpoint(limited)
    assert not np.isnan(run(server, large, concurrency=64).values).any()
    waits = np.concatenate([np.diff(each) for each in times.values()])
    assert waits.min() >= 0.2
    assert server.count < 900


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda: error(429, "quota", type="insufficient_quota"), "out of quota"),
        (lambda: error(401), "refused the key"),
        (lambda: error(503), "keep failing"),
        (lambda: "nonsense", "were unscored"),
    ],
)
def test_a_run_that_goes_wrong_pauses_and_resumes(run, large, endpoint, fault, reason):
    server = endpoint(lambda seen: fault() if server.count > 50 else stated_quality(seen))
    with pytest.raises(RunStoppedError, match=reason) as raised:
        run(server, large, concurrency=4)
    assert not raised.value.failed
    assert len({seen.prompt for seen in server.calls}) < 220
    server.script, server.count = stated_quality, 0
    assert np.isnan(run(server, large).values).sum() == 550 - server.count


def test_one_cell_that_always_fails_does_not_stop_the_run(run, large, endpoint):
    server = endpoint(lambda seen: error(500) if "Answer 9.2 " in seen.prompt else stated_quality(seen))
    for _ in range(2):
        assert Counter(run(server, large).causes.ravel().tolist()) == {Cause.SCORED: 599, Cause.CALL_FAILED: 1}


def test_a_budget_pauses_on_whole_instructions_first(run, large, endpoint):
    server = endpoint(stated_quality)
    with pytest.raises(RunStoppedError, match="budget"):
        run(server, large, token_budget=100 * 5010, concurrency=1)
    per_instruction = Counter(seen.fenced[0] for seen in server.calls)
    assert server.count == 100
    assert list(per_instruction.values()).count(10) >= 9
    run(server, large)
    assert server.count == 600


def test_a_preview_is_seeded_and_reused(run, endpoint):
    server = endpoint(stated_quality)
    preview = run(server, instructions=3)
    assert server.count == 24
    assert preview.digest == run(server, instructions=3, store="other").digest
    run(server)
    assert server.count == 24 + 96
    with pytest.raises(InputError, match="another model"):
        run(server, model="other")


def test_a_judge_that_favours_the_first_position_scores_the_same_twice(run, endpoint):
    server = endpoint(lambda _: "Verdict: A>>B")
    first, second = (run(server, realization="anchor", store=store) for store in "ab")
    assert first.digest == second.digest
    assert not first.values.any()


def test_anchor_uses_one_order_when_the_other_is_unusable(run, endpoint, small):
    anchor = small.gold.systems.index(small.manifest.anchor)
    server = endpoint(lambda seen: "Verdict: B>A" if f".{anchor} has" in seen.fenced[1] else "hm")
    assert run(server, realization="anchor").values[0].tolist() == [int(at != anchor) for at in range(8)]


@pytest.mark.parametrize(
    ("kind", "path", "asked", "reply"),
    [
        ("vllm", "/classify", {"model": "m", "use_activation": False}, {"data": [{"probs": [-2.5]}]}),
        ("vllm-pooling", "/pooling", {"use_activation": False}, {"data": [{"data": [[1], [-2.5]]}]}),
        ("sglang", "/classify", {"model": "m"}, [{"embedding": [-2.5]}]),
        ("tei", "/predict", {"raw_scores": True, "truncate": False}, [{"label": "LABEL_0", "score": -2.5}]),
    ],
)
def test_reward_servers_are_asked_for_raw_outputs(run, endpoint, kind, path, asked, reply):
    server, template = endpoint(lambda _: reply), "<u>{instruction}<a>{response}" if kind == "sglang" else None
    assert (run(server, realization="reward", reward_server=kind, template=template).values == -2.5).all()
    assert server.calls[0].path == path
    assert asked.items() <= server.calls[0].body.items()
    assert "Answer" in str(server.calls[0].body)


@pytest.mark.parametrize(
    ("kind", "reply"), [("vllm", {"data": [{"probs": [1]}]}), ("sglang", [{"embedding": [1]}]), ("tei", [{"score": 1}])]
)
def test_a_templates_bos_token_is_not_doubled(run, endpoint, kind, reply):
    server = endpoint(lambda _: reply)
    run(server, realization="reward", reward_server=kind, template="<s>{instruction}{response}", instructions=1)
    body = server.calls[0].body
    assert str(body).count("<s>") + body.get("add_special_tokens", True) == 1


def test_an_own_template_is_sent_and_signed(run, endpoint, small):
    server = endpoint(stated_quality)
    scores = run(server, template=r"Rate {response} for {instruction} \{as JSON\}")
    assert server.calls[0].prompt.endswith("? {as JSON}")
    assert "|prompt:custom-" in small.measure(scores).signature


def test_a_second_try_that_stops_early_still_remembers_every_failed_cell(run, large, endpoint):
    server = endpoint(
        lambda seen: error(500, "odd") if re.search(r"Answer \d+\.2 ", seen.prompt) else stated_quality(seen)
    )
    with pytest.raises(RunStoppedError, match="keep failing"):
        run(server, large)
    assert (run(server, large).causes == Cause.CALL_FAILED).sum() == 60


def test_cells_that_always_fail_cannot_block_a_resume(run, large, endpoint):
    def script(seen):
        if re.search(r"Answer \d+\.2 ", seen.prompt):
            return error(500, "odd")
        return error(402) if server.count > quota else stated_quality(seen)

    server, quota = endpoint(script), 400
    with pytest.raises(RunStoppedError, match="quota"):
        run(server, large)
    quota = 10_000
    with pytest.raises(RunStoppedError, match="keep failing"):
        run(server, large)
    assert (run(server, large).causes == Cause.CALL_FAILED).sum() == 60
    server.script, server.count = stated_quality, 0
    run(server, large)
    assert server.count == 60


def test_a_run_of_mostly_too_long_prompts_pauses_with_the_cure_and_can_still_finish(run, endpoint):
    server = endpoint(lambda seen: error(413) if "word" in seen.fenced[1] else stated_quality(seen))
    for _ in ("the trial", "the run"):
        with pytest.raises(RunStoppedError, match="longer context") as raised:
            run(server)
        assert not raised.value.failed
    assert set(run(server).causes.ravel()) == {Cause.SCORED, Cause.PROMPT_TOO_LONG}


def test_a_run_never_overwrites_someone_elses_file(tmp_path, endpoint):
    (out := tmp_path / "scores.csv").write_text("mine")
    command = ("run", "--base-url", endpoint(stated_quality).url, "--model", "m", "--realization", "numeric")
    assert "Refusing to overwrite" in judgeboard(*command, "--out", out, status=2).stderr
    assert out.read_text() == "mine"
