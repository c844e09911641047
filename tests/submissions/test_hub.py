"""Publishing to the Hub, with the real clients against the stand-in."""

import asyncio
import copy
import io
import json
import shutil
import time
from contextlib import ExitStack
from importlib.metadata import version
from types import SimpleNamespace

import datasets
import pandas as pd
import pytest

from evaluator import InputError
from submissions.dataset.entries import Entry
from submissions.hub import backup, budget
from submissions.state.errors import UnavailableError
from submissions.worker import measuring
from submissions.worker.verify import verify
from tests.support import simulate
from tests.support.endpoint import stated_quality
from tests.support.processes import ROOT, judgeboard, start, wait_for

REPO, STATE = "team/board", "team/board-state"


@pytest.fixture(scope="module")
def seeded():
    """Both repos as a first start leaves them, made once since the baselines take seconds."""
    return {}


@pytest.fixture
def on_hub(open_board, hub, seeded, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)
    if not seeded:
        open_board("seed", dataset=REPO).board.tick()
        seeded.update(hub.dataset(REPO).files)
        hub.reset()
    hub.add(REPO, dict(seeded))
    return lambda home="home", **settings: open_board(home, dataset=REPO, **settings)


def published(hub, revision=None):
    files = hub.dataset(REPO).history[revision or hub.dataset(REPO).head]
    table = pd.read_parquet(io.BytesIO(files["leaderboard/small.parquet"]))
    assert {path for path in files if path.startswith("scores/small/")} == {
        f"scores/small/{each}.parquet" for each in table["id"]
    }
    return sorted(table.query("origin != 'baseline'")["name"])


def publications_of(hub, name):
    return sum(any(path.startswith(f"scores/small/{name}-") for path in changes) for _, changes in hub.commits)


def test_a_wiped_board_comes_back_the_same_and_the_owner_can_withdraw(on_hub, hub, file_of, tmp_path):
    api = on_hub()
    with api.board.serving():
        receipt = api.submit(file_of(1), "mine")
        assert receipt["reached_hub"] is False and api.wait(receipt)["reached_hub"] is True
    before = api.rows()
    shutil.rmtree(tmp_path / "home")
    api = on_hub()
    with api.board.serving():
        assert api.rows() == before and api.status(receipt)["status"] == "published"
        assert api.post_file(file_of(2), "mine").status_code == 409
        table, scores = (
            datasets.load_dataset(REPO, config, split="train", cache_dir=tmp_path / "cache")
            for config in ("small", "small.scores")
        )
        assert list(table["id"]) == [row["id"] for row in before] and len(scores) == 4 * 96
        assert not [found for _, found in verify(api.board) if found]
        assert api.act(receipt, "withdraw").is_success
        wait_for(lambda: published(hub) == [])
    assert hub.dataset(STATE).private and receipt["token"].encode() not in hub.dataset(STATE).files["state.json"]


@pytest.mark.parametrize("repo", [REPO, STATE])
@pytest.mark.parametrize(("when", "status"), [("before", 412), ("before", 429), ("before", 500), ("after", 500)])
def test_a_faulty_commit_loses_nothing_and_publishes_once(on_hub, hub, file_of, repo, when, status):
    api, faults = on_hub(), [status] * 2
    with api.board.serving():
        setattr(hub, when, lambda _, path: faults and f"/{repo}/commit/" in path and faults.pop())
        for seed in range(2):
            api.wait(api.submit(file_of(seed), f"j{seed}"))
    assert (
        not faults and published(hub) == ["j0", "j1"] and publications_of(hub, "j0") == publications_of(hub, "j1") == 1
    )


def test_a_real_conflict_is_read_again(on_hub, hub, file_of):
    api, edits = on_hub(), [{"notes.txt": b"by hand"}]
    hub.before = lambda _, path: edits and f"/{REPO}/commit/" in path and hub.dataset(REPO).commit(edits.pop())
    api.submit(file_of(1), "mine")
    api.board.tick()
    assert published(hub) == ["mine"] and "notes.txt" in hub.dataset(REPO).files


@pytest.mark.parametrize("repo", [STATE, REPO])
@pytest.mark.parametrize(
    ("when", "step"), [("before", "preupload"), ("after", "info/lfs"), ("before", "commit"), ("after", "commit")]
)
def test_killed_at_each_step_with_or_without_its_disk(on_hub, hub, file_of, small, tmp_path, repo, when, step):
    api = on_hub()
    receipt = api.submit(file_of(1), "mine")

    def kill(_, path):
        if f"/{repo}/{step}" in path.replace(".git", ""):
            process.kill()
            return 500
        return None

    setattr(hub, when, kill)
    process = start("tick", JUDGEBOARD_DATASET=REPO, JUDGEBOARD_BENCHMARKS=small.folder)
    assert process.wait(90) == -9
    setattr(hub, when, lambda *_: None)
    reached, repos, commits = api.status(receipt)["reached_hub"], copy.deepcopy(hub.repos), list(hub.commits)
    assert reached == (repo == REPO)
    for home in ["home", *["wiped"] * reached]:
        hub.repos, hub.commits = copy.deepcopy(repos), list(commits)
        (api := on_hub(home)).board.tick()
        assert (
            published(hub) == ["mine"]
            and publications_of(hub, "mine") == 1
            and api.status(receipt)["status"] == "published"
        )


