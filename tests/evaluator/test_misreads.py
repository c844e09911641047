"""Files that could pass for something else: each is read rightly, or refused with its cause."""

import io
import json
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from evaluator import InputError, create_benchmark, evaluate
from evaluator.analysis.cross_track import read_model_scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.pairs.answers import is_correct
from evaluator.pairs.questions import read_questions
from evaluator.ranking.gold_files import read_gold
from evaluator.reading.columns import Fields, Vocabulary
from evaluator.reading.files import read_table

LIMITS = EvaluatorSettings()
RANKS = pd.DataFrame({"system": list("xyz"), "rank": [1, 2, 3]})


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        (file := tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return saved


def sheet(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "header", "texts"),
    [
        ("id,system,response\n1,x,    return 1\n", "response", ["    return 1"]),
        ('id, system, response\n1, x, "a, b"\n', "response", ["a, b"]),
        ('id,system,response\n1,x,"a\n""b"" , c" \n', "response", ['a\n"b" , c ']),
        ("pair_id,score_a,score_b\np1,1,2\np2,,\nMade in May,,\n", "pair_id", ["p1", "p2"]),
        ("id,x,y,z\n1,1,2,3\n2,,,\n", "id", ["1", "2"]),
        (";x;y;z\nq1;1,5;2,5;3,5\nq2;1,5;2,5;3,5\n", "z", ["3,5", "3,5"]),
        ("\ufeffid,system,score\n1,x,1\n" * 2, "score", ["1", "1"]),
        (sheet(["id", "system", "score"], [1, "x", 2, None, "check this"]), "score", ["2"]),
        (pd.DataFrame({"score": [1], "hash": [b"\xff\xfe"]}).to_parquet(), "score", ["1"]),
        (pd.DataFrame({"x": [1, 2]}, pd.RangeIndex(5, 9, 2, name="id")).to_parquet(), "id", ["5", "7"]),
        (json.dumps({"judge": "mine", "scores": [{"score": 1}]}), "judge", ["mine"]),
    ],
    ids=range(11),
)
def test_a_column_is_read_as_written(saved, content, header, texts):
    assert list(read_table(saved(content), LIMITS).column(header).map(str, object)) == texts


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: 'id,score,why\n1,2,"good\n2,3,fine\n3,4,"bad\n', "line 2: a quotation mark"),
        (lambda: b"system,score\n" + "Café,1\n".encode() * 3 + b"Caf\xe9,1\n", "mixes encodings"),
        (lambda: '// scores\n{"id": 1, "score": 2}\n', "line 1: this is not valid JSON"),
        (lambda: 'id,why\n1,"' + ("a" * 999 + "\n") * 4100 + '"\n', "a value of over 4,000,000"),
        (lambda: "id,score\n" + "ab," * 6000, "over 5,000 columns"),
        (lambda: "id,score\n" + "\n" * 2_200_000, "blank lines"),
        (lambda: "id,score\n" * 1_100_000, "hold no values"),
    ],
    ids=range(7),
)
def test_a_table_is_refused_with_its_cause(saved, content, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read_table(saved(content()), LIMITS).findings.raise_problems()


def test_a_formula_counts_only_once_it_is_calculated(saved, small):
    def workbook(result, calculated):
        rows = [("q000", system, at) for at, system in enumerate(small.benchmark.gold.systems[:3])]
        written = zipfile.ZipFile(io.BytesIO(sheet(["id", "system", "score"], *rows, ["q000", "system-003", "=1+2"])))
        with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
            for name in written.namelist():
                content = re.sub(rb"</f><v ?/>|</f><v></v>", b"</f><v>%s</v>" % result, written.read(name))
                archive.writestr(name, content.replace(b'fullCalcOnLoad="1"', b"") if calculated else content)
        return saved(out.getvalue())

    assert evaluate(workbook(b"3", True), small.folder).to_frame()["tau_mean"].tolist() == [pytest.approx(1)]
    for placeholder in (b"", b"0"):  # what openpyxl and XlsxWriter save
        with pytest.raises(InputError, match=r"(?s)row 5: the score '=1\+2' is not a number.*never calculated"):
            evaluate(workbook(placeholder, False), small.folder)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_counted_before_it_is_parsed(saved, indent):
    records = [{"system": '},{"system"', "score": 1}] * 1200
    limits = EvaluatorSettings(max_rows=1000)
    assert len(read_table(saved(json.dumps(records[:1000], indent=indent)), limits)) == 1000
    broken = json.dumps(records, indent=indent).replace("1", "?", 1)  # parsing would stop here, with another error
    with pytest.raises(InputError, match="1,000 rows"):
        read_table(saved(broken), limits)


def test_stray_cells_far_out_in_a_sheet_count_toward_the_limit(saved):
    content = sheet(["id", "score"], *[{1: 1, 2: 2, 16_000: " "}] * 5)
    with pytest.raises(InputError, match="every 12 cells"):
        read_table(saved(content), EvaluatorSettings(max_rows=1000))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pd.DataFrame(np.ones((20, 100))).to_csv(), "one row a cell"),
        ("".join(f'{{"system": "x", "key {number}": 1}}\n' for number in range(200)), "every 12 cells"),
    ],
    ids=["wide", "sparse"],
)
def test_many_columns_meet_the_limit_while_reading(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(content), EvaluatorSettings(max_rows=1000))


def test_a_chosen_header_is_matched_exactly_first(saved):
    table = read_table(saved("score,Score (%)\n1,2\n"), LIMITS)
    assert Fields(table, Vocabulary({"score": "Score (%)"}))["score"][0] == "2"


