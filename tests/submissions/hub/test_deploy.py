"""Creating and updating a Space."""

from importlib.metadata import version

from tests.submissions.helpers import REPO, STATE
from tests.support.processes import ROOT, judgeboard


def test_deploy_creates_then_updates_and_a_dry_run_touches_nothing(hub, small):
    command = ("deploy", "team/board", "--operator", "ada", "--benchmark", small.folder)
    assert "JUDGEBOARD_STATE=team/board-state" in judgeboard(*command, "--dry-run", cwd=ROOT).stdout
    assert not hub.requests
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
