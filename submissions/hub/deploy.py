"""Creates or updates a Space and its two repos. What a user left beside the code or a benchmark stays behind."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError

from evaluator.benchmarks.benchmark import CALL_COUNTS, SHIPPED
from evaluator.benchmarks.folder import BUILTIN, MANIFEST, locate, read_manifest
from evaluator.core.errors import InputError
from evaluator.judges.progress import dollars
from evaluator.pairs.data import PAIRS_FILE
from evaluator.ranking.asking import TEMPLATE_FIELDS
from evaluator.ranking.data import HUMAN_SCORES
from submissions.hub.manual import manual_files
from submissions.state.home import open_benchmarks, open_roster, roster_text
from submissions.state.roster_file import on_one_line
from submissions.state.settings import Settings

LOGIN_TOKEN = "hf_oauth_"
ROSTER_SECRET = "JUDGEBOARD_ROSTER_TEXT"  # a Space's files and variables are public, and the roster holds a URL
MAKE_A_TOKEN = (
    "Make a fine-grained token at https://huggingface.co/settings/tokens, with write access to the repos of the user "
    "or organisation that owns the Space, and set HF_TOKEN to it."
)
REQUIRED = ("app.py", "requirements.txt", "README.md", "LICENSE")
PACKAGES = ("evaluator", "submissions", "leaderboard")
BENCHMARK_FILES = (
    *(MANIFEST, SHIPPED, CALL_COUNTS, PAIRS_FILE, TEMPLATE_FIELDS, HUMAN_SCORES),
    *("instructions.csv", "gold.csv", "wins.csv", "reported.csv", "features.parquet", "texts.parquet"),
)
PATTERNS = (
    *(f"{package}/**/*.py" for package in PACKAGES),
    *(f"evaluator/benchmarks/builtin/*/{name}" for name in (*BENCHMARK_FILES, "checksums.json")),
    "evaluator/benchmarks/builtin/models.csv",
    "evaluator/judges/replies/prompts/*.txt",
    "evaluator/py.typed",
    "submissions/dataset/card.md",
    *(f"leaderboard/views/templates/*.{suffix}" for suffix in ("html", "txt", "svg", "xml")),
    *(f"leaderboard/views/static/*.{suffix}" for suffix in ("js", "css", "svg")),
)


@dataclass(frozen=True)
class DeployStep:
    description: str
    run: Callable[[], object]


@dataclass(frozen=True)
class _Repo:
    id: str
    kind: str  # the Hub's repo type

    def __str__(self) -> str:
        return f"the {'Space' if self.kind == 'space' else self.kind} {self.id}"

    def visibility(self, api: HfApi) -> str | None:
        """None if it does not exist. A protected Space hides its files, but anyone can use its site."""
        try:
            info = api.repo_info(self.id, repo_type=self.kind)
        except RepositoryNotFoundError:
            return None
        if getattr(info, "visibility", None) == "protected":
            return "protected"
        return "private" if info.private else "public"


def plan(
    space: str, settings: Settings, source: Path, operators: Sequence[str], *, private: bool, no_roster: bool
) -> list[DeployStep]:
    """The steps in order. Making the plan touches no network."""
    files, untracked = project_files(source)
    api = HfApi()
    dataset = settings.dataset or ""
    state = settings.state_repo
    if state.lower() == dataset.lower():
        raise InputError("--state must be another repo than the dataset. Leave it out for the default.")
    served, folders = [], {}
    for folder in map(locate, settings.benchmarks):
        manifest = read_manifest(folder)
        if folder.parent == BUILTIN:  # it goes up with the code
            served.append(manifest.name)
            continue
        if not (private or manifest.share_texts):
            raise InputError(
                f"The benchmark {manifest.name} in {folder} was created without --share-texts, and anyone can read a "
                "public Space's files. Add --private, or leave it out of --benchmark and JUDGEBOARD_BENCHMARKS. To "
                f"publish its texts and labels, create it with --share-texts, or set share_texts in its {MANIFEST}.",
                "Nothing was uploaded.",
            )
        served.append(path := f"benchmarks/{manifest.name}")
        folders[path] = folder
        files |= {f"{path}/{name}": file for name, file in benchmark_files(folder).items()}
    variables = {
        "JUDGEBOARD_DATASET": dataset,
        "JUDGEBOARD_STATE": state,
        "JUDGEBOARD_BENCHMARKS": ",".join(served),
        "JUDGEBOARD_OPERATORS": ",".join(operators or settings.operators),
    }

    shown = (_Repo(space, "space"), _Repo(dataset, "dataset"))
    hidden = _Repo(state, "dataset")
    check_visibility = partial(_check_visibility, api, shown, hidden, private=private)

    def check_created() -> None:
        """A repo that the token could not see, or that was made meanwhile, keeps its own visibility."""
        for repo in (*shown, hidden):
            api.auth_check(repo.id, repo_type=repo.kind, write=True)
        check_visibility()

    def name_first_operator() -> None:
        if "JUDGEBOARD_OPERATORS" not in api.get_space_variables(space):
            api.add_space_variable(space, "JUDGEBOARD_OPERATORS", api.whoami()["name"])

    visibility = "private" if private else "public"
    steps = [
        DeployStep("Check that your token can write, and will not expire", partial(_check_token, api)),
        DeployStep("Check the visibility of the repos that exist", check_visibility),
        DeployStep(
            f"Create the {visibility} dataset {dataset}, unless it exists",
            lambda: api.create_repo(dataset, repo_type="dataset", private=private, exist_ok=True),
        ),
        DeployStep(
            f"Create the private dataset {state}, unless it exists",
            lambda: api.create_repo(state, repo_type="dataset", private=True, exist_ok=True),
        ),
        DeployStep(
            f"Create the {visibility} Gradio Space {space}, unless it exists",
            lambda: api.create_repo(space, repo_type="space", space_sdk="gradio", private=private, exist_ok=True),
        ),
        DeployStep("Check the write access and visibility of all three", check_created),
        DeployStep(
            "Set the Space's secret HF_TOKEN to your token",
            lambda: api.add_space_secret(space, "HF_TOKEN", get_token() or ""),
        ),
    ]
    steps += _roster_steps(api, space, settings, served, no_roster=no_roster)
    for name, value in variables.items():
        if value:
            steps.append(DeployStep(f"Set {name}={value}", partial(api.add_space_variable, space, name, value)))
    if not variables["JUDGEBOARD_OPERATORS"]:
        steps.append(DeployStep("Make you the operator, unless the Space has one", name_first_operator))
    left_out = f", without what git does not benchmark ({', '.join(untracked)})" if untracked else ""
    parts = [f"the code and the manual in {source}{left_out}"]
    parts += [f"{folder} as {path}, with its texts, extra columns and labels" for path, folder in folders.items()]
    upload = partial(_upload, api, space, files, keep_benchmarks=not served)
    steps.append(DeployStep(f"Upload in one commit: {'; '.join(parts)}", upload))
    return steps


def _roster_steps(
    api: HfApi, space: str, settings: Settings, served: Sequence[str], *, no_roster: bool
) -> list[DeployStep]:
    def remove() -> None:
        if ROSTER_SECRET in api.get_space_secrets(space):
            api.delete_space_secret(space, ROSTER_SECRET)

    def check_kept() -> None:
        """A secret cannot be read, and a board does not start if its roster names a benchmark that has gone."""
        before = api.get_space_variables(space).get("JUDGEBOARD_BENCHMARKS") if served else None
        leaving = [path for path in before.value.split(",") if "/" in path and path not in served] if before else []
        if leaving and ROSTER_SECRET in api.get_space_secrets(space):
            raise InputError(
                f"The Space's roster may name {leaving[0]}, which this would remove. Set JUDGEBOARD_ROSTER to deploy "
                "the roster too, or add --no-roster.",
                "Nothing was uploaded.",
            )

    # The old roster goes first. Each change restarts the Space, which would send a new key to the old server.
    removal = DeployStep("Remove the Space's earlier roster, if it has one", remove)
    roster = None if no_roster else open_roster(settings, open_benchmarks(settings))
    if roster is None:
        kept = DeployStep("Keep the Space's roster, if it has one (--no-roster removes it)", check_kept)
        return [removal if no_roster else kept]
    if roster.key_problem:
        raise InputError(roster.key_problem, "Nothing was uploaded.")
    text = on_one_line(roster_text(settings) or "")
    secrets = [(roster.api_key_env, roster.key, "the roster's key")] if roster.api_key_env else []
    secrets.append((ROSTER_SECRET, text, f"the roster, which spends up to {dollars(roster.monthly_budget)} a month"))
    return [
        removal,
        *(
            DeployStep(f"Set the Space's secret {name} to {what}", partial(api.add_space_secret, space, name, value))
            for name, value, what in secrets
        ),
    ]


def _upload(api: HfApi, space: str, files: Mapping[str, Path], *, keep_benchmarks: bool) -> None:
    """One commit, so that an interruption leaves the Space as it was. `upload_folder` would make several."""

    def is_left_over(path: str) -> bool:
        folder, _, rest = path.partition("/")
        if folder == "benchmarks":  # a deploy that names none leaves the Space serving those that it has
            return not (keep_benchmarks and rest.partition("/")[2] in BENCHMARK_FILES)
        return folder in (*PACKAGES, "docs")

    present = api.list_repo_files(space, repo_type="space")
    operations: list[CommitOperation] = [CommitOperationAdd(path, file) for path, file in files.items()]
    operations += [CommitOperationDelete(path) for path in present if path not in files and is_left_over(path)]
    api.create_commit(space, operations, repo_type="space", commit_message="Deploy Judgeboard")


def _check_token(api: HfApi) -> None:
    token = get_token()
    if not token:
        raise InputError(f"Deploying needs a Hub token. {MAKE_A_TOKEN}")
    if token.startswith(LOGIN_TOKEN):
        raise InputError(
            "Your token comes from `hf auth login`, and expires within 30 days. As the Space's secret, it would then "
            f"stop the board from publishing. {MAKE_A_TOKEN}"
        )
    try:
        auth = api.whoami().get("auth", {})
    except HfHubHTTPError as error:
        if error.response.status_code == 401:
            raise InputError(f"The Hub does not accept your token. {MAKE_A_TOKEN}") from None
        raise
    if auth.get("accessToken", {}).get("role") == "read":
        raise InputError(f"Your token can only read. {MAKE_A_TOKEN}")


def _check_visibility(api: HfApi, shown: Sequence[_Repo], hidden: _Repo, *, private: bool) -> None:
    """The Hub leaves an existing repo's visibility as it is, whatever is asked for."""
    found = {repo: repo.visibility(api) for repo in (*shown, hidden)}
    problems = []
    if found[hidden] == "public":
        problems.append(
            f"{hidden.id} is public, and would expose the queue. Make it private, or choose another --state."
        )
    already_private = [repo for repo in shown if found[repo] == "private"]
    for repo in shown:
        if private and found[repo] not in (None, "private"):
            problems.append(
                f"You gave --private, but {repo} exists and is {found[repo]}. "
                "Make it private in its settings, or choose another name."
            )
        if not private and found[repo] is None and already_private:
            problems.append(
                f"Although {already_private[0]} is private, {repo} would be created public. "
                "Add --private, or create it yourself first."
            )
    if problems:
        raise InputError(*problems, "Nothing was uploaded.")


def run_step(step: DeployStep) -> None:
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


def project_files(source: Path) -> tuple[dict[str, Path], list[str]]:
    """The code and the manual, by path; and the files of those kinds that stay behind, since git does not know them."""
    if missing := [name for name in REQUIRED if not (source / name).is_file()]:
        raise InputError(
            f"{source} has no {missing[0]}. Run this in a checkout of Judgeboard, or give one with --source."
        )
    found = (file for pattern in (*REQUIRED, *PATTERNS, *manual_files(source)) for file in source.glob(pattern))
    files = {file.relative_to(source).as_posix(): file for file in found}
    untracked = sorted(files.keys() - _tracked(source)) if (source / ".git").exists() else []
    return {path: file for path, file in files.items() if path not in untracked}, untracked


def benchmark_files(folder: Path) -> dict[str, Path]:
    return {name: folder / name for name in BENCHMARK_FILES if (folder / name).is_file()}


def _tracked(source: Path) -> set[str]:
    try:
        listed = subprocess.run(["git", "ls-files", "-z"], cwd=source, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise InputError(f"git cannot list the files of {source}. Check that `git status` works there.") from None
    return set(listed.stdout.split("\0"))
