"""`run --recheck`, against a server whose judge a test can change."""

import json
import random
import re

import pandas as pd
import pytest

import evaluator
from evaluator.core.settings import EvaluatorSettings
from evaluator.judges.config import JudgeConfig
from evaluator.judges.progress import Watcher
from evaluator.rechecking.recheck import Earlier, recheck
from evaluator.sources.catalog import open_benchmark
from tests.support.endpoint import completion, error
from tests.support.processes import judgeboard, run_command

TABLE = pd.DataFrame(
    [
        (f"q{at}", name, f"Question {at}?", f"{name} of quality {(37 * at + 29 * own) % 60 + 20}.")
        for at in range(60)
        for own, name in enumerate("ab")
    ],
    columns=["id", "system", "instruction", "response"],
)


class Hosted:
    """A noisy judge of the stated quality. `reply` turns what it sees into its words."""

    def __init__(self):
        self.noise, self.model, self.fingerprint = random.Random(1), "m-2026-01-01", "fp_1"
        self.reply = lambda *seen: (
            f"Score: {seen[0]}" if len(seen) == 1 else f"[[{'A>B' if seen[0] > seen[1] else 'B>A'}]]"
        )

    def __call__(self, seen):
        reply = self.reply(
            *(int(each) + self.noise.randint(-5, 5) for each in re.findall(r"quality (\d+)", seen.prompt))
        )
        if isinstance(reply, str):
            reply = completion(reply)
        return (
            reply | {"model": self.model, "system_fingerprint": self.fingerprint} if isinstance(reply, dict) else reply
        )


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recheck")
    quality = TABLE["response"].str.extract(r"(\d+)")[0].astype(int)
    evaluator.create_benchmark(folder / "labels", TABLE.assign(label=quality), criterion="Quality")
    sides = TABLE.assign(quality=quality).sort_values("quality").groupby("instruction")["response"]
    evaluator.create_benchmark(
        folder / "pairs",
        pd.DataFrame({"chosen": sides.last(), "rejected": sides.first()}).reset_index(),
        criterion="Quality",
    )
    TABLE.to_csv(folder / "responses.csv", index=False)
    return folder


@pytest.fixture
def judge(endpoint, tmp_path):
    """`start` makes the earlier run, and `recheck` repeats its command."""
    judge = Hosted()
    judge.server = endpoint(judge)

    def start(realization, *more, out="scores.csv"):
        judge.command = run_command(judge.server, realization, tmp_path / out, "--concurrency", 1, *more)
        judgeboard(*judge.command)

    def again(*more, status):
        before = judge.server.count
        done = judgeboard(*judge.command, "--recheck", *more, status=status)
        done.prompts = sorted(call.prompt for call in judge.server.calls[before:])
        return done

    judge.start, judge.recheck = start, again
    return judge


def test_it_asks_the_same_sample_afresh_and_changes_no_file(judge, sources, tmp_path):
    judge.start("numeric", "--benchmark", sources / "labels")
    files = {path: path.read_bytes() for path in tmp_path.glob("*scores*")}
    judge.fingerprint = "fp_2"
    first = judge.recheck(status=0)
    assert re.search(r"No change was found.*fp_1 +fp_2.*proves nothing alone", first.stdout, re.S)
    assert len(set(first.prompts)) == len(first.prompts) == 100
    assert set(first.prompts) <= {call.prompt for call in judge.server.calls[:120]}
    judge.reply = lambda seen: f"Score: {seen + 4}"
    second = judge.recheck(status=1)
    assert second.prompts == first.prompts
    assert re.search(r"has changed.*mean score has moved from.*another --out", second.stdout, re.S)
    assert {path: path.read_bytes() for path in tmp_path.glob("*scores*")} == files


def test_each_kind_of_change_is_named(judge, sources):
    judge.start("numeric", "--benchmark", sources / "labels")

    def reason():
        (found,) = json.loads(judge.recheck("--json", status=1).stdout)["reasons"]
        return found

    judge.model = "m-2026-06-01"
    assert "now answers as 'm-2026-06-01'" in reason()
    judge.model, judge.reply = "m", lambda _: f"Score: {judge.noise.randint(20, 79)}"
    assert "correlation with people has fallen" in reason()
    judge.reply = lambda _: "I would rather not say."
    assert "no verdict in 100 of 100 cases, up from 0" in reason()
    judge.reply = lambda _: completion("", finish="content_filter")
    assert "no verdict in 100 of 100" in reason()


