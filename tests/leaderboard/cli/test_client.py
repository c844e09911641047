"""The command line against a board that is private, busy or broken."""

import json

import pytest

from leaderboard.cli.client import is_space_address
from tests.support.hub import Repo
from tests.support.processes import judgeboard
from tests.support.space import Gate

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")

BUSY = (503, b'{"error": "The board is busy."}', {"Retry-After": "0"})


@pytest.fixture
def open_gate(open_board, cleanup):
    api = open_board()
    return lambda **options: cleanup.enter_context(Gate(api, **options))


@pytest.fixture
def submit(file_of):
    return lambda server, *flags, **options: judgeboard(
        "submit", file_of(1), "--name", "mine", "--server", server, *flags, **options
    )


def test_a_private_space_is_reached_by_its_page_on_the_hub(open_gate, hub, submit):
    gate = open_gate(private=True)
    hub.repos["spaces/team/board"] = Repo(True, about={"host": gate.url})
    page = f"{hub.url}/spaces/team/board"
    assert "If it is private, set HF_TOKEN" in submit(page, status=2, HF_TOKEN="").stderr
    output = submit(f"{page}?__sign=secret").stdout
    assert "secret" not in output
    submission = output.partition("id: ")[2].split()[0]
    assert "mine: queued" in judgeboard("manage", "status", submission, "--server", page).stdout


def test_the_hub_token_goes_to_no_other_host(open_gate, hub, submit):
    gate, elsewhere = open_gate(private=True), open_gate()
    for server in (gate.url, f"{gate.url}/spaces/team/board"):
        assert "No Judgeboard answers" in submit(server, status=2).stderr
    assert not gate.saw_a_hub_token
    assert "a token that may read it" in submit(gate.url, "--send-hub-token", status=2, HF_TOKEN="hf_ada").stderr
    gate.replies = [(307, b"", {"Location": f"{elsewhere.url}/v1/submissions"})]
    assert "HTTP 307" in submit(gate.url, "--send-hub-token", status=2).stderr
    assert not elsewhere.requests
    assert "Received" in submit(gate.url, "--send-hub-token").stdout


def test_only_https_at_hf_space_is_a_space():
    others = ["http://a.hf.space", "https://a.hf.space.example", "https://a.hf.space@example", "https://ahf.space"]
    assert list(filter(is_space_address, ["https://a.hf.space/v1", *others])) == ["https://a.hf.space/v1"]


def test_a_short_outage_is_waited_out_only_where_a_repeat_is_safe(open_gate, submit):
    gate = open_gate()
    gate.replies = [BUSY, BUSY]
    done = submit(gate.url, "--json")
    assert done.stderr.count("The board is busy. Trying again") == 2
    assert len({headers["Idempotency-Key"] for headers in gate.requests}) == 1
    receipt = json.loads(done.stdout)
    for action, attempts in (("status", 3), ("withdraw", 1)):
        gate.replies = [BUSY] * attempts
        done = judgeboard("manage", action, receipt["id"], "--token", receipt["token"], "--server", gate.url, status=1)
        assert done.stderr.count("The board is busy.") == attempts


def test_a_host_that_fails_is_not_called_a_wrong_address(open_gate, submit):
    gate = open_gate()
    gate.replies = [(503, b"<h1>This Space is starting</h1>", {})]
    assert "answers HTTP 503. The board may be starting" in submit(gate.url, status=1).stderr


def test_a_proxys_password_is_asked_for_and_never_printed(open_gate, submit):
    gate = open_gate()
    server = gate.url.replace("//", "//ada:secret@")
    gate.replies = [(401, b"<html>", {"WWW-Authenticate": 'Basic realm="board"'}), (404, b"<html>", {})]
    asked, missing, done = submit(server, status=2), submit(server, status=2), submit(server)
    assert f"{gate.url} asks for a user name and password" in asked.stderr
    assert f"--server {gate.url}" in done.stdout
    assert "secret" not in asked.stderr + missing.stderr + done.stdout
