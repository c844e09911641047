"""`select`, from a table of labels or preferences to its files, against a server on loopback."""

import hashlib
import html
import json
import re
import shutil
from collections import Counter

import pandas as pd
import pytest

import evaluator
from evaluator.benchmarks.reviewer_notes import read_notes
from evaluator.benchmarks.split import SPLIT_FILE, is_held_out
from evaluator.core.settings import EvaluatorSettings
from evaluator.judges.judge_file import JudgeFile
from evaluator.judges.progress import Watcher
from evaluator.selection.parts import split_benchmark
from evaluator.selection.tried import TRIED_FILE
from evaluator.sources.catalog import open_benchmark
from submissions.hub.deploy import benchmark_files
from tests.support.endpoint import completion, error
from tests.support.processes import judgeboard

PROMPT = "{instruction}\n{response}\nPass or fail?"
ROWS = 60
CHOOSING = [at for at in range(ROWS) if not is_held_out(f"q{at}")]
HELD_OUT = [at for at in range(ROWS) if at not in CHOOSING]
PRICES = {"acme/best": 10, "acme/near": 1, "coin": 0.1}


def table(count=ROWS, **columns):
    rows = [
        {
            "id": f"q{at}",
            "instruction": f"Question {at}?",
            "response": f"Answer {at}.",
            "label": "pass" if at % 2 else "fail",
            "kind": "trace" if at % 3 else "chat",
            "notes": f"=remark {at}.",
        }
        for at in range(count)
    ]
    return pd.DataFrame(rows).assign(**columns)


def number(seen):
    return int(re.search(r"Question (\d+)", seen.prompt)[1])


def judge(seen):
    """Each model is known by the rows that it gets wrong."""
    at, model = number(seen), seen.body["model"]
    if model == "missing":
        return error(404, "model not found")
    if model == "mute" or (model == "skipper" and at in CHOOSING[:8]):
        return completion("Hard to say.", prompt_tokens=100)
    wrong = {"acme/best": CHOOSING[:2], "acme/near": CHOOSING[:3], "coin": [n for n in range(99) if n % 4 < 2]}
    passes = bool(at % 2) != (at in wrong.get(model, ()))
    return completion(f"Because of {at}.\nVerdict: {'Pass' if passes else 'Fail'}", prompt_tokens=100)


@pytest.fixture
def server(endpoint):
    served = endpoint(judge)
    prices = {model: str(price / 1e6) for model, price in PRICES.items()}
    served.listing = {"data": [{"id": each, "pricing": {"prompt": prices[each], "completion": "0"}} for each in prices]}
    return served


@pytest.fixture
def labels(tmp_path):
    evaluator.create_benchmark(tmp_path / "labels", table())
    return tmp_path / "labels"


@pytest.fixture
def select(tmp_path, labels, server):
    def choose(*models, benchmark=labels, out=tmp_path / "out", **more):
        settings = {"base_url": server.url, "realization": "pass_fail", "watcher": Watcher()} | more
        return evaluator.select(out, benchmark, model=models, **settings)

    return choose


def asked(server):
    return Counter((seen.body["model"], seen.prompt) for seen in server.calls)


