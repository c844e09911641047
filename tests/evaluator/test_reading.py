"""Files as people save them, each against its clean twin."""

import gzip
import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator import InputError, create_benchmark
from evaluator.api import read_scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.columns import Vocabulary
from evaluator.reading.files import read_table
from evaluator.reading.judges import ReadOptions
from evaluator.sources.catalog import open_track
from tests.support.processes import peak_memory

IDS, SYSTEMS = ["007", "1e5", "7", "NA"], ["Café", "beta", "gamma 2"]
VALUES = np.array([[1.5, 2.25, -3], [4, np.nan, 0.125], [1e-7, 8, 9], [10, 11, 1234.5]])
CLEAN = pd.DataFrame({"instruction_id": np.repeat(IDS, 3), "system": SYSTEMS * 4, "score": VALUES.ravel()})
WIDE = pd.DataFrame(VALUES, index=pd.Index(IDS, name="instruction_id"), columns=SYSTEMS)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")


def zipped(**members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(**sheets):
    with pd.ExcelWriter(out := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, startrow=2, startcol=1, index=False)
            writer.sheets[name]["A1"] = "Results, final"
    return out.getvalue()


FORMS = {
    "csv": CSV,
    "tsv": CLEAN.to_csv(index=False, sep="\t"),
    "pipes": CLEAN.to_csv(index=False, sep="|"),
    "json lines": CLEAN.to_json(orient="records", lines=True),
    "json with NaN": json.dumps(CLEAN.to_dict("records"), indent=2),
    "json wrapped": json.dumps({"version": 1, "data": CLEAN.to_dict("records")}),
    "json of lists": json.dumps(CLEAN.to_dict("list")),
    **{
        f"json by {orient}": CLEAN.to_json(orient=orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
    "json numeric ids": CLEAN.to_json(orient="records").replace('"1e5"', "1e5").replace('"7"', "7"),
    "parquet": CLEAN.to_parquet(),
    "parquet of categories": CLEAN.astype({"system": "category"}).set_index("instruction_id").to_parquet(),
    "xlsx": workbook(Notes=pd.DataFrame({"a": ["made in May"]}), Scores=CLEAN),
    "gzip": gzip.compress(CSV.encode()),
    "gzipped parquet": gzip.compress(CLEAN.to_parquet()),
    "zip with clutter": zipped(**{"a/scores.csv": CSV, "__MACOSX/a/._scores.csv": b"\0\1", "README.md": "# hi"}),
    "zip of parts": zipped(a=CLEAN[:5].to_csv(index=False), b=CLEAN[5:].to_json(orient="records")),
    "wide": WIDE.to_csv(),
    "wide without an id header": WIDE.rename_axis(None).to_csv(),
    "wide with remarks": WIDE.assign(comment="fine").reset_index().to_csv(),
    "wide xlsx": workbook(Sheet=WIDE.reset_index()),
    "wide json": WIDE.to_json(),
    **{encoding: CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "utf-16 json": CLEAN.to_json(orient="records", force_ascii=False).encode("utf-16"),
    "decomposed accents": CSV.replace("é", "e\u0301"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "german thousands": CLEAN.to_csv(index=False, sep=";", decimal=",").replace("1234,5", "1.234,5"),
    "english thousands": CSV.replace("1234.5", '"1,234.5"'),
    "excel's sep line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "title and blank rows": "Scores, second try\nJudge: mine\n\n"
    + CSV.replace("\n7,", "\n,,\n\n7,")
    + "\nExported today\n",
    "index column": CLEAN.to_csv(),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "capitals": CSV.upper(),
    "stray spaces": CSV.replace(",", " , ").replace("instruction_id", "Instruction ID\u00a0"),
    "synonyms": CSV.replace("instruction_id,system,score", "question_id,model,rating"),
    "uid": CSV.replace("instruction_id", "uid"),
    "joined files": CSV[: CSV.index("\n7,") + 1] + CSV[: CSV.index("\n") + 1] + CSV[CSV.index("\n7,") + 1 :],
    "ids as floats": CSV.replace("\n7,", "\n7.0,"),
    "a real minus": CSV.replace("-3", "−3"),
    **{f"blank as {blank}": CLEAN.to_csv(index=False, na_rep=blank) for blank in ("NA", "null", "NaN", "#N/A", "None")},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading") / "tiny"
    create_benchmark(folder, pd.DataFrame({"system": SYSTEMS, "rank": [1, 2, 3]}), scores=CLEAN)
    return folder


@pytest.fixture(scope="module")
def read(folder):
    def read(content, limits=None, **options):
        (file := folder.parent / "scores").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_scores(open_track(folder, EvaluatorSettings(**limits or {})), [file], ReadOptions(**options))

    return read


def with_scores(*scores, sep=","):
    return CLEAN.assign(score=np.resize(scores, 12)).to_csv(index=False, sep=sep)


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_equals_its_clean_twin(read, form):
    (scores,) = read(FORMS[form])
    np.testing.assert_array_equal(scores.values, VALUES[:, [1, 0, 2]])


@pytest.mark.parametrize(
    ("words", "numbers"),
    [
        (("Very Bad", "mediocre", "**VERY GOOD**"), (1, 3, 5)),
        (("A>>B", "[[A=B]]", "A<B"), (2, 0, -1)),
        (("yes", "False", "true"), (1, 0, 1)),
        (("50%", "12.5 %", "100%"), (0.5, 0.125, 1)),
    ],
)
def test_words_are_scores(read, words, numbers):
    np.testing.assert_array_equal(read(with_scores(*words))[0].values, read(with_scores(*numbers))[0].values)


@pytest.mark.parametrize(
    ("name", "encoding"), [("Строгий судья для всех ответов", "cp1251"), ("回答を評価する日本語の審査員", "cp932")]
)
def test_other_code_pages_are_detected(tmp_path, name, encoding):
    (tmp_path / "scores.csv").write_bytes(f"judge,score\n{name},1\n".encode(encoding))
    assert read_table(tmp_path / "scores.csv", EvaluatorSettings()).column("judge")[0] == name


def test_each_judge_has_its_own_scale(read):
    rows = [CLEAN.assign(judge=name, score=score) for name, score in (("a", "Good"), ("b", 85), ("c", "50%"))]
    assert [scores.values[0, 0] for scores in read(pd.concat(rows).to_csv())] == [4, 85, 0.5]


def test_columns_can_be_mapped(read):
    renamed = CSV.replace("instruction_id,system,score", "task,who,points")
    with pytest.raises(InputError, match="--column instruction_id=HEADER"):
        read(renamed)
    (scores,) = read(renamed, vocabulary=Vocabulary.parse(["instruction_id=Task", "system=who", "score=points"]))
    np.testing.assert_array_equal(scores.values, read(CSV)[0].values)
    with pytest.raises(InputError, match="no column 'pionts'"):
        read(CSV, vocabulary=Vocabulary.parse(["score=pionts"]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_scores("1,234", "5", "987"), "thousands or decimals"),
        (with_scores("1.234", "5", "987", sep=";"), "thousands or decimals"),
        (with_scores("1,5", "2.5", "3", sep=";"), "has a point"),
        (with_scores("85%", "70", "60"), "'85%' is on another scale"),
        (with_scores("good", "70", "60"), "'good' is on another scale"),
        (with_scores("1,234.5", "0,125", "3"), "'0,125' is not a number"),
        (zipped(a=CSV, b=CSV.replace("score", "rating")), "'b' has no column 'score'"),
        (CSV.replace("1.5", "1,5"), "line 2: 4 values under 3 headers"),
        (CSV.replace("2.25", "inf"), "line 3: the score 'inf' is infinite"),
        (CSV.replace("2.25", '"2.25'), "line 3: a quotation mark"),
        (CSV.replace("007,beta", "007,"), "line 3: the system is blank"),
        (CLEAN.assign(model="x").rename(columns={"system": "generator"}).to_csv(), "could each be system"),
        (CLEAN.assign(Score=1).to_csv(), "could each be score"),
        (workbook(First=CLEAN, Second=CLEAN), "'First' and 'Second'"),
        (FORMS["json by records"][:-1], "never closes"),
        (FORMS["json lines"].replace("2.25", "2..5"), "line 2: this is not valid JSON"),
        (FORMS["parquet"][:-20], "damaged or cut short"),
        (FORMS["gzip"][:-20], "damaged or cut short"),
        (CLEAN.assign(system=list("xyz") * 4).to_csv(), "No system is one of tiny's"),
        (CLEAN.assign(instruction_id="x").to_csv(), "No instruction id is one of tiny's"),
        ("", "no rows"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_an_ambiguous_or_broken_file_names_the_cause(read, content, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(content)


def test_every_problem_is_reported_at_once(read):
    with pytest.raises(InputError) as raised:
        read(CSV.replace("2.25", "high") + "7,Café,3\n7,betta,1\n", realization="numeric")
    for part in (
        "line 3: the score 'high'",
        "line 4: the score -3 is outside numeric's",
        "line 8 and line 14: 'Café' on '7'",
        "'betta' (line 15; nearest: 'beta')",
    ):
        assert part in str(raised.value)


def test_an_exact_repeat_and_unknown_ids_are_notes(read):
    notes = read(CSV + "7,beta,8\n8,beta,1\n")[0].judge.notes
    assert notes == ("Ignored 1 unknown instruction: '8' (line 15).", "Ignored 1 exact repeat of an earlier row.")


def test_judges_are_told_apart_by_name_and_realization(read):
    rows = [
        CLEAN.assign(judge=name, realization=way, score=1)
        for name, way in (("a", "TokenProbs"), ("A ", "Likert"), ("b", ""))
    ]
    assert [scores.judge.label for scores in read(pd.concat(rows).to_csv())] == ["a · likert", "a · token_probs", "b"]


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ({"max_rows": 11}, CSV),
        ({"max_rows": 11}, FORMS["parquet"]),
        ({"max_rows": 11}, FORMS["wide"]),
        ({"max_unpacked_mb": 0.0001}, FORMS["gzip"]),
        ({"max_unpacked_mb": 0.001}, FORMS["xlsx"]),
        ({"max_judges": 3}, CLEAN.assign(judge=CLEAN["instruction_id"]).to_csv()),
        ({"max_systems": 2}, CSV),
        ({"max_instructions": 3}, CSV),
    ],
    ids=range(8),
)
def test_each_limit_names_its_setting(read, limit, content):
    with pytest.raises(InputError, match=f"JUDGEBOARD_{next(iter(limit)).upper()}"):
        read(content, limit)


BOMBS = {
    "gzip": (lambda: gzip.compress(b"a" * 50_000_000, 1) * 21, "1000 MB"),
    "one line": (lambda: gzip.compress(b"a" * 50_000_000, 1) * 6, "characters long"),
    "rows": (lambda: gzip.compress(b"instruction_id,system,score\n" + b"7,beta,1\n" * 6_000_000, 1), "5,000,000 rows"),
    "deep json": (lambda: b"[" * 30_000_000, "nested too deeply"),
    "layers": (lambda: gzip.compress(gzip.compress(gzip.compress(CSV.encode()))), "more than twice"),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_bomb_is_refused_in_little_memory(tmp_path, kind):
    (tmp_path / "bomb").write_bytes(BOMBS[kind][0]())
    memory, output = peak_memory("evaluate", tmp_path / "bomb", status=2)
    assert BOMBS[kind][1] in output and memory < 350e6


@settings(max_examples=600)
@given(
    st.sampled_from(sorted(FORMS)),
    st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 30),
            st.binary(max_size=6) | st.text('",;\n[]{}\\:e-', max_size=4).map(str.encode),
        ),
        min_size=1,
        max_size=3,
    ),
)
def test_a_damaged_file_is_read_or_clearly_refused(read, form, damage):
    content = FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form]
    for place, removed, inserted in damage:
        at = int(place * len(content))
        content = content[:at] + inserted + content[at + removed :]
    try:
        assert not any(np.isinf(scores.values).any() for scores in read(content))
    except InputError as error:
        assert error.problems and all(problem.endswith(".") and len(problem) < 2000 for problem in error.problems)
        assert error.__cause__ is None or isinstance(FORMS[form], bytes), "text files are never just 'damaged'"
