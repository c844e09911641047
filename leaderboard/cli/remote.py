"""`submit` and `manage`: talking to a running board."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlsplit

from typer import Argument, Option

from evaluator.core.errors import InputError
from leaderboard.cli import options
from submissions.state.errors import UnavailableError
from submissions.state.submission import NOT_SAFE_YET, REACHED_HUB

SendHubToken = Annotated[
    bool, Option("--send-hub-token", help="Signs in with your Hub token on a board that is not at hf.space.")
]


def call(
    server: str, method: str, path: str, token: str | None, send_hub_token: bool, **request: Any
) -> dict[str, Any]:
    import httpx2

    headers = {"X-Receipt-Token": token} if token else {}
    try:
        url = f"{server.rstrip('/')}/v1/{path}"
        reply = httpx2.request(method, url, headers=headers, timeout=300, **request)
        # A Hub token goes only to a board that asks for it, and unasked only to a Space.
        on_a_space = urlsplit(url).scheme == "https" and (urlsplit(url).hostname or "").endswith(".hf.space")
        if reply.status_code in (401, 403) and (send_hub_token or on_a_space):
            from huggingface_hub import get_token

            if hub_token := get_token():
                reply = httpx2.request(
                    method, url, headers=headers | {"Authorization": f"Bearer {hub_token}"}, timeout=300, **request
                )
        body: dict[str, Any] = reply.json()
        problem = None if reply.is_success else body["error"]
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"No Judgeboard answers at {server} ({type(error).__name__}). Check --server, with its http:// or https://."
        ) from None
    if reply.status_code == 401:
        problem = f"{problem} Set HF_TOKEN" + ("." if send_hub_token or on_a_space else ", and add --send-hub-token.")
    if problem:
        raise UnavailableError(problem) if reply.is_server_error else InputError(problem)
    return body


def print_status(status: dict[str, Any]) -> None:
    on_hub = REACHED_HUB[status["reached_hub"]]
    lines = (f"{status['name']}: {status['status']}", status["reason"], status["progress"], status["trial"], on_hub)
    print("\n".join(line for line in lines if line))


def submit(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="A score file.")],
    name: Annotated[str, Option(help="The judge's name on the board.")],
    server: options.Server,
    benchmark: Annotated[str | None, Option(help="One of the board's benchmarks. Default: its first.")] = None,
    realization: options.Declared = None,
    lower_is_better: options.LowerIsBetter = False,
    column: options.Columns = None,
    encoding: options.Encoding = None,
    model_id: Annotated[str | None, Option(help="The model, to link its rows across realizations and tracks.")] = None,
    own_system: Annotated[str | None, Option(help="The benchmark's system that is the same model.")] = None,
    link: Annotated[str | None, Option(help="The model's page.")] = None,
    size: Annotated[float | None, Option(help="Billions of parameters.")] = None,
    open_weights: Annotated[bool | None, Option("--open-weights/--closed-weights")] = None,
    licence: str | None = None,
    note: str | None = None,
    replaces: Annotated[
        str | None, Option(metavar="ID", help="Your earlier submission, which this one replaces.")
    ] = None,
    token: options.Token = None,
    send_hub_token: SendHubToken = False,
    as_json: options.AsJson = False,
) -> None:
    """Send a score file to a board. Published scores stay in its dataset's history, even once withdrawn."""
    fields = {
        "name": name,
        "benchmark": benchmark,
        "realization": realization,
        "lower_is_better": lower_is_better,
        "column": column,
        "encoding": encoding,
        "model_id": model_id,
        "own_system": own_system,
        "link": link,
        "size": size,
        "open_weights": open_weights,
        "licence": licence,
        "note": note,
        "replaces": replaces,
    }
    form = {field: value for field, value in fields.items() if value is not None}
    receipt = call(
        server, "POST", "submissions", token, send_hub_token, data=form, files={"file": ("scores", file.read_bytes())}
    )
    if as_json:
        print(json.dumps(receipt, indent=2))
        return
    print(*receipt["notes"], "Received and queued.", f"id: {receipt['id']}", sep="\n")
    if not replaces:
        print(
            f"token: {receipt['token']}\nKeep the token: it is shown only once, and lets you retry, "
            f"replace or withdraw."
        )
    if receipt["reached_hub"] is False:
        print(NOT_SAFE_YET)
    print(f"Follow it with: judgeboard manage status {receipt['id']} --server {server}")


def manage(
    action: Annotated[Literal["status", "retry", "cancel", "withdraw"], Argument()],
    submission_id: Annotated[str, Argument(metavar="ID")],
    server: options.Server,
    token: options.Token = None,
    api_key_env: Annotated[
        str | None, Option(metavar="NAME", help="To resume a run: the variable that holds its key.")
    ] = None,
    token_budget: Annotated[int | None, Option(help="To resume a run: its new token budget.")] = None,
    max_tokens: Annotated[int | None, Option(help="To resume a run: its new token limit.")] = None,
    send_hub_token: SendHubToken = False,
) -> None:
    """See how your submission is doing, or retry, cancel or withdraw it."""
    path = f"submissions/{quote(submission_id, safe='')}"
    if action == "status":
        print_status(call(server, "GET", path, token, send_hub_token))
        return
    body = {
        "key": options.key_from(api_key_env) if api_key_env else "",
        "token_budget": token_budget,
        "max_tokens": max_tokens,
    }
    print_status(call(server, "POST", f"{path}/{action}", token, send_hub_token, json=body))