def test_while_the_hub_is_down_the_site_serves_and_accepts(on_hub, hub, file_of):
    (api := on_hub()).submit(file_of(1), "early")
    api.board.tick()
    hub.before = lambda *_: 503
    api = on_hub()
    with api.board.serving():
        receipt = api.submit(file_of(2), "late")
        time.sleep(1)
        health = api.http.get("/healthz").json()
        assert (
            (health["status"], health["hub"], health["queued"]) == ("degraded", "down", 1)
            and health["last_pass"]
            and health["queue_age_seconds"]
        )
        assert (
            api.names() == ["early"]
            and api.status(receipt)["reached_hub"] is False
            and "cannot be reached" in api.http.get("/ui/board").text
        )
        hub.before = lambda *_: None
        api.wait(receipt)
        wait_for(lambda: api.http.get("/healthz").json()["status"] == "ok")


def test_a_dataset_that_cannot_be_read_is_not_published_over(on_hub, hub, file_of, monkeypatch):
    head, hub.before = hub.dataset(REPO).head, lambda _, path: f"/{REPO}/resolve/" in path and 500
    api = on_hub()
    with api.board.serving():
        receipt = api.submit(file_of(1), "mine")
        wait_for(lambda: api.status(receipt)["reached_hub"])
        time.sleep(1)
        assert len(api.rows("arena-hard")) == 48
    hub.before = lambda *_: None
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    with pytest.raises(UnavailableError, match="HF_TOKEN"):
        on_hub("other").board.tick()
    assert hub.dataset(REPO).head == head


def test_a_public_state_repo_is_refused(on_hub, hub):
    hub.add(STATE, {})
    with pytest.raises(InputError, match="is public"), on_hub().board.serving():
        pass
    assert not hub.commits


def test_an_idle_board_commits_nothing_and_sigterm_flushes(on_hub, open_site, hub, file_of):
    site = open_site(JUDGEBOARD_DATASET=REPO, JUDGEBOARD_INTERVAL=0.2, JUDGEBOARD_CHECKPOINT_INTERVAL=0.2)
    site.wait(site.submit(file_of(1), "first"))
    commits = len(hub.commits)
    time.sleep(2.5)
    assert len(hub.commits) == commits
    on_hub().board.home.queue.record("budget_full_at", time.time() + 7200)  # so that only the flush can commit
    receipt = site.submit(file_of(2), "last")
    assert site.stop() == 0 and len(hub.commits) == commits + 1
    (api := on_hub("wiped")).board.load()
    assert api.status(receipt)["status"] == "queued"


def test_a_second_board_takes_over_with_no_row_lost_and_no_call_paid_twice(on_hub, hub, file_of, endpoint):
    async def slowly(seen):
        await asyncio.sleep(0.5)
        return stated_quality(seen)

    server = endpoint(slowly)
    old, new = on_hub("old", allow_hosts=[server.host], interval=4), on_hub("new", allow_hosts=[server.host])
    with old.board.serving():
        old.wait(old.submit(file_of(1), "before"))
        run = old.submit_endpoint(server, key="sk-123456", concurrency=1)
        wait_for(lambda: server.count > 5 and old.status(run)["reached_hub"])
        with old.board.home.lock("backup"):  # the old board accepts one more before it can notice
            stack = ExitStack()
            stack.enter_context(new.board.serving())
            assert new.board.wait_until_restored()
            stranded = old.submit(file_of(2), "stranded")
        with stack:
            wait_for(lambda: old.http.get("/healthz").json()["status"] == "standby")
            assert (
                "taken over" in old.post_file(file_of(3), "late").json()["error"]
                and "taken over" in old.http.get("/ui/board").text
            )
            wait_for(lambda: new.status(stranded).get("status") == "published")
            assert "give the key again" in new.wait(run, "paused")["reason"] and server.count < 96
            server.script = stated_quality
            new.act(run, "retry", key="sk-123456")
            new.wait(run)
    assert published(hub) == ["before", "remote", "stranded"] and server.count == 96
    assert all(
        set(published(hub, revision)) <= {"before", "remote", "stranded"}
        for revision in hub.dataset(REPO).history
        if revision != next(iter(hub.dataset(REPO).history))
    )


