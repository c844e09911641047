"""Creates or updates a Space and its two repos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError

from evaluator.benchmarks.folder import locate, read_manifest
from evaluator.core.errors import InputError
from submissions.state.settings import Settings

PACKAGES = ("evaluator", "submissions", "leaderboard")
SPACE_FILES = ("app.py", "requirements.txt", "README.md", "LICENSE")


@dataclass(frozen=True)
class DeployStep:
    description: str
    run: Callable[[], object]


def plan(space: str, settings: Settings, source: Path, operators: Sequence[str], *, private: bool) -> list[DeployStep]:
    """The steps in order. Making the plan touches no network."""
    if missing := [name for name in (*SPACE_FILES, *PACKAGES) if not (source / name).exists()]:
        raise InputError(
            f"{source} has no {missing[0]}. Run this in a checkout of Judgeboard, or give one with --source."
        )
    api = HfApi()
    dataset = settings.dataset or ""
    state = settings.state_repo
    folders = {f"benchmarks/{read_manifest(folder).name}": folder for folder in map(locate, settings.benchmarks)}
    variables = {
        "JUDGEBOARD_DATASET": dataset,
        "JUDGEBOARD_STATE": state,
        "JUDGEBOARD_BENCHMARKS": ",".join(folders),
        "JUDGEBOARD_OPERATORS": ",".join(operators or settings.operators),
    }

    def create_state() -> None:
        api.create_repo(state, repo_type="dataset", private=True, exist_ok=True)
        if not api.dataset_info(state).private:
            raise InputError(
                f"{state} is public, and would expose the queue. Make it private, or choose another --state."
            )

    def upload_code() -> None:
        code = [f"{package}/*" for package in PACKAGES]
        api.upload_folder(
            repo_id=space,
            repo_type="space",
            folder_path=source,
            allow_patterns=[*SPACE_FILES, "docs/*", *code],
            ignore_patterns=["*__pycache__*"],
            delete_patterns=code,
            commit_message="Deploy Judgeboard",
        )

    def upload_benchmark(path: str, folder: Path) -> None:
        api.upload_folder(repo_id=space, repo_type="space", folder_path=folder, path_in_repo=path, delete_patterns="*")

    def name_first_operator() -> None:
        if "JUDGEBOARD_OPERATORS" not in api.get_space_variables(space):
            api.add_space_variable(space, "JUDGEBOARD_OPERATORS", api.whoami()["name"])

    visibility = "private" if private else "public"
    steps = [
        DeployStep(
            f"Create the {visibility} dataset {dataset}, unless it exists",
            lambda: api.create_repo(dataset, repo_type="dataset", private=private, exist_ok=True),
        ),
        DeployStep(f"Create the private dataset {state}, unless it exists", create_state),
        DeployStep(
            f"Create the {visibility} Gradio Space {space}, unless it exists",
            lambda: api.create_repo(space, repo_type="space", space_sdk="gradio", private=private, exist_ok=True),
        ),
        DeployStep(
            "Set the Space's secret HF_TOKEN to your token",
            lambda: api.add_space_secret(space, "HF_TOKEN", get_token() or ""),
        ),
    ]
    for name, value in variables.items():
        if value:
            steps.append(DeployStep(f"Set {name}={value}", partial(api.add_space_variable, space, name, value)))
    if not variables["JUDGEBOARD_OPERATORS"]:
        steps.append(DeployStep("Make you the operator, unless the Space has one", name_first_operator))
    for path, folder in folders.items():
        steps.append(DeployStep(f"Upload {folder} as {path}, texts included", partial(upload_benchmark, path, folder)))
    steps.append(DeployStep(f"Upload the code from {source}", upload_code))
    return steps


def run_step(step: DeployStep) -> None:
    if not get_token():
        raise InputError("Deploying needs a Hub token with write access. Set HF_TOKEN, or run `hf auth login`.")
    try:
        step.run()
    except InputError:
        raise
    except Exception as error:
        cause = f"HTTP {error.response.status_code}" if isinstance(error, HfHubHTTPError) else type(error).__name__
        raise InputError(
            f"This step failed ({cause}): {step.description}. Check the token's write access and that your plan "
            "allows Gradio Spaces, then deploy again; finished steps do no harm twice."
        ) from error