def test_the_command_chooses_on_one_part_and_quotes_the_other(tmp_path, labels, server):
    for folder, text in (("a", PROMPT), ("b", f"<b>Strictly</b>: {PROMPT}")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "p.txt").write_text(text)
    command = ("select", "--benchmark", labels, "--base-url", server.url, "--realization", "pass_fail", "--out", "out")
    command += ("--model", "coin", "missing", "--model=acme/near", "acme/best", "--template", "a/p.txt", "b/p.txt")
    first = judgeboard(*command, "--by", "kind", "--json", cwd=tmp_path)
    found, out = json.loads(first.stdout), tmp_path / "out"

    assert found["winner"].startswith("acme/best (")
    assert found["cheapest"].startswith("acme/near (")
    assert found["metric"] == "agreement.auc"
    assert found["held_out"]["value"] == 1 > found["held_out"]["low"]
    by_name = {each["name"]: each for each in found["candidates"]}
    assert len(by_name) == 8
    assert by_name["acme/best (a/p.txt)"]["figure"]["value"] < 1
    assert by_name["acme/near (b/p.txt)"]["cost_per_thousand"] == pytest.approx(0.1)
    assert by_name["missing (a/p.txt)"]["figure"] is None
    assert "no such model" in by_name["missing (a/p.txt)"]["error"]
    on_held_out = Counter(seen.body["model"] for seen in server.calls if number(seen) in HELD_OUT)
    assert on_held_out == {"acme/best": len(HELD_OUT), "acme/near": len(HELD_OUT)}
    assert first.stderr.count("Still to do") == 1
    assert f"Still to do: {6 * (len(CHOOSING) - 5) + 2 * len(HELD_OUT)} calls" in first.stderr
    assert sum(each["labels"] for each in found["by"]["values"]) == len(CHOOSING)

    mistakes = pd.read_csv(out / "mistakes.csv")
    assert sorted(mistakes["instruction_id"]) == sorted(f"q{at}" for at in CHOOSING[:2])
    for row in mistakes.itertuples():
        at = int(row.instruction_id[1:])
        assert (row.notes, row.mistake) == (f"'=remark {at}.", "false fail" if at % 2 else "false pass")
        assert f"Because of {at}." in row.reason
    assert JudgeFile.load(out / "judge.yaml").template.endswith(PROMPT)

    again = judgeboard(*command, "--by", "kind", cwd=tmp_path)
    assert max(count for (model, _), count in asked(server).items() if model != "missing") == 1
    assert again.stdout.strip().splitlines()[-1].startswith("Next: judgeboard run --judge out/judge.yaml")
    page = html.unescape((out / "report.html").read_text())
    for said in (f"The winner is {found['winner']}.", "2 judges have been tried", "not clearly worse is acme/near"):
        assert said in page
        assert said in again.stdout
    shown = page + first.stderr + again.stdout + (out / "mistakes.csv").read_text()
    assert not [at for at in HELD_OUT if f"Answer {at}." in shown or f"Because of {at}." in shown]


def test_no_call_is_paid_for_twice(tmp_path, labels, server, select):
    (file := tmp_path / "one.txt").write_text(PROMPT)
    select("acme/best", template=file)
    file = file.rename(tmp_path / "two.txt")
    assert select("acme/best", template=file).new_calls == 0
    file.write_text(f"Edited. {PROMPT}")
    select("acme/best", "coin", template=[file])
    assert select("acme/best", template=[PROMPT, PROMPT]).new_calls == 0

    shutil.rmtree(labels)
    evaluator.create_benchmark(labels, table(70).iloc[::-1])
    found = select("acme/best", template=PROMPT)
    assert found.new_calls == 10
    assert max(asked(server).values()) == 1
    assert found.judges_tried == 2


def test_one_budget_counts_all_that_the_folder_has_spent(server, select):
    spent = select("acme/best").usage.cost
    assert spent == pytest.approx(ROWS * 0.001)
    with pytest.raises(evaluator.RunStoppedError, match="budget"):
        select("acme/near", "coin", budget=spent + 0.001)
    assert 0 < len(server.calls) - ROWS < len(CHOOSING)


def test_a_wrong_key_or_an_interruption_stops_every_candidate(server, select):
    server.script = lambda _: error(401)
    with pytest.raises(evaluator.InputError, match="refused the key"):
        select("acme/best", "acme/near", "coin")
    assert len(server.calls) == 1
    server.script = judge
    notes = []
    with pytest.raises(evaluator.RunStoppedError, match=r"^The run was stopped"):
        select("acme/best", "coin", watcher=Watcher(should_stop=lambda: len(server.calls) > 1, on_note=notes.append))
    assert notes == []
    assert {seen.body["model"] for seen in server.calls} == {"acme/best"}
    with pytest.raises(evaluator.InputError, match="Every candidate failed"):
        select("missing", "mute")


def test_what_a_candidate_leaves_unscored_counts_as_wrong(tmp_path, select):
    found = select("skipper", "acme/near", "mute")
    assert [(each.name, each.unscored) for each in found.candidates] == [("acme/near", 0), ("skipper", 8), ("mute", 0)]
    assert found.candidates[2].error
    assert found.cheapest == "acme/near"
    alone = select("skipper")
    assert alone.cheapest is None
    assert list(pd.read_csv(tmp_path / "out/mistakes.csv")["mistake"]) == ["unscored: unreadable"] * 8


