"""`submit` and `manage`: talking to a running board."""

import json
import secrets
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

from typer import Argument, Option

from evaluator.core.errors import InputError, validated
from evaluator.core.options import flag, with_flags
from evaluator.core.scores import Usage
from evaluator.inputs.sending import package
from evaluator.judges.progress import CURES_BY_LABEL, dollars, estimated_part
from evaluator.options import ReadingOptions
from leaderboard.cli import options
from leaderboard.cli.client import bare_address, call, without_password
from leaderboard.cli.parsing import Flags, Given
from leaderboard.cli.terminal import warn
from submissions.intake.fields import ActionFields
from submissions.state.submission import NOT_SAFE_YET, REACHED_HUB, DetailChanges

Reading = Annotated[Given, Flags(ReadingOptions, opposites={"lower_is_better": "--higher-is-better"})]
DetailOptions = Annotated[Given, Flags(DetailChanges, opposites={"open_weights": "--closed-weights"})]
SendHubToken = Annotated[
    bool, Option("--send-hub-token", help="Signs in with your Hub token on a board that is not at hf.space.")
]


def print_status(status: dict[str, Any], server: str) -> None:
    site = without_password(bare_address(server))
    on_hub = REACHED_HUB[status["reached_hub"]]
    lines = (f"{status['name']}: {status['status']}", status["reason"], status["progress"], status["trial"], on_hub)
    print("\n".join(line for line in lines if line))
    for row in status.get("rows") or ():
        unranked = "" if row["ranked"] else ", without a rank"
        print(f"{row['name']} on {row['benchmark']}{unranked}: {site}/?benchmark={row['benchmark']}&judge={row['id']}")
        if row["reason"]:
            print(f"  {row['reason']}")
    calls = status.get("calls") or {}
    if status["status"] == "paused" and len(calls) > 1:
        print(*(f"On {name}: {each['done']:,} of {each['total']:,} calls." for name, each in calls.items()), sep="\n")
    for row in status.get("removed_rows") or ():
        print(f"{row['name']} on {row['benchmark']}: {row['reason']}")
    if status.get("spent"):
        spent = Usage.model_validate(status["spent"])
        cost = "" if spent.cost is None else f", costing {dollars(spent.cost)}"
        print(f"Spent: {spent.calls:,} calls and {spent.tokens:,} tokens{cost}{estimated_part(spent)}.")
    if status["status"] == "paused" and status.get("tokens_needed"):
        print(f"The rest needs about {status['tokens_needed']:,} more tokens.")
    for cause, count in (status.get("unscored") or {}).items():
        on = [f"{each['unscored'][cause]:,} on {name}" for name, each in calls.items() if cause in each["unscored"]]
        counts = ", ".join(on) if len(calls) > 1 else f"{count:,}"
        print(f"Unscored ({cause}): {counts}. {with_flags(CURES_BY_LABEL.get(cause, ''))}".strip())
    if status.get("unscored") and status["status"] in ("published", "paused", "failed"):
        print("`judgeboard manage retry --ask-again` asks for those again.")
    print(f"Its page: {site}/?submission={status['id']}")


def _checked(details: Given) -> dict[str, Any]:
    """Details are checked here, so that a message can name the flag."""
    return validated(DetailChanges, details, flag).model_dump(exclude_unset=True)


