"""What is accepted, and what the receipt says."""

import pandas as pd
import pytest

from tests.support.endpoint import stated_quality

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")


def test_a_private_address_is_refused_before_any_call(open_board, endpoint):
    server = endpoint(stated_quality)
    for url in (server.url, server.url.replace("http", "https"), None):
        body = {"name": "x", "endpoint": {"base_url": url, "model": "m", "realization": "reward"}}
        refusal = open_board().http.post("/v1/endpoints", json=body)
        assert refusal.status_code == 400
        assert "judgeboard run" in refusal.json()["error"]
    assert not server.calls


def test_the_receipt_warns_of_a_file_that_will_take_no_rank(open_board, file_of, tmp_path):
    api = open_board()
    pd.read_csv(file_of(1)).query("system != 'system-000'").to_csv(tmp_path / "short.csv", index=False)
    assert api.submit(file_of(1), "whole")["notes"] == []
    (note,) = api.submit(tmp_path / "short.csv", "short")["notes"]
    api.board.tick()
    assert "7 of the 8 systems" in note
    assert note == f"short: {api.rows()[1]['reason']}"


def test_a_full_queue_refuses_clearly(open_board, file_of):
    api = open_board(queue_cap=1)
    api.submit(file_of(1), "first")
    refusal = api.post_file(file_of(2), "second")
    assert refusal.status_code == 429
    assert "queue is full" in refusal.json()["error"]