def test_the_public_repo_never_holds_what_is_not_published(on_hub, hub, arena, tmp_path):
    api = on_hub()
    oracle = api.submit(
        simulate.score_file(tmp_path / "s.csv", arena, simulate.judge(arena, 1, quirk=0, slope=9)),
        "oracle",
        benchmark="arena-hard",
    )
    api.board.tick()
    assert api.status(oracle)["status"] == "held" and {key for key, _ in hub.commits} == {f"datasets/{STATE}"}
    assert (
        "published"
        in judgeboard(
            "moderate", "release", oracle["id"], JUDGEBOARD_DATASET=REPO, JUDGEBOARD_HOME=tmp_path / "laptop"
        ).stdout
    )
    api.board.tick()
    assert api.names("arena-hard") == ["oracle"] and not api.board.home.standby


def test_a_run_resumes_from_its_checkpoint_after_a_lost_disk(on_hub, open_site, hub, endpoint, monkeypatch):
    async def stalling(seen):
        await asyncio.sleep(100 * (server.count > 40))
        return stated_quality(seen)

    def saved():
        files = hub.repos.get(f"datasets/{STATE}") and hub.dataset(STATE).files
        return sum(
            len(pd.read_parquet(io.BytesIO(content)))
            for path, content in (files or {}).items()
            if path.startswith("runs/")
        )

    server = endpoint(stalling)
    site = open_site(JUDGEBOARD_DATASET=REPO, JUDGEBOARD_CHECKPOINT_INTERVAL=0.5, JUDGEBOARD_ALLOW_HOSTS=server.host)
    run = site.submit_endpoint(server, concurrency=1)
    wait_for(lambda: saved() == 40)
    site.kill()
    server.script = stated_quality
    monkeypatch.setattr(backup, "GRACE_SECONDS", 0)
    api = on_hub("wiped", allow_hosts=[server.host])
    with api.board.serving():
        api.wait(run)
    assert server.count == 96 + 1


def test_a_burst_of_200_stays_inside_the_commit_budget(on_hub, hub, file_of):
    api = on_hub()
    with api.board.serving():
        for number in range(200):
            api.submit(file_of(1), f"j{number}")
        wait_for(lambda: len(api.names()) == 200, 240)
    assert len(hub.commits) <= 40 and max(len(changes) for _, changes in hub.commits) < 100


def test_the_budget_allows_under_100_commits_in_any_hour(open_board, monkeypatch):
    allowance, spent = budget.CommitBudget(open_board().board.home.queue), []
    for now in range(10**6, 10**6 + 3 * 3600, 5):
        monkeypatch.setattr(budget, "time", SimpleNamespace(time=lambda now=now: now))
        if allowance.left >= 1:
            allowance.spend()
            spent.append(now)
    assert 80 < max(sum(start <= at <= start + 3600 for at in spent) for start in spent) < 95


def test_the_private_history_is_squashed(on_hub, hub, file_of, monkeypatch):
    monkeypatch.setattr(backup, "SQUASH_AFTER", 2)
    api = on_hub()
    for seed in range(4):
        api.submit(file_of(seed), f"j{seed}")
        api.board.tick()
    assert len(hub.dataset(STATE).history) <= 3 and len(published(hub)) == 4
    assert sum(path.startswith("uploads/") for path in hub.dataset(STATE).files) == 1


def test_1000_judges_are_restored_in_a_few_requests_and_one_more_recomputes_no_other(
    on_hub, hub, small, file_of, monkeypatch
):
    (api := on_hub()).submit(file_of(1), "first")
    api.board.tick()
    base, result = api.board.dataset.snapshot, small.measurer.measure(simulate.judge(small, 1))
    entries = [Entry.of(result, "small", "uploaded", id=f"judge-{number}") for number in range(996)]
    api.board.dataset.publish(base, {"small": [*base.leaderboards["small"].entries, *entries]}, {}, "Fill")
    hub.requests.clear()
    (api := on_hub("wiped")).board.load()
    assert (
        len(api.rows()) == 1000 and len(hub.requests) < 20 and not any("/scores/" in path for _, path in hub.requests)
    )
    names, measured = [], measuring.measured
    monkeypatch.setattr(
        measuring,
        "measured",
        lambda track, scores, *rest, **facts: (
            names.append(scores.judge.name),
            measured(track, scores, *rest, **facts),
        )[1],
    )
    api.submit(file_of(2), "one more")
    api.board.tick()
    assert len(api.rows()) == 1001 and names == ["one more"]