def submit(
    file: Annotated[Path, Argument(exists=True, help="A score file, or a folder or zip of them.")],
    server: options.Server,
    details: DetailOptions,
    reading: Reading,
    benchmark: Annotated[str | None, Option(help="Default: the one that the file fits.")] = None,
    judge: Annotated[
        Path | None, Option(metavar="FILE", help="The judge file of scores that `run` did not write. It is published.")
    ] = None,
    replaces: Annotated[
        str | None, Option(metavar="ID", help="Your earlier submission. Details that you leave out are kept.")
    ] = None,
    add_to: Annotated[
        str | None, Option(metavar="ID", help="Your earlier submission, which keeps its other benchmarks.")
    ] = None,
    token: options.Token = None,
    send_hub_token: SendHubToken = False,
    as_json: options.AsJson = False,
) -> None:
    """Send scores to a board, with their prompt. Both stay in its dataset's history, even once withdrawn."""
    if replaces and add_to:
        raise InputError("--replaces and --add-to each name your earlier submission. Give only one of them.")
    replaces = replaces or add_to
    server = bare_address(server)
    fields = _checked(details) | reading | {"benchmark": benchmark, "replaces": replaces}
    fields["keep_others"] = True if add_to else None
    form = {field: value for field, value in fields.items() if value is not None}
    get = partial(call, server, "GET", token=None, send_hub_token=send_hub_token)
    upload = package(
        file,
        form,
        served=lambda: [each["name"] for each in get("benchmarks")],
        template=lambda name: get(f"benchmarks/{quote(name, safe='')}/template.csv"),
        judge=judge,
    )
    for note in upload.notes:
        warn(note)
    form, files = upload.form, {"file": (upload.name, upload.content)}
    receipt = call(server, "POST", "submissions", token, send_hub_token, secrets.token_hex(16), data=form, files=files)
    if as_json:
        print(json.dumps(receipt, indent=2))
        return
    notes = [note for note in receipt["notes"] if note not in upload.notes]
    print(*notes, "Received and queued.", f"id: {receipt['id']}", sep="\n")
    if not replaces:
        print(
            f"token: {receipt['token']}\nKeep the token: it is shown only once, and lets you retry, "
            f"replace or withdraw."
        )
    if receipt["reached_hub"] is False:
        print(NOT_SAFE_YET)
    server = without_password(server)
    print(f"Follow it with: judgeboard manage status {receipt['id']} --server {server}")
    print(f"Its page: {server}/?submission={receipt['id']}")


def manage(
    action: Annotated[
        Literal["status", "edit", "drop", "revert", "retry", "cancel", "withdraw"], Argument(help="What to do.")
    ],
    submission_id: Annotated[str, Argument(metavar="ID", help="The id on the receipt.")],
    server: options.Server,
    details: DetailOptions,
    token: options.Token = None,
    api_key_env: Annotated[
        str | None, Option(metavar="NAME", help="To resume a run: the variable that holds its key.")
    ] = None,
    budget: Annotated[str | None, Option(metavar="DOLLARS", help="To resume a run: its new budget.")] = None,
    token_budget: Annotated[str | None, Option(metavar="N", help="To resume a run: its new token budget.")] = None,
    no_token_budget: Annotated[
        bool, Option("--no-token-budget", help="To resume a run without a token budget.")
    ] = False,
    max_tokens: Annotated[str | None, Option(metavar="N", help="To resume a run: its new token limit.")] = None,
    ask_again: Annotated[bool, Option("--ask-again", help="With retry: asks again for unreadable replies.")] = False,
    keep_calls: Annotated[
        bool, Option("--keep-calls", help="With retry: goes on although the server now answers with another model.")
    ] = False,
    benchmark: Annotated[str | None, Option(help="With drop: the benchmark to take out.")] = None,
    send_hub_token: SendHubToken = False,
) -> None:
    """See how your submission is doing, edit its details, drop a benchmark, or revert, retry, cancel or withdraw it."""
    path = f"submissions/{quote(submission_id, safe='')}"
    body = _checked(details)
    if bool(body) != (action == "edit"):
        raise InputError("`manage edit` takes the details to change, such as --link, and no other action does.")
    if bool(benchmark) != (action == "drop"):
        raise InputError("`manage drop` takes the --benchmark to take out, and no other action does.")
    if action == "status":
        print_status(call(server, "GET", path, token, send_hub_token), server)
        return
    if action == "drop":
        body = {"benchmark": benchmark}
    elif action != "edit":
        key = options.key_from(api_key_env) if api_key_env else ""
        given = {"key": key, "token_budget": token_budget, "no_token_budget": no_token_budget, "max_tokens": max_tokens}
        given |= {"budget": budget, "ask_again": ask_again, "keep_calls": keep_calls}
        body = validated(ActionFields, given, flag).model_dump(exclude_defaults=True)
    print_status(call(server, "POST", f"{path}/{action}", token, send_hub_token, json=body), server)
