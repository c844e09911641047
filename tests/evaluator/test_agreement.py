"""Agreement answer by answer, and what a benchmark says of itself."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evaluator import create_benchmark, evaluate
from evaluator.core.settings import EvaluatorSettings
from evaluator.judges.config import JudgeConfig
from evaluator.judges.progress import Watcher
from evaluator.judges.run import run_judge
from evaluator.sources.catalog import open_track
from evaluator.stats import agreement
from tests.support.endpoint import stated_quality


def long_table(values):
    frame = pd.DataFrame(values).rename(index="q{}".format, columns="s{}".format)
    return frame.stack().rename_axis(["instruction_id", "system"]).reset_index(name="score")


def coarse_scores(seed, shape=(40, 4)):
    random = np.random.default_rng(seed)
    human = random.integers(1, 6, shape) + np.arange(shape[1]) / 2
    judge = np.round(human + random.normal(size=shape))
    judge[random.random(shape) < 0.03] = np.nan
    return judge, np.where(random.random(shape) < 0.1, np.nan, human)


@pytest.mark.parametrize("seed", range(3))
def test_both_figures_equal_the_plain_ones(seed):
    judge, human = coarse_scores(seed)
    weights = np.random.default_rng(seed).integers(0, 3, (1, len(judge)))
    marks = [
        (np.sign(row[a] - row[b]) + 1) / 2
        for row, people in zip(np.repeat(judge, weights[0], 0), np.repeat(human, weights[0], 0), strict=True)
        for a, b in itertools.permutations(range(4), 2)
        if people[a] > people[b]
    ]
    assert agreement.pair_accuracies(judge, human, weights)[0] == pytest.approx(np.nanmean(marks))
    expected = stats.spearmanr(judge.ravel(), human.ravel(), nan_policy="omit").statistic
    assert agreement.spearmans(judge, human, np.ones_like(weights))[0] == pytest.approx(expected)


def test_human_scores_that_differ_by_rounding_tie():
    judge, human = np.array([[1.0, 2, 3]]), np.array([[0.1 + 0.2, 0.3, 1]])
    assert agreement.pair_accuracies(judge, human, np.ones((1, 1)))[0] == 1
    assert agreement.spearmans(judge, human, np.ones((1, 1)))[0] == pytest.approx(0.75**0.5)


def test_the_worst_disagreement_comes_first():
    human = np.array([[1.0, 2, 3], [1, 3, 5], [1, 2, 3]])
    judge = np.array([[2.0, 1, 3], [5, 3, 1], [1, 2, 3]])
    assert agreement.worst_disagreements(judge, human, 5) == [(1, 2, 0), (0, 1, 0)]


def test_four_systems_get_intervals_for_agreement_but_not_for_tau(tmp_path):
    judge, human = map(long_table, coarse_scores(0))
    create_benchmark(tmp_path / "team", human.sample(frac=1, random_state=0), scores=judge)
    (found,) = evaluate(judge, tmp_path / "team").to_dict()["judges"]
    accuracy = found["agreement"]["pair_accuracy"]
    assert 0.5 < accuracy["low"] < accuracy["value"] < accuracy["high"]
    assert found["tau"]["mean"]["low"] is None


def test_hanna_as_ones_own_benchmark(shared, tmp_path):
    data = shared / "data/hanna-coherence"
    create_benchmark(tmp_path / "hanna", data / "human.csv", scores=data / "scores.csv")
    found = evaluate(data / "scores.csv", tmp_path / "hanna").to_frame().set_index("name")
    expected = pd.read_csv(shared / "expected/rated_responses.csv").query("benchmark == 'hanna-coherence'")
    columns = ["tau_mean", "tau_median", "tau_win_rate", "tau_bradley_terry"]
    columns += ["agreement_pair_accuracy", "agreement_spearman"]
    np.testing.assert_allclose(found.loc[expected["judge"], columns], expected.iloc[:, 2:], atol=1e-6)


def test_a_format_1_folder_opens_and_says_how_to_get_agreement(tmp_path):
    judge, human = map(long_table, coarse_scores(0))
    create_benchmark(folder := tmp_path / "team", human, scores=judge)
    (folder / "human_scores.parquet").unlink()
    manifest = {"format": 1, "name": "team", "track": "ranking", "title": "team", "gold_kind": "scores"}
    (folder / "benchmark.json").write_text(json.dumps(manifest))
    (found,) = evaluate(judge, folder).to_dict()["judges"]
    assert "agreement" not in found
    assert "Create the benchmark again" in found["notes"][-1]


def test_ones_own_folder_named_like_a_later_built_in_is_still_ones_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    judge, human = map(long_table, coarse_scores(0))
    create_benchmark("summeval", human, scores=judge)
    assert open_track("summeval", EvaluatorSettings()).benchmark.size == "4 systems × 40 instructions"


@pytest.mark.parametrize("realization", ["numeric", "anchor"])
def test_the_prompt_is_told_the_criterion(realization, small, endpoint, tmp_path):
    gold = pd.read_csv(small.folder / "gold.csv")[["system", "rating"]]
    create_benchmark(tmp_path / "brief", gold, responses=small.benchmark.export(), criterion="Brevity {response}")
    track = open_track(tmp_path / "brief", EvaluatorSettings())
    server = endpoint(stated_quality if realization == "numeric" else lambda _: "Verdict: A>B")
    config = JudgeConfig(base_url=server.url, model="m", realization=realization)
    scores = run_judge(track, config, "", tmp_path / "run", Watcher())
    assert all("\nBrevity {response}\n" in call.prompt for call in server.calls)
    assert server.count == track.asker.call_count(realization)
    assert scores.judge.prompt == f"{realization}-criterion-1"
    assert track.asker.texts_id(realization) != small.asker.texts_id(realization)