@pytest.mark.parametrize(
    "text",
    [
        'model_a,model_b,wins_a,wins_b,ties\nx,y,"1,000",20,5\ny,z,7,3,0',
        "model_a;model_b;wins_a;wins_b;ties\nx;y;1.000;20;5\ny;z;7;3;0",
        "model_a,model_b,wins_a,wins_b,ties\nx,y,1000.000,20.000,5.000\ny,z,7.000,3.000,0.000",
        "model_a,model_b,a_wins,b_wins,draws\nx,y,1000,20,5\ny,z,7,3,",
        "model_a,model_b,winner,count\nx,y,x,1000\nx,y,y,20\nx,y,tie,5\ny,z,y,7\ny,z,z,3",
    ],
)
def test_battle_counts_equal_their_clean_twin(saved, text):
    clean = "model_a,model_b,wins_a,wins_b,ties\nx,y,1000,20,5\ny,z,7,3,0"
    gold, twin = (read_gold(saved(each), LIMITS, Vocabulary(), []) for each in (text, clean))
    np.testing.assert_array_equal(gold.ratings, twin.ratings)


def test_battles_that_do_not_count_are_noted(saved):
    read_gold(saved("model_a,model_b,wins_a,wins_b\nx,x,1,1\nx,y,2,"), LIMITS, Vocabulary(), notes := [])
    assert notes[:2] == ["Left out 1 row of a system against itself.", "Read 1 blank count as 0."]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("system,rating\nx,1.200\ny,987\nz,950", "line 2: the rating '1.200' looks like thousands"),
        ("model_a,model_b,winner\nB,A,A\nB,C,A", "a side in line 3"),
        ("id,x,y,z\n1,1,2,3\n2,3,2,3\nTotal,4,4,6", "line 4: 'Total' looks like a summary"),
    ],
)
def test_an_ambiguous_gold_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_gold(saved(text), LIMITS, Vocabulary(), [])


def test_the_chosen_column_is_the_gold_and_a_slip_is_named(saved, tmp_path):
    file = saved("system,rating,mine\nx,1200,3\ny,1100,2\nz,1000,1")
    assert read_gold(file, LIMITS, Vocabulary({"rank": "mine"}), []).ratings.tolist() == [-3, -2, -1]
    with pytest.raises(InputError, match="no column 'mien'"):
        create_benchmark(tmp_path / "new", file, scores=RANKS.assign(id=1, score=1), columns={"rank": "mien"})


@pytest.mark.parametrize("field", ["response", "instruction"])
def test_a_nested_text_is_refused(saved, tmp_path, field):
    rows = [{"id": 1, "system": name, "instruction": "Hi", "response": "Ho", field: ["a"]} for name in "xyz"]
    with pytest.raises(InputError, match=f"record 1: the {field} is a list or an object"):
        create_benchmark(tmp_path / "new", RANKS, responses=saved(json.dumps(rows)))


@pytest.mark.parametrize(
    "text",
    [
        "Reward model;RewardBench\nx-7b;85,5\ny;70,25\n",
        "RewardBench,Reward model\n85.5,x-7b\n70.25,y\n",
        "Model,RewardBench,Remarks\nx-7b,85.5,new\ny,70.25,\n",
        ",RewardBench\nx-7b,85.5\ny,70.25\n",
        "Rank,Model,Score\n1,x-7b,85.5\n2,y,70.25\n",
    ],
)
def test_model_scores_are_found_by_what_columns_hold(saved, text):
    found = read_model_scores(saved(text), LIMITS, [])
    assert [(row.name, row.value) for row in found] == [("x-7b", 85.5), ("y", 70.25)]


def test_a_model_score_that_was_skipped_is_noted(saved):
    read_model_scores(saved("model,score,why\nx,1,a\nx,1,a\ny 2\n"), LIMITS, notes := [])
    assert len(notes) == 2 and "Skipped 1 line" in notes[0] and "repeat" in notes[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x,85.5\ny,70\n", "no header"), ("model,a,b\nx,1,2\n", "two columns"), ("model,a\nx,1\n,2\n", "model is blank")],
)
def test_unclear_model_scores_are_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_model_scores(saved(text), LIMITS, [])


@pytest.mark.parametrize(
    ("text", "answer", "marks"),
    [
        ("question,answer,correct\nQ,5,wrong\nQ,4,Correct", "", [False, True]),
        ("question,reference,answer,correct\nQ,4,5,0\nQ,4,4,1", "4", [False, True]),
        ("question,answer,output\nQ,4,5\nQ,,4", "4", [None, None]),
    ],
)
def test_known_answers_are_told_from_responses(saved, text, answer, marks):
    (question,) = read_questions(saved(text), LIMITS, Vocabulary(), [])
    assert (question.answer, question.responses) == (answer, list(zip("54", marks, strict=True)))


@pytest.mark.parametrize(("row", "cause"), [("Q,5,very bad", "true or false"), ("Q,,true", "response is blank")])
def test_unusable_marks_are_refused(saved, row, cause):
    with pytest.raises(InputError, match=cause):
        read_questions(saved(f"question,response,correct\n{row}"), LIMITS, Vocabulary(), [])


@pytest.mark.parametrize(
    ("given", "known", "expected"),
    [
        (r"\frac{1}{2}", r"\frac{1}{2}", True),
        ("2*x", "2*x", True),
        ("(B)", "b", True),
        ("1200", "$1,200", True),
        ("1200", "1\u00a0200", True),
        ("-3.0", "−3", True),
        (".5", "0.5", True),
        ("50%", "0.5", True),
        ("50", "0.5", False),
        ("12345679", "12345678", False),
    ],
)
def test_a_known_answer_is_read_like_a_given_one(given, known, expected):
    assert is_correct(f"Answer: {given}", known, "auto") is expected
