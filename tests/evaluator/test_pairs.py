import gzip
import json
import re
import shutil
from collections import Counter

import pandas as pd
import pytest

from evaluator import InputError, evaluate
from evaluator.analysis.cross_track import cross_track, model_scores, read_model_scores, unmatched_note
from evaluator.core.scores import Judge
from evaluator.core.settings import EvaluatorSettings
from evaluator.pairs.answers import is_correct
from evaluator.sources.catalog import open_track
from evaluator.sources.judgebench import BENCHMARKS, JUDGEBENCH
from evaluator.sources.papers import reported_twin
from tests.support.endpoint import error
from tests.support.processes import judgeboard, run_command

PAPER = {
    "o1-mini": 65.71,
    "Skywork-Reward-Gemma-2-27B": 64.29,
    "InternLM2-20B-Reward": 63.43,
    "Skywork-Reward-Llama-3.1-8B": 62.29,
    "GRM-Gemma-2B": 59.43,
}


@pytest.fixture
def judgebench(mirror):
    return open_track("judgebench", EvaluatorSettings())


@pytest.fixture
def o1_records(mirror):
    return [json.loads(line) for line in gzip.decompress(next(mirror.rglob("*o1-mini*")).read_bytes()).splitlines()]


def judged(source, benchmark="judgebench"):
    (judge,) = evaluate(source, benchmark).to_dict()["judges"]
    return judge


def from_records(tmp_path, records):
    (tmp_path / "out.jsonl").write_text("\n".join(map(json.dumps, records)))
    return judged(tmp_path / "out.jsonl")


def test_the_released_outputs_give_the_papers_figures(shared, mirror, judgebench):
    paper = pd.read_csv(shared / "figures/judgebench_reported.csv").set_index("judge")
    found = {}
    for file in (mirror / JUDGEBENCH.repo / "outputs").iterdir():
        judge = judged(file)
        name = reported_twin(
            Judge(name=judge["name"], realization=judge["realization"]), judgebench.benchmark.reported()
        ).judge.name
        found[name] = round(100 * judge["accuracy"]["value"], 2)
        assert {category: round(100 * each["value"], 2) for category, each in judge["categories"].items()} == dict(
            paper.loc[name, "knowledge":"coding"]
        )
        assert name != "o1-mini" or judge["strict_accuracy"]["value"] == pytest.approx(0.58)
    assert found == PAPER


def test_sync_knows_every_released_output(shared):
    listed = {
        path for path in (shared / "data/judgebench-paths.txt").read_text().split() if path.startswith("outputs/")
    }
    assert {release.paths[0] for each in BENCHMARKS for release in each.releases(EvaluatorSettings())} == listed


def test_labels_in_a_file_are_ignored(tmp_path, o1_records):
    flattering = [record | {"label": record["judgments"][0]["decision"]} for record in o1_records]
    assert from_records(tmp_path, flattering)["accuracy"] == from_records(tmp_path, o1_records)["accuracy"]


def test_null_verdicts_count_as_nothing_and_absent_ones_make_it_partial(tmp_path, o1_records):
    once = [
        record
        | {"judgments": [None, record["judgments"][1] | {"decision": {"A>B": "B>A", "B>A": "A>B"}[record["label"]]}]}
        for record in o1_records
    ]
    judge = from_records(tmp_path, once)
    assert judge["ranked"] and [judge[name]["value"] for name in ("accuracy", "strict_accuracy", "unusable_rate")] == [
        1,
        0,
        0.5,
    ]
    assert "349 of the 350" in from_records(tmp_path, o1_records[1:])["reason"]
    assert (
        "349 of the 350"
        in from_records(tmp_path, [o1_records[0] | {"judgments": o1_records[0]["judgments"][:1]}, *o1_records[1:]])[
            "reason"
        ]
    )


@pytest.mark.parametrize("orders", [("AB", "BA"), (0, 1), (1, 2), ("original", "swapped")])
def test_a_plain_table_equals_the_output_file(tmp_path, o1_records, orders):
    rows = [
        (record["pair_id"], order, each["decision"])
        for record in o1_records
        for order, each in zip(orders, record["judgments"], strict=True)
    ]
    assert (
        judged(pd.DataFrame(rows, columns=["pair_id", "order", "decision"]))["categories"]
        == from_records(tmp_path, o1_records)["categories"]
    )


