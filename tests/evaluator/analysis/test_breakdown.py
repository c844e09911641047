import json

import numpy as np
import pandas as pd
import pytest

import evaluator
from evaluator import InputError
from evaluator.analysis.breakdown import break_down
from evaluator.api import read_judges
from tests.support.processes import judgeboard

FALSE_PASS = "agreement.false_pass"


@pytest.fixture(scope="module")
def table():
    """People fail every other response. The judge passes 21 failed agent traces, and 2 other failed responses."""
    at = np.arange(240)
    label = np.where(at < 230, at % 2, 1)
    wrong = (label == 0) & ((at < 42) | np.isin(at, (100, 200)))
    return pd.DataFrame(
        {
            "id": [f"r{each}" for each in at],
            "prompt": [f"Question {each}" for each in at],
            "response": [f"Answer {each}" for each in at],
            "model": "bot",
            "label": label,
            "Task type": ["agent"] * 59 + [" Agent"] + ["chat"] * 120 + ["<b>rag"] * 40 + [""] * 10 + ["faq"] * 10,
            "ticket": [f"t{each}" for each in at],
            "customer": [f"c{each // 6}" for each in at],
            "seconds": at / 10,
            "outcome": np.where(label, "fine", "broken"),
            "score": np.where(wrong, 1, label),
        }
    )


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("by") / "support"
    evaluator.create_benchmark(folder, table.drop(columns="score"))
    return folder


def by(table, folder, column):
    return evaluator.evaluate(table[["id", "score"]], folder, by=column)


def test_it_shows_where_the_false_passes_are(table, folder):
    report = by(table, folder, "task type")
    (found,) = report.to_dict()["by"]
    assert found["findings"] == [
        "21 of the 23 false passes are in 'agent', which has 30 of the 115 responses that people failed."
    ]
    rows = report.breakdown().set_index("value")
    assert rows["labels"].to_dict() == {"chat": 120, "agent": 60, "<b>rag": 40, "faq": 10, "(blank)": 10}
    assert rows["false_passes"].tolist() == [1, 21, 1, 0, 0]
    assert rows.loc["agent", "agreement_false_pass"] == pytest.approx(0.7)
    assert rows.loc["(blank)", "agreement_false_pass_high"] > 0.4  # none of five
    assert rows.loc["faq", ["agreement_auc", "agreement_kappa", "agreement_false_pass"]].isna().all()
    assert "People failed no scored response in 'faq'" in found["notes"][0]
    assert "21 of 30: 70%" in repr(report)
    assert "<b>rag" not in report._repr_html_()


def test_the_command_shows_it_in_the_terminal_the_json_and_the_report(table, folder, tmp_path):
    table[["id", "score"]].to_csv(scores := tmp_path / "judge.csv", index=False)
    command = ["evaluate", str(scores), "--benchmark", str(folder), "--by", "Task type"]
    done = judgeboard(*command, "--report", page := tmp_path / "report.html")
    for text in done.stdout, page.read_text():
        assert "21 of the 23 false passes" in text
        assert "21 of 30: 70%" in text
    assert "<b>rag" not in page.read_text()
    (found,) = json.loads(judgeboard(*command, "--json").stdout)["by"]
    assert found["values"][1]["mistakes"][FALSE_PASS] == {"count": 21, "of": 30}


def test_one_value_has_the_figures_of_the_whole(table, folder):
    report = by(table, folder, "model")
    for name in ("agreement_auc", "agreement_kappa_low", "agreement_false_pass_high"):
        assert report.breakdown()[name].tolist() == report.to_frame()[name].tolist()


def test_a_part_of_the_items_counts_alone(table, folder):
    ((benchmark, (scores,)),) = read_judges(table[["id", "score"]], folder).judges.items()
    found = break_down(benchmark, scores, "Task_type", np.isin(benchmark.items, table["id"][:20]))
    assert [(each.value, each.labels, each.mistakes[FALSE_PASS].count) for each in found.values] == [("agent", 20, 10)]


def test_a_graded_judge_is_cut_once_for_all_values(table, folder):
    graded = table["label"] * 50 + (table.index < 60) * 70 + table.index / 100
    rows = by(table.assign(score=graded), folder, "Task type").breakdown().set_index("value")
    assert rows.loc["agent", ["agreement_auc", "false_passes"]].tolist() == [1, 30]


