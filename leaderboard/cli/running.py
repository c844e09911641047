"""`run` and `pairs build`: the commands that call endpoints."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from evaluator.api import measure_all
from evaluator.benchmarks.track import Track
from evaluator.core.errors import InputError, validated
from evaluator.core.scores import Scores, Usage
from evaluator.core.settings import EvaluatorSettings
from evaluator.judges.config import BatchConfig, Endpoint, JudgeConfig, RewardServer
from evaluator.judges.failures import RunStoppedError
from evaluator.judges.progress import Watcher
from evaluator.judges.run import run_judge
from evaluator.judges.trial import dollars
from evaluator.pairs.questions import read_questions
from evaluator.reading.columns import Vocabulary
from evaluator.reading.encoding import open_text
from evaluator.sources.catalog import DEFAULT_BENCHMARK, open_track
from leaderboard.cli import options
from leaderboard.cli.batches import exchange_batches
from leaderboard.cli.terminal import check_output, print_results, warn, watching, write_table

pairs_app = typer.Typer(help="Make a pairs benchmark.", no_args_is_help=True)

BaseUrl = Annotated[
    str | None, Option(metavar="URL", help="An OpenAI-compatible server, as in https://api.example.com/v1.")
]
Concurrency = Annotated[int, Option(help="Calls at once; for a reward model run here, the batch size.")]
MaxTokens = Annotated[str | None, Option(metavar="N", help="The most tokens in a reply, reasoning included.")]
TokenBudget = Annotated[str | None, Option(metavar="N", help="Pauses once the run has used this many tokens in all.")]
Price = Annotated[str | None, Option(metavar="DOLLARS", help="Dollars per million tokens, for the cost.")]


@contextmanager
def _resumable() -> Iterator[Watcher]:
    """The first Ctrl-C lets the calls in flight land; the second stops at once."""
    interrupted: list[bool] = []

    def interrupt(*_: object) -> None:
        if interrupted:
            raise KeyboardInterrupt
        interrupted.append(True)

    previous = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with watching() as watcher:
            yield replace(watcher, should_stop=lambda: bool(interrupted))
    except RunStoppedError as stop:
        if stop.failed:
            raise InputError(str(stop)) from None
        warn(f"Paused. {stop} Every reply so far is kept: repeat the command to resume.")
        raise typer.Exit(1) from None
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _read_template(path: Path, encoding: str | None) -> str:
    notes: list[str] = []
    try:
        with open_text(path, encoding, notes) as file:
            template = file.read()
    except UnicodeError:
        raise InputError(f"{path} is damaged, or in another encoding. Save it as UTF-8, or set --encoding.") from None
    for note in notes:
        warn(f"{path}: {note}")
    return template


def run(
    model: Annotated[
        str, Option(help="The server's name for the model; without --base-url, a reward model to load here.")
    ],
    realization: Annotated[
        str, Option(help="numeric, likert, token_probs, reward or anchor; on pairs also vanilla or solve_first.")
    ],
    out: Annotated[Path, Option(help="The score file to write. Replies are kept beside it, in FILE.run.sqlite.")],
    base_url: BaseUrl = None,
    benchmark: options.Benchmark = DEFAULT_BENCHMARK,
    instructions: Annotated[
        int | None, Option(help="A preview on this many instructions, which a full run reuses.")
    ] = None,
    concurrency: Concurrency = 16,
    api_key_env: options.KeyVariable = None,
    trial: Annotated[bool, Option("--trial", help="Stops after the trial and its forecast.")] = False,
    template: Annotated[
        Path | None, Option(metavar="FILE", help="Your own prompt, with {instruction} and {response}.")
    ] = None,
    encoding: options.Encoding = None,
    temperature: float = 0,
    max_tokens: MaxTokens = None,
    reasoning_effort: Annotated[str | None, Option(help="For a reasoning model: low, medium or high.")] = None,
    reward_server: RewardServer = "vllm",
    token_budget: TokenBudget = None,
    input_price: Price = None,
    output_price: Price = None,
    timeout: Annotated[float, Option(help="Seconds to wait for a reply.")] = 120,
    batch_out: Annotated[
        Path | None, Option(metavar="FILE", help="Writes the calls still to do as an OpenAI Batch file.")
    ] = None,
    batch_in: Annotated[
        list[Path] | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="Reads a batch's results or errors. Can be repeated."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Have a model judge a benchmark, and write its scores. Repeat the command to resume."""
    given = {
        "model": model,
        "realization": realization,
        "base_url": base_url,
        "instructions": instructions,
        "concurrency": concurrency,
        "template": _read_template(template, encoding) if template else None,
        "temperature": temperature,
        "max_tokens": max_tokens,
        "reasoning_effort": reasoning_effort,
        "reward_server": reward_server,
        "token_budget": token_budget,
        "input_price": input_price,
        "output_price": output_price,
        "timeout": timeout,
    }
    batched = bool(batch_out or batch_in)
    if batched and (trial or token_budget):
        raise InputError("Batch files have no --trial or --token-budget. Limit a batch with --instructions.")
    config = validated(BatchConfig if batched else JudgeConfig, given, options.flag)
    track = open_track(benchmark, EvaluatorSettings.load())
    key = options.key_from(api_key_env)
    check_output(out)
    run_file = out.with_name(f"{out.name}.run.sqlite")
    if out.exists() and out.stat().st_size and not run_file.exists():
        raise InputError(f"{out} already exists, and no run wrote it. Choose another --out, or delete it first.")
    if batched:
        scores = exchange_batches(track, config, run_file, batch_in or [], batch_out)
    else:
        with _resumable() as watcher:
            scores = run_judge(track, config, key, run_file, watcher, trial_only=trial)
    if scores and not trial:
        _write_scores(track, scores, out)
        print_results(track, measure_all(track, [scores], diagnose=False), as_json=as_json)


