"""A board checks where scores came from, as the command line does."""

import pytest

from tests.submissions.helpers import review_by_route
from tests.support.endpoint import completion, stated_quality
from tests.support.processes import judgeboard, run_command

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")


def test_a_run_pauses_when_the_model_changes_and_its_owner_may_go_on(open_board, endpoint):
    server = endpoint(lambda seen: completion(stated_quality(seen)) | {"model": "one" if server.count < 20 else "two"})
    api = open_board(allow_hosts=[server.host])
    receipt = api.submit_endpoint(server)
    owner, retry = {"X-Receipt-Token": receipt["token"]}, f"/submissions/{receipt['id']}/retry"
    for _ in range(2):
        api.board.tick()
        assert api.status(receipt)["status"] == "paused"
        assert 'name="keep_calls"' in api.http.get(f"/ui{retry}", headers=owner).text
        api.http.post(f"/v1{retry}", json={"key": "k"}, headers=owner).raise_for_status()
    api.board.tick()
    api.http.post(f"/ui{retry}", data={"key": "k", "keep_calls": "on"}, headers=owner).raise_for_status()
    api.board.tick()
    assert api.status(receipt)["status"] == "published"


def test_a_new_submission_is_not_held_to_the_model_of_an_earlier_review(open_board, endpoint):
    served = ["one"]
    server = endpoint(lambda seen: completion(stated_quality(seen)) | {"model": served[-1]})
    api = open_board(allow_hosts=[server.host])
    form = {"base_url": server.url, "model": "m", "name": "mine"}
    review_by_route(api, **form).raise_for_status()
    served.append("two")
    assert "Review again" in review_by_route(api, **form).text
    review_by_route(api, **form).raise_for_status()


def test_an_upload_made_for_another_benchmark_is_refused(open_board, endpoint, small, tmp_path):
    judgeboard(
        *run_command(endpoint(stated_quality), "numeric", out := tmp_path / "s.csv", "--benchmark", small.folder)
    )
    api = open_board()

    def upload(content):
        return api.http.post(
            "/v1/submissions", data={"name": "mine", "benchmark": "small"}, files={"file": ("s.csv", content)}
        )

    other = out.read_bytes().replace(b'""small"",""texts"":""', b'""large"",""texts"":""0')
    assert "made for the benchmark 'large'" in upload(other).text
    upload(out.read_bytes()).raise_for_status()