def test_unscored_responses_are_counted_apart(table, folder):
    report = by(table.assign(score=table["score"].where(table.index >= 60)), folder, "Task type")
    assert report.breakdown().set_index("value").loc["agent", ["labels", "scored"]].tolist() == [60, 0]


def test_many_values_are_pooled_cut_or_refused(table, folder):
    pooled = by(table, folder, "customer").breakdown()
    assert (len(pooled), pooled["value"].iloc[-1], pooled["labels"].sum()) == (20, "(21 other values)", 240)
    ranges = by(table, folder, "seconds").breakdown()
    assert ranges["value"].tolist()[1:3] == ["6 to 11.9", "12 to 17.9"]
    with pytest.raises(InputError, match="240 values, and none has three labels"):
        by(table, folder, "ticket")


@pytest.mark.parametrize("column", ["tpoic", "outcome"])
def test_an_unknown_or_dropped_column_is_refused(table, folder, column):
    with pytest.raises(InputError, match=rf"no column '{column}'.*'Task_type'.*repeats people's labels"):
        by(table, folder, column)


def test_graded_labels_get_correlations_and_means(table, tmp_path):
    graded = table.assign(label=table.index % 5 + 1).drop(columns=["score", "outcome"])
    evaluator.create_benchmark(tmp_path / "graded", graded)
    scores = graded.assign(score=np.where(graded.index < 60, 10 - graded["label"], graded["label"]))
    rows = by(scores, tmp_path / "graded", "Task type").breakdown().set_index("value")
    figures = rows.loc[["agent", "chat"], ["agreement_spearman", "mean_score", "mean_label"]]
    assert figures.to_numpy() == pytest.approx(np.array([[-1, 7, 3], [1, 3, 3]]))


def test_preferences_keep_their_other_columns(table, tmp_path):
    pairs = table[["id", "prompt", "Task type"]].assign(response_a="One", response_b="Two", winner="a")
    pairs.loc[239, "winner"] = "tie"
    evaluator.create_benchmark(tmp_path / "pairs", pairs[::-1])
    scores = pd.DataFrame({"pair_id": pairs["id"], "score_a": np.where(pairs.index < 30, 0, 2), "score_b": 1})[:239]
    report = evaluator.evaluate(scores, tmp_path / "pairs", by="task_type")
    rows = report.breakdown().set_index("value")
    assert rows["accuracy"].to_dict() == {"chat": 1, "agent": 0.5, "<b>rag": 1, "faq": 1, "(blank)": 1}
    assert rows.loc["faq", "labels"] == 9
    assert rows.loc["faq", "accuracy_low"] < 0.75
    assert "30 of the 30 wrong pairs are in 'agent'" in repr(report)


def test_a_position_is_kept_and_each_column_that_is_left_out_is_named(table, tmp_path):
    further = {"position": np.arange(240) // 2 % 3, "verdict": "x", "empty": "", "fence": "x", "tags": [["a"]] * 240}
    notes = created(tmp_path, table.drop(columns="score").assign(**further))
    assert by(table, tmp_path / "b", "position").breakdown()["labels"].tolist() == [80, 80, 80]
    for why, header in (("label", "verdict"), ("is blank", "empty"), ("no name", "fence"), ("lists", "tags")):
        assert any(why in note and f"'{header}'" in note for note in notes), header


def test_a_position_that_ranks_the_responses_is_a_label(tmp_path):
    rows = [(f"q{n}", f"s{at}", "Why?", f"{n} {at}", n + (n + at) % 3) for n in range(7) for at in range(3)]
    table = pd.DataFrame(rows, columns=["id", "system", "instruction", "response", "score"])
    table["position"] = table.groupby("id")["score"].rank(ascending=False)
    assert "repeats people's labels: 'position'" in str(created(tmp_path, table))


def test_a_sheet_of_preferences_names_the_columns_that_it_leaves_out(tmp_path):
    rows = {"prompt": list("abcd"), "response_a": "A", "response_b": "B", "winner": list("ABAB")}
    notes = created(tmp_path, pd.DataFrame(rows).assign(empty="", tags=[["a"]] * 4))
    assert "lists or objects: 'tags'" in str(notes)
    assert "is blank: 'empty'" in str(notes)


def created(folder, table):
    table.to_json(folder / "table.jsonl", orient="records", lines=True)
    return judgeboard("benchmark", "create", folder / "b", "--responses", folder / "table.jsonl").stdout.splitlines()
