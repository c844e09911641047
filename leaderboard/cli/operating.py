"""The operator's commands."""

import signal
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import quote

import typer
from typer import Argument, Option

from evaluator.core.errors import InputError, validated
from evaluator.core.names import counted
from evaluator.core.options import with_flags
from leaderboard.cli import client, options, remote
from leaderboard.cli.terminal import print_table, warn
from leaderboard.views.columns import number
from submissions.state.errors import DamagedQueueError
from submissions.state.settings import Settings

if TYPE_CHECKING:
    from submissions.board import Board


def _settings(benchmarks: list[str] | None, **overrides: str | None) -> Settings:
    """The environment's settings, overridden by the flags that were given."""
    flags = {**overrides, "benchmarks": benchmarks}
    return Settings.load(**{name: value for name, value in flags.items() if value})


def _board(benchmarks: list[str] | None) -> "Board":
    from submissions.board import Board

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the final save runs
    return Board(_settings(benchmarks))


def serve(
    host: Annotated[
        str | None, Option(envvar="GRADIO_SERVER_NAME", help="Default: 127.0.0.1, or every address on a Space.")
    ] = None,
    port: Annotated[int, Option(envvar="GRADIO_SERVER_PORT", min=0, max=65535, help="The port to listen on.")] = 7860,
    benchmark: options.Benchmarks = None,
    sync: Annotated[
        bool | None,
        Option(
            "--sync/--no-sync",
            help="Downloads the ranked judges that do not ship, in the background. Default: only on a Space.",
        ),
    ] = None,
) -> None:
    """Serve the site, and evaluate submissions as they come."""
    from leaderboard import server

    settings = _settings(benchmark)
    default_host = "0.0.0.0" if settings.on_space else "127.0.0.1"
    server.serve(settings, host or default_host, port, sync=settings.on_space if sync is None else sync)


def tick(benchmark: options.Benchmarks = None) -> None:
    """Do one pass of the evaluator, for cron. It is safe beside a running site."""
    board = _board(benchmark)
    board.home.check_roster_key()
    board.tick()
    rows = len(board.dataset.snapshot.entries)
    print(f"{rows:,} rows are published; {board.home.queue.backlog().size} submissions wait.")
    for problem in board.roster_problems():
        warn(problem)
    if board.home.roster and not board.storage.may_keep_roster:
        warn("The roster is left to the site that serves this dataset, or to another tick that is under way.")


def sync(benchmark: options.Benchmarks = None) -> None:
    """Download the pinned public sources and import their judges."""
    from submissions.worker import sync as syncing

    board = _board(benchmark)
    board.load()
    board.home.check_accepting()
    steps = []
    for step in syncing.sync(board.home, announce=warn):
        steps.append(step)
        counter = f"[{step.number}/{step.total}] " if step.number else ""
        outcome = f"FAILED. {step.outcome}" if step.failed else step.outcome
        warn(f"{counter}{step.title}: {outcome}")
        for judge in step.left_out:
            warn(f"LEFT OUT {judge}")
    warn("Evaluating and publishing...")
    board.tick(with_runs=False)

    def unmatched(name: str) -> str:
        return "no matching row" if board.home.benchmarks[name].reported() else ""

    rows = [
        (entry.benchmark, entry.judge.label, number(ours, ".4f"), number(theirs, ".4f") or unmatched(entry.benchmark))
        for entry, ours, theirs in syncing.compare_with_papers(board.home, board.dataset.snapshot)
    ]
    if rows:
        print_table(["Benchmark", "Judge", "Our tau or accuracy", "The paper's"], rows)
    failed = sum(step.failed for step in steps)
    summary = f"{len(rows)} judges are imported."
    if failed:
        summary += f" {failed} sources failed; sync again to retry them."
    if left_out := sum(len(step.left_out) for step in steps):
        summary += f" {left_out} more could not be read; each is marked LEFT OUT above."
    print(summary)
    if failed and not rows:
        raise typer.Exit(1)


def verify(
    benchmark: options.Benchmarks = None,
    repair: Annotated[bool, Option("--repair", help="First mends what can be mended, and lists what cannot.")] = False,
) -> None:
    """Recompute every published result from the published scores, and report any difference or damage."""
    from submissions.worker.repair.verify import pending_upgrade
    from submissions.worker.repair.verify import verify as check

    board = _board_to_verify(benchmark, repair=repair)
    lost = _repair(board) if repair else 0
    checked = differing = 0
    for subject, differences in check(board):
        checked += 1
        if differences:
            differing += 1
        for difference in differences:
            print(f"{'Not mended: ' if repair else ''}{subject}: {difference}")
    if not checked:
        raise InputError("Nothing is published yet. Check JUDGEBOARD_HOME and JUDGEBOARD_DATASET.")
    if upgrade := pending_upgrade(board.dataset.snapshot):
        print(upgrade)
    print(f"{counted(checked, 'check')}, {differing} with differences.")
    if differing and not repair:
        print("`judgeboard verify --repair` mends what can be mended.")
    if differing or lost:
        raise typer.Exit(1)


def _board_to_verify(benchmarks: list[str] | None, *, repair: bool) -> "Board":
    from submissions.state.salvage import salvage_queue

    try:
        return _board(benchmarks)
    except DamagedQueueError as error:
        if not repair:
            print(error)
            raise typer.Exit(1) from None
        print(f"Mended: {error.path.name}: {salvage_queue(error.path)}")
        return _board(benchmarks)


def _repair(board: "Board") -> int:
    """Gives the number of things that it had to give up."""
    from submissions.worker.repair.damage import repair

    lost = 0
    for mended, subject, outcome in repair(board):
        print(f"{'Mended' if mended else 'Not mended'}: {subject}: {outcome}", flush=True)
        lost += not mended
    return lost


def moderate(
    action: Annotated[Literal["list", "release", "reject", "remove"], Argument(help="What to do.")],
    submission_id: Annotated[str, Argument(metavar="[ID]", help="A submission's, or for remove also a judge's.")] = "",
    reason: Annotated[str, Option(help="Shown to the submitter, in the queue.")] = "",
    server: Annotated[
        str | None, Option(metavar="URL", help="A board elsewhere, on which your Hub user is an operator.")
    ] = None,
    send_hub_token: remote.SendHubToken = False,
    benchmark: options.Benchmarks = None,
) -> None:
    """List the held submissions; release or reject one; or remove any entry."""
    if action != "list" and not submission_id:
        raise InputError(f"Give the id of the submission to {action}; `judgeboard moderate list` shows the held ones.")
    if server and action == "list":
        raise InputError(f"The held submissions of {server} are on its Queue tab.")
    if server:
        path = f"submissions/{quote(submission_id, safe='')}/{action}"
        remote.print_status(client.call(server, "POST", path, None, send_hub_token, json={"reason": reason}), server)
        return
    from submissions import service
    from submissions.intake.access import Actor
    from submissions.intake.fields import ActionFields
    from submissions.state.removal import Removal

    board = _board(benchmark)
    board.load()
    if action == "list":
        if held := board.home.queue.with_status("held"):
            print_table(["Id", "Name", "Evidence"], [(each.id, each.details.name, each.reason or "") for each in held])
        else:
            print("Nothing is held.")
        return
    fields = validated(ActionFields, {"reason": reason})
    changed = service.act(board, Actor(on_command_line=True), submission_id, action, fields)
    board.tick(with_runs=False)
    if isinstance(changed, Removal):
        print(f"{changed.name}: withdrawn. {changed.reason}")
    elif submission := board.home.queue.get(changed.id):
        print(f"{submission.details.name}: {submission.status}. {with_flags(submission.reason or '')}".strip())