def test_on_a_space_the_signed_in_user_owns_the_row_within_a_quota(on_hub, file_of, monkeypatch):
    monkeypatch.setenv("SYSTEM", "spaces")
    monkeypatch.setenv("SPACE_ID", "team/space")
    api = on_hub(daily_quota=2, operators=["Ben"])
    ada, ben, forged = ({"Authorization": f"Bearer hf_{name}"} for name in ("ada", "ben", "forged"))
    assert [api.post_file(file_of(1), "mine", who).status_code for who in (None, forged)] == [401, 401]
    first, second = (api.submit(file_of(1), "mine", ada, realization=way) for way in ("reward", "other"))
    api.board.tick()
    assert [row["submitter"] for row in api.rows(origin="uploaded")] == ["ada", "ada"]
    (api := on_hub("wiped", daily_quota=2, operators=["Ben"])).board.load()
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


def test_deploy_creates_then_updates_and_a_dry_run_touches_nothing(hub, small):
    command = ("deploy", "team/board", "--operator", "ada", "--benchmark", small.folder)
    assert (
        "JUDGEBOARD_STATE=team/board-state" in judgeboard(*command, "--dry-run", cwd=ROOT).stdout and not hub.requests
    )
    judgeboard(*command, cwd=ROOT)
    space = hub.repos["spaces/team/board"]
    space.commit({"evaluator/outdated.py": b""})
    assert "hf_operator" not in judgeboard(*command, cwd=ROOT).stdout
    assert (hub.dataset(REPO).private, hub.dataset(STATE).private) == (False, True)
    variables = {"DATASET": REPO, "STATE": STATE, "OPERATORS": "ada", "BENCHMARKS": "benchmarks/small"}
    assert space.settings == {f"JUDGEBOARD_{name}": value for name, value in variables.items()} | {
        "HF_TOKEN": "hf_operator"
    }
    assert {"app.py", "requirements.txt", "benchmarks/small/gold.csv", "leaderboard/views/static/board.js"} < set(
        space.files
    )
    assert not [
        path for path in space.files if "outdated" in path or "pycache" in path or path.startswith((".venv", "tests"))
    ]
    front_matter = space.files["README.md"].decode().split("---")[1]
    assert all(line in front_matter for line in ("sdk: gradio", "hf_oauth: true", f"sdk_version: {version('gradio')}"))


def test_a_board_whose_claim_answered_500_still_stands_down_and_hands_over(on_hub, hub, file_of):
    old, new, faults = on_hub("old"), on_hub("new"), [500]
    hub.after = lambda _, path: faults and "/commit/" in path and faults.pop()
    with old.board.serving():
        assert old.board.wait_until_restored()
        with new.board.serving():
            wait_for(lambda: old.board.home.standby)
            assert old.post_file(file_of(1), "late").status_code == 503 and not faults


def test_a_board_that_never_got_to_write_does_not_displace_its_successor(on_hub, hub, file_of):
    old, new = on_hub("old"), on_hub("new")
    old.board.home.queue.record("budget_full_at", time.time() + 7200)
    with ExitStack() as later:
        with old.board.serving():
            receipt = old.submit(file_of(1), "stranded")
            later.enter_context(new.board.serving())
            assert new.board.wait_until_restored()
        wait_for(lambda: new.status(receipt).get("status") == "published")
        assert not new.board.home.standby


def test_a_site_takes_the_repos_back_from_a_command_that_died(on_hub, hub, file_of, monkeypatch):
    def lenders():
        return [json.loads(files["state.json"])["lender"] for _, files in list(hub.commits) if "state.json" in files]

    monkeypatch.setattr("submissions.hub.lease.LOAN_SECONDS", 2)
    monkeypatch.setattr(backup.Backup, "give_back", lambda _: None)
    site, laptop = on_hub("site"), on_hub("laptop")
    with site.board.serving():
        assert site.board.wait_until_restored()
        receipt = laptop.submit(file_of(1), "mine")
        laptop.board.tick()
        wait_for(lambda: lenders()[-1] is None and not site.board.home.standby)
        site.wait(site.submit(file_of(2), "later"))
    assert site.board.home.queue.fact("board") in lenders()
    assert published(hub) == ["later", "mine"] and site.status(receipt)["status"] == "published"


def test_a_tick_elsewhere_leaves_runs_to_the_site(on_hub, hub, endpoint):
    server = endpoint(stated_quality)
    site = on_hub("site", allow_hosts=[server.host])
    site.submit_endpoint(server)
    site.board.tick(with_runs=False)
    commits = len(hub.commits)
    on_hub("cron", allow_hosts=[server.host]).board.tick()
    assert len(hub.commits) == commits and not server.calls


def test_a_withdrawal_on_the_old_board_outranks_the_new_boards_own_changes(on_hub, hub, file_of):
    old, new = on_hub("old"), on_hub("new")
    receipt = old.submit(file_of(1), "mine")
    old.board.tick()
    with new.board.serving():
        assert new.board.wait_until_restored() and old.act(receipt, "withdraw").is_success
        time.sleep(0.01)
        new.board.home.queue.save(new.board.home.queue.get(receipt["id"]))
        old.board._flush()
        wait_for(lambda: published(hub) == [])
