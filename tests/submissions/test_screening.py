import numpy as np
import pytest

from evaluator.core.scores import Scores
from tests.support import simulate
from tests.support.processes import judgeboard


@pytest.fixture
def api(open_board, tmp_path, arena):
    api = open_board(benchmarks=[])

    def send(name, values):
        scores = Scores.of(simulate.judge(arena, 0).judge, values)
        receipt = api.submit(simulate.score_file(tmp_path / "scores.csv", arena, scores), name)
        api.board.tick()
        return receipt, api.status(receipt)

    api.send = send
    return api


def test_48_honest_judges_pass_and_a_rescaled_copy_of_one_is_held(api, arena, tmp_path):
    # They share a good part of their noise, as real judges do.
    common = (
        np.random.default_rng(0).normal(size=arena.benchmark.shape) * 2 + np.random.default_rng(1).normal(size=60) * 0.2
    )
    ways = ("numeric", "likert", "token_probs", "reward")
    judges = [
        simulate.on_its_scale(simulate.judge(arena, seed, quirk=0.25, extra=common, realization=ways[seed % 4]))
        for seed in range(48)
    ]
    for scores in judges:
        simulate.frame_of(arena, scores).to_parquet(tmp_path / "honest")
        api.submit(tmp_path / "honest", scores.judge.name)
    api.board.tick()
    assert len(api.names("arena-hard")) == 48
    _, status = api.send("copy", np.exp(judges[4].values / 40) + 3)
    assert status["status"] == "held" and "1.0000 with 'judge 4 · numeric'" in status["reason"]


def test_repeating_the_gold_is_held_until_the_operator_decides(api, arena, tmp_path):
    values = np.zeros(arena.benchmark.shape) + arena.benchmark.gold.ratings
    (first, status), (second, _) = api.send("oracle", values), api.send("oracle 2", values)
    assert "1.000, above the limit of 0.87" in status["reason"] and api.names("arena-hard") == []
    assert api.act(first, "release").status_code == 403 and api.act(first, "retry").status_code == 409
    assert first["id"] in judgeboard("moderate", "list").stdout
    assert "published" in judgeboard("moderate", "release", first["id"]).stdout
    judgeboard("moderate", "reject", second["id"], "--reason", "It repeats the gold.")
    assert (
        api.status(second)["reason"] == "Rejected by the operator. It repeats the gold."
        and api.act(second, "retry").status_code == 409
    )
    judgeboard("moderate", "remove", first["id"])
    api.board.load()
    assert api.names("arena-hard") == []
    assert [each["name"] for each in api.http.get("/v1/submissions").json()] == ["oracle 2", "(removed)"]
    assert (
        api.post_file(
            tmp_path / "scores.csv", "oracle", {"X-Receipt-Token": first["token"]}, replaces=first["id"]
        ).status_code
        == 403
    )


def test_chosen_blanks_are_held(api, arena):
    values = simulate.judge(arena, 1).values
    values[np.argsort(values[:, 0])[:25], 0] = np.nan
    assert "leaves 5.0% of gpt-4o-2024-05-13's responses unscored" in api.send("picky", values)[1]["reason"]


def test_a_partial_file_and_the_example_are_listed_without_a_rank(api, arena, tmp_path):
    partial = simulate.judge(arena, 1, quirk=0.6).values
    partial[:, 20:] = np.nan
    (tmp_path / "example.csv").write_bytes(api.http.get("/v1/benchmarks/arena-hard/example.csv").content)
    for name in ("try 1", "try 2"):
        api.submit(tmp_path / "example.csv", name)
    api.send("partial", partial)
    rows = api.rows("arena-hard", origin="uploaded")
    assert sorted((row["reason"].split(":")[0], row["rank"]) for row in rows) == [
        ("Partial", None),
        *[("The example file", None)] * 2,
    ]
