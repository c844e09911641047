"""Installed outside the checkout. Dependencies are borrowed from this environment, so no index is needed."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.processes import ROOT

PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


def working_tree(folder):
    """A copy, so that changes not yet committed are built too, and the build leaves nothing behind."""
    leftovers = shutil.ignore_patterns(".venv", ".git", ".*_cache", "build", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, folder / "source", ignore=leftovers)


def wheel(folder):
    subprocess.run([sys.executable, *PIP, "wheel", *OFFLINE, "--wheel-dir", folder, working_tree(folder)], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """Unlike the wheel, it lacks whatever .gitignore hides."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    source = working_tree(folder)
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for step in (("init",), ("add", "."), ("commit", "--message", "The working tree")):
        subprocess.run([*git, *step], cwd=source, check=True, capture_output=True)
    return f"git+{source.as_uri()}"


@pytest.mark.heavy
@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_serve_and_evaluate_work_once_installed(source, tmp_path, open_site):
    venv.create(target := tmp_path / "venv")
    packages = next(target.glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run(
        [target / "bin/python", *PIP, "install", *OFFLINE, "--ignore-installed", source(tmp_path)],
        cwd=target,
        check=True,
    )
    assert {path.name for path in packages.glob("[a-z]*/") if path.is_dir() and "-" not in path.name} == {
        "evaluator",
        "submissions",
        "leaderboard",
    }

    command = (target / "bin/judgeboard", "serve")
    site = open_site(command=command, benchmark=None, seeded=False, cwd=target, PYTHONPATH="")
    assert all(site.http.get(path).is_success for path in ("/", "/ui/board", "/ui/about", "/manual/docs/choose.md"))
    assert len(site.rows("arena-hard")) == 51
    (tmp_path / "example.csv").write_bytes(site.http.get("/v1/benchmarks/arena-hard/example.csv").content)
    report = subprocess.check_output(
        [target / "bin/judgeboard", "evaluate", tmp_path / "example.csv", "--json"], cwd=target
    )
    assert json.loads(report)["judges"][0]["coverage"] == 1
    assert (packages / "evaluator/judges/replies/prompts/numeric-1.txt").exists()