def test_equal_candidates_have_one_winner_in_any_order(select):
    first, second = select("twin-1", "twin-2"), select("twin-2", "twin-1")
    assert first.winner == second.winner
    assert second.judges_tried == 1
    assert not any(each.clearly_behind for each in second.candidates)


def test_the_files_follow_a_new_winner_and_edits_are_kept(tmp_path, select):
    assert select("coin").verdict == "not_good_enough"
    assert "No candidate is good enough" in (tmp_path / "out/report.html").read_text()
    file = tmp_path / "out/judge.yaml"
    file.write_text(edited := file.read_text() + "# mine\n")
    found = select("coin", "acme/best")
    assert JudgeFile.load(file).model == "acme/best"
    assert found.verdict == "good"
    assert len(pd.read_csv(tmp_path / "out/mistakes.csv")) == 2
    assert [path.read_text() for path in file.parent.glob("*.edited-*")] == [edited]


def test_the_count_and_the_notes_stay_private_and_change_no_signature(tmp_path, labels, server, select, monkeypatch):
    before = open_benchmark(labels, EvaluatorSettings()).signature()
    select("acme/best")
    monkeypatch.setenv("JUDGEBOARD_HOME", str(tmp_path / "colleague"))
    assert select("coin", out=tmp_path / "other").judges_tried == 2
    benchmark = open_benchmark(labels, EvaluatorSettings())
    assert benchmark.signature() == before
    assert benchmark.fields == ("kind",)
    assert {path.name for path in labels.iterdir()} - set(benchmark_files(labels)) == {
        TRIED_FILE,
        "reviewer_notes.parquet",
    }
    assert not any("remark" in seen.prompt for seen in server.calls)
    with pytest.raises(evaluator.InputError, match=r"\{notes\}, which nothing fills"):
        select("acme/best", template=PROMPT + "{notes}")


def test_the_count_survives_a_folder_that_cannot_be_written(tmp_path, labels, select):
    (labels / TRIED_FILE).symlink_to(tmp_path / "no/such/folder")  # permissions would not hold for root
    select("acme/best")
    notes = []
    assert select("coin", out=tmp_path / "other", watcher=Watcher(on_note=notes.append)).judges_tried == 2
    assert any("cannot be written" in note for note in notes)


