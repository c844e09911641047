"""A dataset that is damaged, newer, or on another gold is left alone."""

import json
import os
import sqlite3

import pandas as pd
import pytest

from evaluator import InputError
from submissions.state.errors import UnavailableError
from tests.support.processes import judgeboard


@pytest.mark.parametrize("file", ["manifest.json", "results/small.parquet"])
@pytest.mark.parametrize("damage", [os.remove, lambda path: path.write_text("x")])
def test_a_dataset_that_cannot_be_read_is_never_overwritten(open_board, file_of, tmp_path, file, damage):
    open_board().board.tick()
    damage((dataset := tmp_path / "home/dataset") / file)
    before = {path: path.read_bytes() for path in dataset.rglob("*.*")}
    api = open_board()
    api.submit(file_of(1), "mine")
    with pytest.raises(UnavailableError):
        api.board.tick()
    assert before == {path: path.read_bytes() for path in dataset.rglob("*.*")}


def test_newer_formats_are_refused(open_board, tmp_path):
    open_board().board.tick()
    (tmp_path / "home/dataset/manifest.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="The dataset has format version 3"):
        open_board().board.load()
    sqlite3.connect(tmp_path / "home/board.sqlite").execute("PRAGMA user_version = 3")
    assert "format version 3" in judgeboard("tick", status=2).stderr


def test_a_forgotten_flag_does_not_undo_a_changed_gold(arena, tmp_path):
    gold = arena.benchmark.gold
    pd.DataFrame({"system": gold.systems, "rank": range(60)}).to_csv(tmp_path / "gold.csv")
    creating = ("benchmark", "create", tmp_path / "new", "--from", "arena-hard", "--name", "arena-hard")
    judgeboard(*creating, "--gold", tmp_path / "gold.csv")
    judgeboard("tick", "--benchmark", tmp_path / "new")
    assert "comes from a benchmark folder" in judgeboard("tick", status=2).stderr
    judgeboard("tick", "--benchmark", "arena-hard")
    assert arena.signature() in (tmp_path / "home/dataset/manifest.json").read_text()
