"""A dataset that is newer, or on another gold is left alone."""

import json
import sqlite3

import pandas as pd
import pytest

from evaluator import InputError
from tests.support.processes import judgeboard


def test_newer_formats_are_refused(open_board, tmp_path):
    open_board().board.tick()
    (tmp_path / "home/dataset/manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="The dataset has format version 99"):
        open_board().board.load()
    sqlite3.connect(tmp_path / "home/board.sqlite").execute("PRAGMA user_version = 99")
    assert "format version 99" in judgeboard("tick", status=2).stderr


@pytest.mark.heavy
def test_a_forgotten_flag_does_not_undo_a_changed_gold(arena, tmp_path):
    gold = arena.gold
    pd.DataFrame({"system": gold.systems, "rank": range(60)}).to_csv(tmp_path / "gold.csv")
    creating = ("benchmark", "create", tmp_path / "new", "--from", "arena-hard", "--name", "arena-hard")
    judgeboard(*creating, "--gold", tmp_path / "gold.csv")
    judgeboard("tick", "--benchmark", tmp_path / "new")
    assert "comes from a benchmark folder" in judgeboard("tick", status=2).stderr
    judgeboard("tick", "--benchmark", "arena-hard")
    assert arena.signature() in (tmp_path / "home/dataset/manifest.json").read_text()
