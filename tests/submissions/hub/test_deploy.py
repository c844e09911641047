"""Creating and updating a Space."""

import re
import shutil
import subprocess
from importlib.metadata import version

import pytest

from evaluator.benchmarks.folder import read_manifest
from submissions.hub.deploy import BENCHMARK_FILES, PACKAGES, REQUIRED, project_files
from submissions.state.home import Home
from submissions.state.settings import Settings
from submissions.worker.importing import ImportFailure
from tests.submissions.helpers import REPO, STATE
from tests.support.hub import Repo
from tests.support.processes import ROOT, judgeboard, wait_for
from tests.support.space import Gate

SPACE = "spaces/team/board"


@pytest.fixture
def deploy(hub, tmp_path, monkeypatch):
    """Deploys a checkout of empty files, and gives all that is printed."""
    monkeypatch.setattr("submissions.hub.space.POLL_SECONDS", 0)
    (source := tmp_path / "source").mkdir()
    for name in REQUIRED:
        (source / name).touch()

    def run(*flags, **options):
        done = judgeboard("deploy", "team/board", "--source", source, *flags, **options)
        return done.stdout + done.stderr

    return run


@pytest.fixture
def shared_folder(small, tmp_path):
    """`small`, as if created with --share-texts."""
    folder = shutil.copytree(small.folder, tmp_path / "shared")
    manifest = read_manifest(folder).model_copy(update={"share_texts": True})
    (folder / "benchmark.json").write_text(manifest.model_dump_json())
    return folder


def writes(hub):
    return [path for method, path in hub.requests if method != "GET"]


def test_deploy_creates_then_updates_and_a_dry_run_touches_nothing(hub, shared_folder):
    command = ("deploy", "team/board", "--operator", "ada", "--benchmark", shared_folder, "--wait", 0)
    assert "JUDGEBOARD_STATE=team/board-state" in judgeboard(*command, "--dry-run", cwd=ROOT).stdout
    assert not hub.requests
    judgeboard(*command, cwd=ROOT, status=1)  # it is still building
    space = hub.repos["spaces/team/board"]
    space.commit({"evaluator/outdated.py": b""})
    assert "hf_operator" not in judgeboard(*command, cwd=ROOT, status=1).stdout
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


@pytest.mark.parametrize(
    ("key", "repo", "flags", "words"),
    [
        (SPACE, Repo(False), ["--private"], "the Space team/board exists and is public"),
        (SPACE, Repo(True, about={"visibility": "protected"}), ["--private"], "is protected"),
        (f"datasets/{REPO}", Repo(False), ["--private"], "the dataset team/board exists and is public"),
        (f"datasets/{STATE}", Repo(False), [], "would expose the queue"),
        (SPACE, Repo(True), [], "the dataset team/board would be created public"),
        (f"datasets/{REPO}", Repo(True), [], "the Space team/board would be created public"),
        (SPACE, Repo(False), ["--state", REPO], "another repo"),
    ],
)
def test_nothing_is_sent_where_the_wrong_people_could_see_it(
    deploy, hub, small, shared_folder, key, repo, flags, words
):
    hub.repos[key] = repo
    assert words in deploy("--benchmark", small.folder if "--private" in flags else shared_folder, *flags, status=2)
    assert not writes(hub)


def test_a_space_that_is_made_public_meanwhile_gets_neither_texts_nor_the_token(deploy, hub, small):
    def someone_is_first(method, path):
        if path == "/api/repos/create":
            hub.repos.setdefault(SPACE, Repo(False))

    hub.before = someone_is_first
    assert "is public" in deploy("--private", "--benchmark", small.folder, status=2)
    assert set(writes(hub)) == {"/api/repos/create"}


@pytest.mark.parametrize(
    ("token", "words"),
    [
        ("hf_oauth_operator", "30 days"),
        ("hf_ada", "only read"),
        ("hf_revoked", "not accept"),
        ("", "needs a Hub token"),
    ],
)
def test_a_token_that_could_not_keep_publishing_is_refused(deploy, hub, token, words):
    output = deploy(status=2, HF_TOKEN=token)
    assert words in output
    assert "fine-grained token at https://huggingface.co/settings/tokens" in output
    assert not writes(hub)


@pytest.mark.parametrize(
    ("runtime", "wait", "words"),
    [
        ({"stage": "BUILDING"}, 0, "goes on by itself"),
        ({"stage": "RUNNING", "sha": "earlier"}, 0, "earlier code"),
        ({"stage": "BUILD_ERROR", "errorMessage": "No matching distribution"}, 1200, "No matching distribution"),
    ],
)
def test_a_slow_or_failed_build_is_not_called_deployed(deploy, hub, runtime, wait, words):
    hub.repos[SPACE] = Repo(False, runtime=runtime)
    output = deploy("--wait", wait, status=1)
    assert words in output
    assert "judgeboard deploy team/board --check" in output
    assert "Deployed" not in output