def _write_scores(track: Track, scores: Scores, out: Path) -> None:
    frame = track.files.to_table([scores]).to_pandas()
    usage = scores.judge.usage or Usage()
    frame["judge_usage"] = [usage.model_dump_json(exclude_defaults=True)] + [None] * (len(frame) - 1)
    write_table(frame, out)
    latency = f" of {usage.latency:.2f} s" if usage.latency else ""
    cost = "" if usage.cost is None else f", costing {dollars(usage.cost)}"
    tokens = f"{usage.prompt_tokens:,} tokens in and {usage.completion_tokens:,} out"
    warn(f"Wrote {out}: {usage.calls:,} calls{latency}, {tokens}{cost}.")


@pairs_app.command()
def build(
    folder: Annotated[Path, Argument(help="The benchmark folder to write.")],
    questions: Annotated[Path, Option(help="A table of question and answer; or of question, response and correct.")],
    base_url: BaseUrl = None,
    model: Annotated[str | None, Option(help="The model that writes the responses.")] = None,
    samples: Annotated[int, Option(min=2, max=64, help="Responses to sample for each question.")] = 5,
    check: Annotated[Literal["auto", "choice", "numeric", "exact"], Option(help="How to compare answers.")] = "auto",
    checker_model: Annotated[str | None, Option(help="A second model that must confirm each verdict.")] = None,
    checker_base_url: Annotated[str | None, Option(metavar="URL", help="Its server. Default: --base-url.")] = None,
    checker_key_env: Annotated[str | None, Option(metavar="NAME", help="The variable that holds its key.")] = None,
    api_key_env: options.KeyVariable = None,
    temperature: float = 1,
    max_tokens: MaxTokens = None,
    concurrency: Concurrency = 16,
    token_budget: TokenBudget = None,
    name: options.BenchmarkName = None,
    column: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Turn questions with known answers into pairs of a right and a wrong response. Repeat the command to resume."""
    from evaluator.pairs.build import Model, build_pairs

    def model_at(url: str | None, called: str | None, key: str, sampling: float) -> Model | None:
        if not called:
            return None
        if not url:
            raise InputError(f"Give the base URL of {called}'s server.")
        limits = {"max_tokens": max_tokens, "concurrency": concurrency, "token_budget": token_budget}
        endpoint = validated(
            Endpoint, {"base_url": url, "model": called, "temperature": sampling} | limits, options.flag
        )
        return Model(endpoint, key)

    key = options.key_from(api_key_env)
    if checker_key_env:
        checker_key = options.key_from(checker_key_env)
    else:  # the solver's key goes only to the solver's server
        checker_key = key if checker_base_url in (None, base_url) else ""
    solver = model_at(base_url, model, key, temperature)
    checker = model_at(checker_base_url or base_url, checker_model, checker_key, 0)
    notes: list[str] = []
    asked = read_questions(questions, EvaluatorSettings.load(), Vocabulary.parse(column or []), notes, encoding)
    for note in notes:
        warn(note)
    with _resumable() as watcher:
        summary = build_pairs(folder, asked, solver, checker, watcher, samples=samples, check=check, name=name)
    print(*summary, f"Wrote {folder}. Use it with --benchmark {folder}.", sep="\n")
