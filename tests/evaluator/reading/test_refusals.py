"""An ambiguous or broken file is refused with its cause."""

import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator import InputError, create_benchmark
from evaluator.reading.files import read_table
from tests.support.saved_files import CLEAN, CSV, FORMS, LIMITS, RANKS, with_scores, workbook, zipped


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


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: 'id,score,why\n1,2,"good\n2,3,fine\n3,4,"bad\n', "line 2: a quotation mark"),
        (lambda: '// scores\n{"id": 1, "score": 2}\n', "line 1: this is not valid JSON"),
        (lambda: 'id,why\n1,"' + ("a" * 999 + "\n") * 4100 + '"\n', "a value of over 4,000,000"),
        (lambda: "id,score\n" + "ab," * 6000, "over 5,000 columns"),
        pytest.param(lambda: "id,score\n" + "\n" * 2_200_000, "blank lines", marks=pytest.mark.heavy),
        pytest.param(lambda: "id,score\n" * 1_100_000, "hold no values", marks=pytest.mark.heavy),
    ],
    ids=range(6),
)
def test_a_table_is_refused_with_its_cause(saved, content, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read_table(saved(content()), LIMITS).findings.raise_problems()


@pytest.mark.parametrize("field", ["response", "instruction"])
def test_a_nested_text_is_refused(saved, tmp_path, field):
    rows = [{"id": 1, "system": name, "instruction": "Hi", "response": "Ho", field: ["a"]} for name in "xyz"]
    with pytest.raises(InputError, match=f"record 1: the {field} is a list or an object"):
        create_benchmark(tmp_path / "new", RANKS, responses=saved(json.dumps(rows)))


@settings(max_examples=200)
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
        assert error.problems
        assert all(problem.endswith(".") for problem in error.problems)
        assert all(len(problem) < 2000 for problem in error.problems)
        assert error.__cause__ is None or isinstance(FORMS[form], bytes), "text files are never just 'damaged'"