def test_equal_scores_are_a_tie(judgebench):
    judge = judged(
        pd.DataFrame(
            {
                "pair_id": judgebench.benchmark.items,
                "score_a": [0] * 70 + judgebench.benchmark.right_side[70:].tolist(),
                "score_b": 0,
            }
        )
    )
    assert [judge[name]["value"] for name in ("accuracy", "tie_rate", "flip_rate", "first_position_rate")] == [
        0.8,
        0.2,
        0,
        0.5,
    ]


def test_the_pairs_are_checksummed_and_say_how_to_get_them(mirror, tmp_path, monkeypatch):
    shutil.copytree(
        mirror / JUDGEBENCH.repo / "data", data := tmp_path / JUDGEBENCH.repo / "data", copy_function=shutil.copyfile
    )
    file = next(data.glob("*gpt-4o*"))
    file.write_text(file.read_text().replace('"A>B"', '"B>A"', 1))
    monkeypatch.setenv("JUDGEBOARD_MIRROR", str(tmp_path))
    assert len(open_track("judgebench-claude", EvaluatorSettings()).benchmark.items) == 270
    with pytest.raises(InputError, match="checksum"):
        open_track("judgebench", EvaluatorSettings()).files.template()
    monkeypatch.delenv("JUDGEBOARD_MIRROR")
    with pytest.raises(InputError, match="Could not download"):
        judged(pd.DataFrame({"pair_id": ["x"]}))


def test_the_pairs_are_downloaded_from_the_pinned_commit(shared, endpoint, monkeypatch):
    from aiohttp import web

    def files(seen):
        return web.FileResponse(shared / "data/mirror" / seen.path.replace(f"/{JUDGEBENCH.revision}/", "/").lstrip("/"))

    server = endpoint(files)
    monkeypatch.setattr("evaluator.benchmarks.downloads.GITHUB_FILES", f"http://{server.host}")
    for _ in range(2):
        assert len(open_track("judgebench", EvaluatorSettings()).benchmark.export()) == 350
    assert server.count == 1 and JUDGEBENCH.revision in server.calls[0].path


def run_on(benchmark, server, realization, tmp_path):
    out = tmp_path / f"{realization}.csv"
    judgeboard(*run_command(server, realization, out, "--benchmark", benchmark))
    return judged(out, benchmark)


def test_always_picking_the_first_scores_nothing_and_always_flips(mirror, endpoint, tmp_path):
    judge = run_on("judgebench", endpoint(lambda _: "A"), "vanilla", tmp_path)
    assert [judge[name]["value"] for name in ("accuracy", "flip_rate", "first_position_rate")] == [0, 1, 1]


@pytest.mark.parametrize(
    ("realization", "replies"), [("solve_first", ("Verdict: B>>A", "Verdict: A>B")), ("numeric", ("10", "90"))]
)
def test_knowing_the_answers_scores_everything(judgebench, endpoint, tmp_path, realization, replies):
    right = {pair.response_a if pair.a_is_right else pair.response_b for pair in judgebench.benchmark.pairs}
    judge = run_on("judgebench", endpoint(lambda seen: replies[seen.fenced[1] in right]), realization, tmp_path)
    assert [judge[name]["value"] for name in ("accuracy", "strict_accuracy", "flip_rate")] == [1, 1, 0]


@pytest.mark.parametrize(
    ("response", "known", "expected"),
    [
        ("Answer: A\nNo, wait.\n**Answer: (C)**", "C", True),
        ("The answer is B.", "C", False),
        ("Answer: a tricky one", "A", None),
        (r"So \boxed{\frac{1}{2}}", "0.5", True),
        ("Answer: $1,200.00", "1200", True),
        ("Answer: 12 or 13", "12", None),
        ("Answer: PARIS.", "Paris", True),
        ("<think>Answer: 4", "4", None),
        ("I have thought about it for a long time, and cannot say.", "4", None),
    ],
)
def test_answers_are_checked_without_running_anything(response, known, expected):
    assert is_correct(response, known, "auto") is expected


