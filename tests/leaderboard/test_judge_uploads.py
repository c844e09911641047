"""A judge's prompt and settings reach a board with its scores, however they are sent."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import evaluator
from evaluator.core.settings import EvaluatorSettings
from evaluator.inputs.scores import read_input
from evaluator.inputs.sending import package
from evaluator.judges.judge_file import JudgeFile
from evaluator.reading.scores.rows import ReadOptions
from evaluator.sources.catalog import open_benchmark
from tests.support.endpoint import stated_quality

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")

TEMPLATE = '=Rate "{response}", für {instruction};\r\n\ton {criterion}. \n'
JUDGE = JudgeFile(model="m", realization="numeric", criterion="tone", template=TEMPLATE, temperature=0.5, max_tokens=99)
SECRET = "zq7marker"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(endpoint, small):
    server = endpoint(stated_quality)

    def scored(out="out/scores.csv", judge=JUDGE, benchmark=small):
        Path("given.yaml").write_text(judge.to_yaml())
        return evaluator.run(out, benchmark.folder, judge="given.yaml", base_url=server.url).files[0]

    return scored


def read(path, benchmark):
    judges, notes = read_input([Path(path)], ReadOptions(), EvaluatorSettings(), list, [benchmark])
    (judge,) = (each.judge for each in judges[benchmark])
    return JudgeFile.of(judge, None), " ".join([*notes, *judge.notes])


def edit(path, change):
    change(pd.read_csv(path, dtype=str)).to_csv(path, index=False)


def bare(frame):
    return frame[["instruction_id", "system", "score"]]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet"])
def test_a_score_file_alone_holds_its_judge(run, small, suffix):
    assert read(run(f"scores.{suffix}"), small) == (JUDGE, "")


def test_it_survives_sorting_and_a_spreadsheet(run, small):
    pd.read_csv(run()).sort_values("score").to_excel("scores.xlsx", index=False)
    assert read("scores.xlsx", small) == (JUDGE, "")


def test_a_renamed_judge_keeps_the_model_that_was_asked(run, small):
    edit(scores := run(), lambda frame: frame.assign(judge="My judge"))
    assert read(scores, small) == read("out", small) == (JUDGE, "")


def test_a_runs_folder_or_zip_needs_no_note(run, small):
    run()
    assert read("out", small) == read(shutil.make_archive("packed", "zip", ".", "out"), small) == (JUDGE, "")


@pytest.mark.parametrize("name", ["judge.yaml", "scores.judge.yaml", "Judge.YML"])
def test_scores_without_a_record_take_the_file_beside_them(run, small, name):
    edit(run(), bare)
    Path("out/scores.judge.yaml").rename(f"out/{name}")
    assert read("out", small) == (JUDGE, "")


def test_a_file_fills_in_the_template_that_the_record_names(run, small):
    edit(scores := run(), lambda frame: frame.drop(columns="judge_template"))
    assert (read(scores, small)[0], read("out", small)[0]) == (None, JUDGE)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"template": "Be kind. " + TEMPLATE}, "its prompt is not"),
        ({"temperature": 1}, "its temperature is not"),
        ({"model": "big"}, "its model is not"),
        ({"criterion": "wit"}, "its criterion is not"),
        ({"realization": "likert"}, "it is a likert judge"),
    ],
)
def test_a_file_that_contradicts_the_record_is_left_out(run, small, change, note):
    scores = run()
    Path("out/scores.judge.yaml").write_text(JUDGE.model_copy(update=change).to_yaml())
    found, notes = read("out", small)
    assert (found, note in notes) == (JUDGE, True)
    edit(scores, lambda frame: frame.drop(columns="judge_template"))
    assert read("out", small)[0] is None


@pytest.mark.parametrize(
    ("name", "text", "note"),
    [
        ("judge.yaml", "a: [", "not valid YAML"),
        ("judge.yaml", "model: m\nrealization: numeric", "no template"),
        ("judge.yaml", JUDGE.model_copy(update={"realization": "likert"}).to_yaml(), "not its scores"),
        ("other.judge.yaml", JUDGE.to_yaml(), "named after its score file"),
    ],
    ids=["broken", "no prompt", "another scale", "another run's"],
)
def test_an_unusable_file_does_not_stop_the_scores(run, small, name, text, note):
    edit(run(), bare)
    Path("out/scores.judge.yaml").rename(f"out/{name}").write_text(text)
    found, notes = read("out", small)
    assert (found, note in notes) == (None, True)


@pytest.mark.parametrize(
    ("column", "old", "new", "note"),
    [
        ("judge_template", "Rate", "Praise", "Ignored judge_template"),
        ("judge_record", "0.5", '"<b>"', "not as a run writes them"),
    ],
)
def test_an_edited_record_is_not_the_measured_judge(run, small, column, old, new, note):
    edit(scores := run(), lambda frame: frame.assign(**{column: frame[column].str.replace(old, new)}))
    found, notes = read(scores, small)
    assert (found, note in notes) == (None, True)


def test_the_rows_of_two_prompts_have_no_one_file(run, small):
    first, second = (
        pd.read_csv(run(f"{n}.csv", JudgeFile.default("m", "numeric", text))) for n, text in enumerate("ab")
    )
    pd.concat([first[:40], second[40:]]).to_csv("mixed.csv", index=False)
    found, notes = read("mixed.csv", small)
    assert (found, "different prompts or settings" in notes) == (None, True)


def sent(path, judge=None):
    upload = package(Path(path), {"benchmark": "small"}, lambda: ["small"], lambda _: "instruction_id\nq000", judge)
    Path("sent.zip").write_bytes(upload.content)
    with zipfile.ZipFile(io.BytesIO(upload.content)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_submit_sends_a_judge_file_without_comments_and_never_one_with_a_key(run, small):
    edit(scores := run(), bare)
    beside = Path("out/scores.judge.yaml")
    beside.write_text(f"{JUDGE.to_yaml()}# {SECRET}\n")
    for given in (("out",), (scores, beside)):
        assert SECRET not in str(sent(*given))
        assert read("sent.zip", small) == (JUDGE, "")
    beside.write_text(f"{JUDGE.to_yaml()}api_key: {SECRET}\n")
    assert list(sent("out")) == ["scores.csv"]


def test_a_board_publishes_the_prompt_but_nothing_of_a_private_benchmark(run, open_board):
    rows = [
        (n, f"s{at}", f"{SECRET} asks question {n}?", f"quality {9 * at + n}", at + n % 3)
        for n in range(9)
        for at in range(4)
    ]
    table = pd.DataFrame(rows, columns=["instruction_id", "system", "instruction", "response", "score"])
    evaluator.create_benchmark("team", table, criterion=f"{SECRET} rule")
    manifest = Path("team/benchmark.json")  # as when the criterion came from a column of the table
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"rated": None}))
    team = open_benchmark(Path("team").resolve(), EvaluatorSettings())
    api = open_board(benchmarks=[str(team.folder)], seeded=False)
    clean = JUDGE.model_copy(update={"criterion": None})
    quoting = clean.model_copy(update={"template": f"Example: {SECRET.upper()} asks\nquestion 3?\n{TEMPLATE}"})
    judges = {"clean": clean, "quoting": quoting, "ours": JudgeFile.default("m", "numeric", f"{SECRET} rule")}
    receipts = {
        name: api.submit(run(f"{name}.csv", judge, team), name, model_id="acme/linked")
        for name, judge in judges.items()
    }
    assert "will be public" in str(receipts["clean"]["notes"])
    assert "prompt is not published" in str(receipts["quoting"]["notes"])
    api.board.tick()
    ids = {row["name"]: row["id"] for row in api.rows("team")}
    files = {name: api.http.get(f"/v1/judges/{ids[name]}/judge.yaml") for name in judges}
    assert (JudgeFile.parse(files["clean"].text), files["quoting"].status_code) == (clean, 404)
    assert JudgeFile.parse(files["ours"].text).criterion is None
    for entry in api.board.storage.dataset.snapshot.entries.values():
        assert SECRET not in entry.model_dump_json().lower()
    for path in Path("home/dataset/scores").rglob("*.parquet"):
        assert SECRET not in str(pq.read_schema(path).metadata).lower()
    edit("ours.csv", lambda frame: frame.assign(judge_record=frame["judge_record"].str.replace(SECRET, "a guessed")))
    refusal = api.post_file("ours.csv", "guess")
    assert (refusal.status_code, SECRET in refusal.text) == (400, False)


def test_submit_knows_before_sending_that_the_prompt_will_be_public(run):
    def notes(path):
        return str(package(Path(path), {"benchmark": "small"}, list, str).notes)

    scores = run()
    assert "will be public" in notes(scores)
    edit(scores, bare)
    assert "will be public" not in notes(scores)


def test_the_prompt_survives_a_sort_and_its_loss_is_named(run, small):
    edit(scores := run(), lambda frame: frame[::-1])
    assert read(scores, small) == (JUDGE, "")
    edit(scores, lambda frame: frame[:-1])
    found, notes = read(scores, small)
    assert (found, "No row has the prompt" in notes) == (None, True)
