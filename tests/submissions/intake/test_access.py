"""Who may do what to a submission."""

import pytest

from submissions.intake.access import WHOAMI_SECONDS, whoami

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")


def test_the_hub_is_asked_once_whose_a_token_is_until_the_answer_expires(open_board, hub, file_of):
    api = open_board(operators=["ben"])
    receipt = api.submit(file_of(1), "mine")

    def statuses(*names):
        path = f"/v1/submissions/{receipt['id']}"
        return [api.http.get(path, headers={"Authorization": f"Bearer hf_{name}"}).status_code for name in names]

    hub.before = lambda *_: 429
    assert statuses("ada") == [503]
    hub.reset()
    assert statuses("ada", "forged", "ada", "forged") == [200, 401, 200, 401]
    assert len(hub.requests) == 2
    assert "hf_" not in repr(whoami.cache)
    whoami.cache.expire(whoami.cache.timer() + WHOAMI_SECONDS)
    assert statuses("ada") == [200]
    assert len(hub.requests) == 3


def test_on_a_space_the_signed_in_user_owns_the_row_within_a_quota(on_hub, file_of, monkeypatch):
    monkeypatch.setenv("SYSTEM", "spaces")
    monkeypatch.setenv("SPACE_ID", "team/space")
    api = on_hub(daily_quota=2, operators=["Ben"])
    ada, ben, forged = ({"Authorization": f"Bearer hf_{name}"} for name in ("ada", "ben", "forged"))
    assert [api.post_file(file_of(1), "mine", who).status_code for who in (None, forged)] == [401, 401]
    first, second = (api.submit(file_of(1), "mine", ada, realization=way) for way in ("reward", "other"))
    api.board.tick()
    assert [row["submitter"] for row in api.rows(origin="uploaded")] == ["ada", "ada"]
    api = on_hub("wiped", daily_quota=2, operators=["Ben"])
    api.board.load()
    assert "daily quota of 2" in api.post_file(file_of(2), "third", ada).json()["error"]
    assert api.post_file(file_of(2), "mine", ben).status_code == 409

    def act(receipt, action, who):
        return api.http.post(f"/v1/submissions/{receipt['id']}/{action}", headers=who).status_code

    assert [
        act(first, "withdraw", ben),
        act(first, "withdraw", ada),
        act(second, "remove", ada),
        act(second, "remove", ben),
    ] == [403, 200, 403, 200]


def test_only_the_owner_can_touch_a_row_or_take_its_name(open_board, file_of):
    api = open_board()
    receipt, stranger = api.submit(file_of(1), "mine"), api.submit(file_of(2), "theirs")
    for _ in ("while queued", "once published"):
        assert api.post_file(file_of(3), " MINE ").status_code == 409
        assert (
            api.post_file(
                file_of(3), "mine", {"X-Receipt-Token": stranger["token"]}, replaces=receipt["id"]
            ).status_code
            == 403
        )
        assert api.act(receipt | {"token": stranger["token"]}, "withdraw").status_code == 403
        assert api.act(receipt | {"token": ""}, "withdraw").status_code == api.act(receipt, "remove").status_code == 403
        api.board.tick()
    assert api.names() == ["mine", "theirs"]


def test_the_owner_replaces_and_withdraws_and_the_name_is_free_again(open_board, file_of, tmp_path):
    api = open_board()
    receipt = api.submit(file_of(1), "old")
    api.board.tick()
    api.submit(file_of(2), "new", {"X-Receipt-Token": receipt["token"]}, replaces=receipt["id"])
    assert api.names() == ["old"]
    assert api.post_file(file_of(3), "old").status_code == 409
    api.board.tick()
    assert api.names() == ["new"]
    assert api.act(receipt, "withdraw").json()["reason"] == "Withdrawn by its owner."
    again = api.submit(file_of(3), "new")
    api.board.tick()
    assert api.names() == ["new"]
    assert api.act(again, "withdraw").is_success
    api.board.tick()
    assert api.names() == []
    assert len(list((tmp_path / "home/dataset/scores/small").iterdir())) == 3