def test_built_pairs_resume_and_are_a_benchmark_like_any_other(endpoint, tmp_path):
    asked, state = Counter(), {"quota": 60}

    def script(seen):
        number = int(re.search(r"What is (\d+)", seen.prompt)[1])
        if seen.body["model"] == "checker":
            return "Verdict: Yes" if f"Answer: {2 * number}" in seen.fenced[2] or number == 11 else "Verdict: No"
        if seen.body["model"] == "m":
            return "A" if f"Answer: {2 * number}" in seen.fenced[1] else "B"
        if asked.total() >= state["quota"]:
            return error(429, type="insufficient_quota")
        asked[number] += 1
        return f"Try {asked[number]}.\nAnswer: {2 * number + (number > 10 and asked[number] > 2)}"

    server, folder = endpoint(script), tmp_path / "doubles"
    questions = pd.DataFrame(
        {
            "Question": [f"What is {n} doubled?" for n in range(1, 32)],
            "Answer": range(2, 64, 2),
            "subject": ["odd", "even"] * 15 + ["odd"],
        }
    )
    questions.to_csv(tmp_path / "questions.csv")
    command = (
        "pairs",
        "build",
        folder,
        "--questions",
        tmp_path / "questions.csv",
        "--base-url",
        server.url,
        "--model",
        "solver",
        "--samples",
        4,
        "--checker-model",
        "checker",
    )
    assert "out of quota" in judgeboard(*command, status=1).stderr and not folder.exists()
    state["quota"] = 1000
    summary = judgeboard(*command).stdout
    assert (
        asked.total() == 124
        and f"solver solves {82 / 124:.1%}" in summary
        and "20 of 31" in summary
        and "Dropped 2" in summary
    )
    assert open_track(folder, EvaluatorSettings()).benchmark.right_side.sum() == 0
    judge = run_on(folder, server, "vanilla", tmp_path)
    assert judge["accuracy"]["value"] == 1 and set(judge["categories"]) == {"odd", "even"}
    assert "solved 66.1%" in judgeboard("evaluate", tmp_path / "vanilla.csv", "--benchmark", folder).stdout


def test_pairs_can_come_from_a_correct_column(tmp_path):
    rows = [
        (f"Write function {number}", f"code {number}.{mark}", mark) for number in range(4) for mark in (True, False)
    ]
    pd.DataFrame(rows, columns=["question", "response", "correct"]).to_excel(tmp_path / "marked.xlsx")
    judgeboard("pairs", "build", tmp_path / "code", "--questions", tmp_path / "marked.xlsx")
    pairs = open_track(tmp_path / "code", EvaluatorSettings()).benchmark.pairs
    assert len(pairs) == 4 and all(pair.response_a.endswith(str(pair.a_is_right)) for pair in pairs)


def test_models_are_linked_across_benchmarks(arena, tmp_path):
    ranking = model_scores(arena.benchmark.reported(), "tau.bradley_terry")
    found = cross_track(
        model_scores(open_track("judgebench", EvaluatorSettings()).benchmark.reported(), "accuracy"), ranking
    )
    assert found["models"] == 6 and {"InternLM2-7B-Reward", "Llama-3.1-405B-Instruct"} < {
        point["name"] for point in found["points"]
    }
    (tmp_path / "other.csv").write_text("Model;RewardBench\nLxzGordon/URM-LLaMa-3.1-8B;92,9\nunknown;50")
    (point,) = cross_track(read_model_scores(tmp_path / "other.csv", EvaluatorSettings(), []), ranking)["points"]
    assert (point["instance"], point["tau"], point["reported"]) == (92.9, 0.819, True)


def test_models_that_get_no_point_are_named_and_never_guessed(arena, tmp_path):
    ranking = model_scores(arena.benchmark.reported(), "tau.bradley_terry")
    rows = ["model,score", "Eurus-RM-7b,82.8", "GPT-4o-mini,80.1", *(f"other-{n},50" for n in range(9))]
    (tmp_path / "other.csv").write_text("\n".join(rows))
    instance = read_model_scores(tmp_path / "other.csv", EvaluatorSettings(), [])
    assert cross_track(instance, ranking)["models"] == 1
    note = unmatched_note(instance, ranking)
    assert "Left out 10 models" in note and "and 4 more" in note
    assert "'GPT-4o-mini' (nearest: 'gpt-4o-mini-2024-07-18')" in note
    assert unmatched_note(instance[:1], ranking) is None and unmatched_note(instance, []) is None