@pytest.mark.parametrize(
    ("rows", "more", "problem"),
    [
        (table(49), {}, "49 labels, which are too few"),
        (table(label=[int(at not in CHOOSING[:5]) for at in range(ROWS)]), {}, "held-out part lacks a response that"),
        (table(group=[f"chat {at // 10}" for at in range(ROWS)]), {}, "independent instructions or groups"),
        (table(), {"by": "topic"}, "no column"),
        (table(), {"template": [PROMPT, "{instruction}"]}, r"prompt-\w+: .*must contain \{response\}"),
        (table(), {"realization": "vanilla"}, "cannot be judged as vanilla"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(tmp_path, server, select, rows, more, problem):
    evaluator.create_benchmark(tmp_path / "other", rows)
    with pytest.raises(evaluator.InputError, match=problem):
        select("acme/best", benchmark=tmp_path / "other", **more)
    assert not server.calls


def preferences(count):
    rows = [(f"Question {at}?", f"Good {at}.", f"Bad {at}.", f"remark {at}.") for at in range(count)]
    return pd.DataFrame(rows, columns=["prompt", "chosen", "rejected", "comment"])


@pytest.mark.parametrize("rows", [table, preferences])
def test_a_group_stays_whole_and_in_its_part_when_rows_are_added(tmp_path, rows):
    for count in (90, 140):
        frame = rows(count).assign(id=[hashlib.md5(b"%d" % at).hexdigest() for at in range(count)])
        groups = {item: f"chat {at % 30}" for at, item in enumerate(frame["id"])}
        evaluator.create_benchmark(tmp_path / f"b{count}", frame.assign(group=list(groups.values())))
        benchmark = open_benchmark(tmp_path / f"b{count}", EvaluatorSettings())
        held_out = {benchmark.items[row] for row in split_benchmark(benchmark, "numeric")[1].rows}
        assert held_out == {item for item, group in groups.items() if is_held_out(group)}
    (benchmark.folder / SPLIT_FILE).unlink()  # as in a folder from an earlier release
    parts = [{groups[benchmark.items[row]] for row in part.rows} for part in split_benchmark(benchmark, "numeric")]
    assert parts[0].isdisjoint(parts[1])


def test_preferences_are_judged_in_both_orders(tmp_path, server, select):
    def compare(seen):
        is_first = seen.prompt.index("Good ") < seen.prompt.index("Bad ")
        if seen.body["model"] == "skipper" and not is_first and number(seen) % 4 == 0:
            return completion("Hard to say.", prompt_tokens=100)
        is_right = seen.body["model"] == "skipper" or number(seen) % 10
        return completion(f"Verdict: {'A' if is_first == bool(is_right) else 'B'}", prompt_tokens=100)

    server.script = compare
    evaluator.create_benchmark(tmp_path / "pairs", preferences(ROWS))
    found = select("skipper", "acme/best", benchmark=tmp_path / "pairs", realization="vanilla")
    assert (found.metric, found.winner) == ("accuracy", "acme/best")
    assert found.candidates[0].cost_per_thousand == pytest.approx(1)
    mistakes = pd.read_csv(tmp_path / "out/mistakes.csv")
    assert len(mistakes) == round(found.labels["choosing"] * (1 - found.candidates[0].figure.value)) > 0
    assert list(mistakes["notes"]) == [f"remark {text[9:-1]}." for text in mistakes["instruction"]]
    assert not any("remark" in seen.prompt for seen in server.calls)


@pytest.mark.parametrize("rows", [table(3).drop(columns="notes"), preferences(3).drop(columns="comment")])
def test_several_raters_notes_may_be_a_list(tmp_path, rows):
    evaluator.create_benchmark(tmp_path / "listed", rows.assign(Comments=[["One", "", "Two"], [], [None]]))
    assert list(read_notes(tmp_path / "listed").values()) == ["One\nTwo"]


def test_with_many_systems_pair_accuracy_takes_the_place_of_tau(tmp_path, server, select):
    def score(seen):
        system = int(re.search(r"By (\d)", seen.prompt)[1])
        is_swapped = number(seen) == CHOOSING[0] and system < 2
        return completion(f"Score: {10 * (1 - system if is_swapped else system)}")

    server.script = score
    rows = [(f"q{at}", f"s{by}", f"Question {at}?", f"By {by}", by) for at in range(20) for by in range(8)]
    evaluator.create_benchmark(
        tmp_path / "many", pd.DataFrame(rows, columns=["id", "system", "instruction", "response", "label"])
    )
    found = select("acme/best", benchmark=tmp_path / "many", realization="numeric")
    assert (found.metric, found.held_out.value) == ("agreement.pair_accuracy", 1)
    mistakes = pd.read_csv(tmp_path / "out/mistakes.csv").set_index("system")["mistake"]
    assert mistakes.to_dict() == {"s0": "above a better response", "s1": "below a worse response"}


def test_ratings_keep_each_raters_note_from_a_separate_file(tmp_path, server, select):
    server.script = lambda seen: completion(f"Score: {number(seen) % 5 * 20 if number(seen) % 7 else 50}")
    rows = [(f"Q{at}", rater, at % 5 + 1, f"{rater} on {at}") for at in range(55) for rater in "ab"]
    gold = pd.DataFrame(rows, columns=["id", "annotator", "score", "comment"])
    evaluator.create_benchmark(tmp_path / "rated", gold, responses=table().drop(columns=["label", "notes"]))
    found = select("acme/best", benchmark=tmp_path / "rated", realization="numeric")
    assert (found.metric, found.rater_agreement, len(server.calls)) == ("agreement.spearman", 1, 55)
    mistakes = pd.read_csv(tmp_path / "out/mistakes.csv")
    assert len(mistakes)
    assert all(int(item[1:]) % 7 == 0 for item in mistakes["instruction_id"])
    assert list(mistakes["notes"]) == [f"a on {item[1:]}\nb on {item[1:]}" for item in mistakes["instruction_id"]]


def test_a_new_prompt_keeps_the_price_that_was_given_for_its_model(select):
    select("dear", input_price=20, output_price=0)
    select("cheap", input_price=2, output_price=0)
    chosen = select("dear", "cheap", "other", template=PROMPT)
    costs = {each.model: each.cost_per_thousand for each in chosen.candidates}
    assert costs == {"dear": 2, "cheap": 0.2, "other": None}