def test_a_recheck_that_cannot_finish_is_neither_verdict(judge, sources):
    judge.start("numeric", "--responses", sources / "responses.csv", "--input-price", 1, "--output-price", 1)
    spent = judge.recheck("--budget", 0.1, status=2)
    assert "may or may not have changed" in spent.stderr
    assert len(spent.prompts) <= 21
    judge.reply = lambda _: error(401, "Incorrect API key")
    assert len(judge.recheck(status=2).prompts) == 1
    judge.reply = lambda seen: f"Score: {seen}" if seen < 65 else error(400, "Try later")
    assert re.search(r"\d+ of 100 cases got no reply", judge.recheck(status=2).stderr)


def test_it_needs_an_earlier_run_and_its_settings(judge, sources, tmp_path, endpoint):
    responses = ("--responses", sources / "responses.csv")
    judge.command = run_command(judge.server, "numeric", tmp_path / "none" / "scores.csv", *responses)
    assert "no earlier run" in judge.recheck(status=2).stderr
    assert not (tmp_path / "none").exists()
    judge.start("numeric", *responses, "--instructions", 4)
    assert "and there are 8" in judge.recheck(status=2).stderr
    other = endpoint(judge)
    for flag, value in {"--model": "other", "--temperature": 1, "--max-tokens": 9, "--base-url": other.url}.items():
        command = run_command(judge.server, "numeric", tmp_path / "scores.csv", *responses, flag, value)
        assert "A recheck needs that run's settings" in judgeboard(*command, "--recheck", status=2).stderr
    assert "no use for --ask-again" in judge.recheck("--ask-again", status=2).stderr
    assert (judge.server.count, other.count) == (8, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("realization", "source", "reason"),
    [
        ("solve_first", ("--benchmark", "pairs"), "correlation with people has fallen"),
        ("anchor", ("--benchmark", "labels"), "correlation with people has fallen"),
        ("anchor", ("--responses", "responses.csv", "--anchor", "a"), "mean score has moved"),
    ],
)
def test_judges_that_compare(judge, sources, realization, source, reason):
    judge.start(realization, source[0], sources / source[1], *source[2:])
    assert json.loads(judge.recheck("--json", status=0).stdout)["cases"] == 50
    judge.reply = lambda first, second: "[[A>B]]" if first < second else "[[B>A]]"
    if source[0] == "--responses":
        judge.reply = lambda first, second: "[[A>B]]" if judge.server.calls[-1].fenced[1][0] == "b" else "[[B>A]]"
    assert reason in judge.recheck(status=1).stdout


def test_a_folder_shares_the_calls_and_a_judge_file_serves(judge, sources, tmp_path):
    benchmarks = ("--benchmark", sources / "labels", "--benchmark", sources / "pairs")
    judge.start("numeric", *benchmarks, out="suite")
    file = ("--judge", tmp_path / "suite" / "labels.judge.yaml", "--base-url", judge.server.url)
    judge.command = ("run", *benchmarks, *file, "--out", tmp_path / "suite", "--concurrency", 1)
    found = json.loads(judge.recheck("--json", status=0).stdout)
    assert (found["cases"], found["usage"]["calls"]) == (65, 99)  # 31 responses and 34 pairs


def test_the_library_and_published_scores_alone(judge, sources, tmp_path):
    settings = {"base_url": judge.server.url, "model": "m", "realization": "numeric", "concurrency": 1}
    (written,) = evaluator.run(tmp_path / "scores.csv", sources / "labels", **settings).written
    result = evaluator.run(tmp_path / "scores.csv", sources / "labels", recheck=True, **settings)
    assert (result.recheck.changed, result.files, result.recheck.usage.calls) == (False, [], 100)
    benchmark = open_benchmark(sources / "labels", EvaluatorSettings.load())
    published = benchmark.files.from_columns(written.scores.judge, benchmark.files.to_table([written.scores]))
    judge.reply = lambda seen: f"Score: {seen - 4}"
    found = recheck(JudgeConfig(**settings), [Earlier(benchmark, published)], tmp_path, Watcher())
    assert (found.score.changed, len(found.reasons), found.models.before) == (True, 1, [])