def test_a_hub_that_does_not_tell_ends_the_wait_early(deploy, hub):
    hub.before = lambda method, path: 500 if path.endswith("/runtime") else None
    assert "not known to work" in deploy(status=1)
    assert sum(path.endswith("/runtime") for _, path in hub.requests) == 6


@pytest.mark.parametrize("private", [False, True])
def test_deploy_ends_by_checking_the_running_board(deploy, on_hub, hub, cleanup, private):
    api = on_hub()
    gate = cleanup.enter_context(Gate(api, private=private))
    hub.dataset(REPO).private = private
    space = hub.repos[SPACE] = Repo(private, about={"host": gate.url}, runtime={"stage": "RUNNING"})
    assert "yet to commit to team/board-state" in deploy("--wait", 0, status=1)
    stages = iter(["NO_APP_FILE", "BUILDING", "APP_STARTING"])

    def build(method, path):
        if path.endswith("/runtime"):
            space.runtime = {"stage": next(stages, "RUNNING")}

    with api.board.serving():
        wait_for(lambda: api.board.health().last_pass)
        api.board.importer.running = True
        assert "Import: still going on" in deploy("--check", "--wait", 0)
        api.board.importer.faults = (ImportFailure("arena-hard", "JuStRank's scores: 'odd': blank"),)
        api.board.importer.running = False
        hub.before = build
        output = deploy("--check")
        for words in ("APP_STARTING", "Health: ok", f"committed to {STATE},", f"committed to {REPO},", "'odd': blank"):
            assert words in output
        gate.replies = [(200, b'{"status": "degraded", "problems": ["Give HF_TOKEN write access."]}', {})] * 6
        assert "degraded. Give HF_TOKEN write access" in deploy("--check", status=1)
    assert gate.saw_a_hub_token == private


def test_code_and_benchmarks_go_up_in_one_commit_or_not_at_all(deploy, hub, shared_folder, tmp_path):
    (package := tmp_path / "source/evaluator").mkdir()
    for number in range(300):  # more than `upload_folder` puts in a commit
        (package / f"module_{number}.py").write_text("new")
    space = hub.repos[SPACE] = Repo(False)
    space.commit({"evaluator/module_0.py": b"old", "evaluator/gone.py": b"", "benchmarks/small/gone.csv": b""})
    before = space.files
    hub.before = lambda method, path: 500 if "/commit/" in path else None
    assert "Upload in one commit" in deploy("--benchmark", shared_folder, status=2)
    assert space.files == before
    hub.before = lambda method, path: None
    deploy("--benchmark", shared_folder, "--wait", 0, status=1)
    assert [key for key, _ in hub.commits] == [SPACE]
    assert space.files["evaluator/module_0.py"] == space.files["evaluator/module_299.py"] == b"new"
    assert "benchmarks/small/gold.csv" in space.files
    assert not [path for path in space.files if "gone" in path]


def test_a_sleeping_space_is_woken_and_not_called_broken(deploy, hub, cleanup):
    gate = cleanup.enter_context(Gate(api=None))
    gate.replies = [(503, b"<h1>Starting</h1>", {})]
    hub.repos[SPACE] = Repo(False, about={"host": gate.url}, runtime={"stage": "SLEEPING"})
    output = deploy("--check", "--wait", 0, status=1)
    assert "asleep" in output
    assert "does not work" not in output
    assert len(gate.requests) == 1
    assert not writes(hub)


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_benchmark_that_is_not_shared_goes_only_to_a_private_space(deploy, hub, small, flags):
    assert "without --share-texts" in deploy("--benchmark", small.folder, *flags, status=2)
    assert "Add --private" in deploy(*flags, status=2, JUDGEBOARD_BENCHMARKS=f"summeval,{small.folder}")
    assert not hub.requests
    deploy("--benchmark", small.folder, "--private", "--wait", 0, status=1)
    assert hub.repos[SPACE].private
    assert "benchmarks/small/texts.parquet" in hub.repos[SPACE].files


def test_a_built_in_benchmark_is_only_named(deploy, hub):
    deploy("--benchmark", "summeval", "--wait", 0, status=1)
    assert hub.repos[SPACE].settings["JUDGEBOARD_BENCHMARKS"] == "summeval"
    assert set(hub.repos[SPACE].files) == {".gitattributes", *REQUIRED}


