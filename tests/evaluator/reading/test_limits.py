"""Each limit holds, in little memory."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from evaluator import InputError
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.files import read_table
from tests.support.processes import peak_memory
from tests.support.saved_files import CLEAN, CSV, FORMS, sheet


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


@pytest.mark.heavy
@pytest.mark.parametrize("kind", BOMBS)
def test_a_bomb_is_refused_in_little_memory(tmp_path, kind):
    (tmp_path / "bomb").write_bytes(BOMBS[kind][0]())
    memory, output = peak_memory("evaluate", tmp_path / "bomb", status=2)
    assert BOMBS[kind][1] in output
    assert memory < 350e6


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