@pytest.mark.parametrize("is_a_clone", [True, False])
def test_what_a_user_left_lying_stays_behind_and_leaves_the_space(deploy, hub, shared_folder, tmp_path, is_a_clone):
    own = {f"benchmarks/small/{file.name}" for file in shared_folder.iterdir()}
    strays = ["docs/examples/.env", "docs/notes.md", "evaluator/.env", "leaderboard/views/static/labels.csv"]
    if is_a_clone:
        subprocess.run("git init -q && git add .", shell=True, cwd=tmp_path / "source", check=True)
        strays.append("evaluator/my_judge.py")
    in_benchmark = ["labels.csv", "old/gold.csv"]
    for file in [*(tmp_path / "source" / name for name in strays), *(shared_folder / name for name in in_benchmark)]:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("confidential")
    earlier = dict.fromkeys([*strays, *(f"benchmarks/small/{name}" for name in in_benchmark)], b"confidential")
    space = hub.repos[SPACE] = Repo(False)
    space.commit(earlier | {".gitattributes": b"", "benchmarks/dropped/texts.parquet": b"confidential"})
    output = deploy("--benchmark", shared_folder, "--wait", 0, status=1)
    assert ("git does not benchmark (evaluator/my_judge.py)" in output) == is_a_clone
    assert set(space.files) == {".gitattributes", *REQUIRED, *own}
    space.commit(earlier)
    deploy("--wait", 0, status=1)  # the Space goes on serving its benchmark
    assert set(space.files) == {".gitattributes", *REQUIRED, *own}


def test_an_incomplete_checkout_is_refused(deploy, hub, tmp_path):
    (tmp_path / "source/app.py").unlink()
    assert "has no app.py" in deploy(status=2)
    assert not hub.requests


def test_every_file_of_the_packages_and_the_manual_is_uploaded():
    files, untracked = project_files(ROOT)
    ours = [*(file for name in PACKAGES for file in (ROOT / name).rglob("*.*")), *ROOT.glob("docs/*.*")]
    wanted = {file.relative_to(ROOT).as_posix() for file in ours if file.suffix != ".pyc"}
    assert {*files, *untracked} == wanted | set(REQUIRED)


def test_every_file_of_a_stored_benchmark_is_uploaded_but_those_of_select():
    folders = [manifest.parent for manifest in (ROOT / "tests/fixtures").rglob("benchmark.json")]
    stored = {file.name for folder in folders for file in folder.iterdir()}
    assert stored - set(BENCHMARK_FILES) == {"split.parquet", "reviewer_notes.parquet", "held_out_judges.txt"}


ROSTER = """\
base_url: https://private-router.example/v1  # its old key was sk-old
api_key_env: ROUTER_KEY
exclude: ["*-audio*"]
benchmarks: [small, llmbar]
monthly_budget: 100
prices: {"local/*": [0.1, 0.4]}
"""


def test_the_roster_and_its_key_go_up_as_secrets_and_stay_until_they_are_removed(deploy, hub, shared_folder, tmp_path):
    (file := tmp_path / "source" / "roster.yaml").write_text(ROSTER)
    with_roster = {"JUDGEBOARD_ROSTER": str(file), "JUDGEBOARD_BENCHMARKS": str(shared_folder)}
    assert "ROUTER_KEY, which is not set" in deploy(status=2, **with_roster)
    assert "line 4: the board has no benchmark 'small'" in deploy(status=2, JUDGEBOARD_ROSTER=str(file))
    output = deploy("--dry-run", ROUTER_KEY="sk-new", **with_roster)
    assert not hub.requests

    output += deploy("--wait", 0, status=1, ROUTER_KEY="sk-new", **with_roster)
    space = hub.repos[SPACE]
    assert space.secrets == {"HF_TOKEN", "ROUTER_KEY", "JUDGEBOARD_ROSTER_TEXT"}
    assert space.settings["ROUTER_KEY"] == "sk-new"
    assert "sk-" not in (sent := space.settings["JUDGEBOARD_ROSTER_TEXT"])
    here = Settings(home=tmp_path / "home", benchmarks=[str(shared_folder)])
    assert (
        Home(here.model_copy(update={"roster": file})).roster
        == Home(Settings(home=here.home, benchmarks=here.benchmarks, roster_text=sent)).roster
    )
    variables = {name: value for name, value in space.settings.items() if name not in space.secrets}
    assert not re.search("sk-new|private-router", f"{output} {variables} {space.files}")
    assert "up to $100.00 a month" in output

    assert "Keep the Space's roster" in deploy("--wait", 0, status=1)
    assert "roster may name benchmarks/small" in deploy("--benchmark", "llmbar", status=2)
    assert space.settings["JUDGEBOARD_ROSTER_TEXT"] == sent
    deploy("--no-roster", "--wait", 0, status=1, **with_roster)
    assert "JUDGEBOARD_ROSTER_TEXT" not in space.settings


def test_a_new_key_is_never_on_the_space_beside_the_old_server(deploy, hub, tmp_path):
    seen = set()
    for host, key in (("first.example", "sk-first"), ("second.example", "sk-second")):
        (file := tmp_path / "roster.yaml").write_text(f"base_url: https://{host}\napi_key_env: KEY\nmonthly_budget: 1")
        deploy("--wait", 0, status=1, JUDGEBOARD_ROSTER=str(file), KEY=key)
        settings = hub.repos[SPACE].settings
        hub.before = lambda *_, now=settings: seen.add((now["KEY"], "first" in now.get("JUDGEBOARD_ROSTER_TEXT", "")))
    assert seen == {("sk-first", True), ("sk-first", False), ("sk-second", False)}
