"""A run of a model as a judge: at an endpoint, loaded in this process, or through batch files."""

from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Executor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from evaluator.benchmarks.benchmark import Answers, Benchmark, Call
from evaluator.benchmarks.texts import KNOWN_FIELDS, short_hash
from evaluator.core.errors import InputError
from evaluator.core.names import counted, quoted
from evaluator.core.options import option
from evaluator.core.provenance import Provenance, unless_private
from evaluator.core.scores import NO_VERDICT, Cause, Judge, Scores
from evaluator.judges.clients.addresses import AddressGuard
from evaluator.judges.clients.asking import asking
from evaluator.judges.clients.chat import Completion, judged, read_stored, reason_in
from evaluator.judges.config import BatchConfig, JudgeConfig, LocalConfig
from evaluator.judges.prices import Pricing
from evaluator.judges.progress import MAY_CUT, Watcher
from evaluator.judges.replies.prompting import TRUNCATED, Placeholders, Prompt
from evaluator.judges.replies.reply import Reply
from evaluator.judges.running.driver import Run
from evaluator.judges.running.run_file import SERVED, RunFile
from evaluator.judges.running.served import ServedModels
from evaluator.judges.running.sharing import SharedCalls
from evaluator.judges.running.spending import Ask
from evaluator.judges.workload import BenchmarkWorkload, Workload, first_calls, workload_of

TEMPLATE_CHECKED = "template_checked"  # a fact: whether unknown fields were refused when the run began


def check_runnable(benchmark: Benchmark, config: JudgeConfig) -> None:
    """Refuses what can be seen to be wrong without a download."""
    workload = BenchmarkWorkload(benchmark)
    workload.check(config.realization)
    Placeholders.of(workload, config, workload.fields).refuse_unfilled(workload)


def check_may_send(benchmark: Benchmark, config: JudgeConfig, guard: AddressGuard) -> None:
    """An endpoint that the operator has not listed gets nothing that a visitor could not download."""
    if guard.exempts(config.base_url or ""):
        return
    cure = "ask the operator to add your endpoint's host to JUDGEBOARD_ALLOW_HOSTS."
    if not benchmark.has_public_texts:
        raise InputError(
            f"The texts of {benchmark.title} are private, so the board sends them only to endpoints that its operator "
            f"lists. Upload a score file instead, or {cure}"
        )
    workload = BenchmarkWorkload(benchmark)
    shown = Placeholders.of(workload, config, workload.fields).shown
    if benchmark.source is None and (private := [name for name in shown if name not in KNOWN_FIELDS]):
        columns = ", ".join(f"{{{name}}}" for name in private)
        raise InputError(
            f"The template uses {columns}, which {benchmark.title} keeps private. "
            f"Take that out of the template, or {cure}"
        )


def count_calls(benchmark: Benchmark, config: JudgeConfig) -> int:
    """The calls of a run, without a download. For a preview this is an estimate, since items differ in their calls."""
    items, workload = benchmark.item_count, BenchmarkWorkload(benchmark)
    calls = benchmark.call_count(config.realization, Placeholders.of(workload, config, workload.fields).shown)
    return round(calls * min(config.instructions or items, items) / items)


@dataclass(frozen=True)
class ModelRun(Run):
    config: JudgeConfig
    workload: Workload
    prompt: Prompt | None
    key: str = field(repr=False)
    guard: AddressGuard | None
    served: ServedModels
    shared: SharedCalls

    def pending(self) -> list[Call]:
        # A batch of an earlier release may have answered a request under another of its cells.
        return self.store.pending(self.shared.distinct(self.store.answers()))

    def by_cell(self, stored: Answers) -> Answers:
        """The answer of each cell, from those of the calls."""
        return {cell: stored[source] for cell, source in self.shared.sources(stored).items()}

    async def find_pricing(self) -> Pricing:
        if self.config.base_url is None:
            return Pricing()
        from evaluator.judges.clients.listing import find_pricing  # imports openai, which is slow to load

        return await find_pricing(self.config, self.key, self.guard)

    def check_model(self, name: str) -> None:
        self.served.check(name)

    def provenance(self) -> Provenance:
        config, store = self.config, self.store
        asked = Provenance(model=config.model, served=store.fact(SERVED, ()))
        if config.realization == "reward":
            return asked.model_copy(update={"reward_server": self._reward_server})
        sent = self._sent() or config.request_settings()
        is_own = self.workload.criterion not in (None, self.criterion)
        return asked.model_copy(update={"criterion": self.criterion, "own_criterion": is_own, "settings": sent})

    @property
    def _reward_server(self) -> str | None:
        return self.config.reward_server if self.config.realization == "reward" and self.config.base_url else None

    @property
    def criterion(self) -> str | None:
        return (self.prompt and self.prompt.criterion) or self.workload.criterion

    def _sent(self) -> dict[str, Any]:
        """Earlier releases also recorded the settings that a provider ignores."""
        sent = self.store.fact("sent") or {}
        return {name: value for name, value in sent.items() if name not in self.config.ignored_settings}

    @asynccontextmanager
    async def connect(self, caller: Executor) -> AsyncIterator[Ask]:
        config, store = self.config, self.store
        if config.base_url is None:
            yield asking(None, config, self.prompt)
            return
        from evaluator.judges.clients.client import Client  # imports openai, which is slow to load

        client, calls_before = Client(config, self.key, self.guard, config.token_limit), len(store)
        try:
            yield asking(client, config, self.prompt)
        finally:
            await client.close()  # first, since a full disk makes the next step fail
            if config.realization != "reward" and len(store) > calls_before:
                store.record("sent", client.requests.sent)

    @property
    def needs_logprobs(self) -> bool:
        return self.config.realization == "token_probs"

    def prompt_of(self, call: Call) -> str:
        return self.prompt.fill(call.fields) if self.prompt else ""

    def reply_to(self, call: Call, completion: Completion) -> Reply:
        return judged(self.config.read_as, self.prompt_of(call), completion)

    def scores(self, *, with_reasons: bool = False) -> Scores:
        config, stored = self.config, self.store.answers()
        sources = self.shared.sources(stored)
        usage = self.store.usage().model_copy(update={"sharing": self.store.sharing(sources.values())})
        cut = f"The server counted far fewer tokens than were sent in {counted(usage.cut_prompts, 'prompt')}. {MAY_CUT}"
        judge = Judge(
            name=config.model,
            model=config.model,
            asked_model=unless_private(config.model),
            realization=config.realization,
            prompt=_prompt_version(self.prompt, config),
            template=config.template,
            sections=dict(config.file.sections) if config.template and config.file.sections else None,
            criterion=self.criterion
            if self.prompt and "criterion" in self.prompt.placeholders
            else config.file.criterion,
            reward_server=self._reward_server,
            sent=self._sent(),
            usage=usage,
            notes=(cut,) if usage.cut_prompts else (),
        )
        answers = self.by_cell(stored)
        scores = self.workload.assemble(judge, answers)
        if not with_reasons:
            return scores
        replied = (cell for cell, (_, cause) in answers.items() if cause in (Cause.SCORED, *NO_VERDICT))
        said = {cell: reason for cell in replied if (reason := reason_in(self.store.raw(*sources[cell])))}
        return replace(scores, reasons=self.workload.reasons(config.realization, said))


@contextmanager
def open_run(
    source: Benchmark | Workload,
    config: JudgeConfig,
    run_file: Path,
    watcher: Watcher | None = None,
    *,
    key: str = "",
    guard: AddressGuard | None = None,
    ask_again: bool = False,
    keep_calls: bool = False,
) -> Iterator[ModelRun]:
    """Starts or resumes the run in `run_file`. Without a `guard`, any address may be called.

    With `ask_again`, it asks again for the stored replies that gave no verdict. With `keep_calls`, it goes on
    although the server now answers with another model.
    """
    if guard:
        guard.addresses(config.base_url or "")
        if isinstance(source, Benchmark):
            check_may_send(source, config, guard)
    watcher = watcher or Watcher()
    workload = workload_of(source)
    workload.prepare(config.realization)
    with RunFile.exclusive(run_file) as store:
        placeholders, notes = _placeholders_for(workload, config, store)
        workload = workload.showing(placeholders.shown)
        calls = first_calls(workload, config.realization, config.instructions)
        notes += placeholders.check_calls(calls) + _criterion_notes(workload, config, placeholders.prompt)
        if not _predates_fields(workload, config, store):
            store.begin(_as_begun(_identity(workload, config, placeholders), config, store))
            store.record("knows_fields", True)
            store.record(TEMPLATE_CHECKED, bool(placeholders.prompt and placeholders.prompt.has_escapes))
        if config.realization != "reward":
            store.reread(partial(read_stored, config.read_as), watcher.on_reread)
        if ask_again:
            store.ask_again(store.cells(*NO_VERDICT))
        if config.temperature_given and store.any_scored() and "temperature" not in store.fact("sent", ["temperature"]):
            notes.append("The server rejected the temperature when this run began, so it goes on without one.")
            config = config.with_default_temperature(config.temperature)
        store.ledger.set_prices(config.input_price, config.output_price)
        for note in notes:
            watcher.on_note(note)
        shared = SharedCalls(calls)
        yield ModelRun(
            name=workload.name,
            config=config,
            calls=shared.distinct(store.answers()),
            shared=shared,
            store=store,
            token_limit=0 if config.realization == "reward" else config.token_limit,
            max_lost_share=workload.max_lost_share,
            workload=workload,
            prompt=placeholders.prompt,
            key=key,
            guard=guard,
            served=ServedModels(store, keep_calls=keep_calls, any_model=isinstance(config, BatchConfig)),
        )


def _prompt_version(prompt: Prompt | None, config: JudgeConfig) -> str | None:
    """The prompt's version, with any truncation, since that also changes what the judge sees."""
    if isinstance(config, LocalConfig) and config.truncate:
        return f"{TRUNCATED}{config.truncate}"
    return prompt.version if prompt else None


def _criterion_notes(workload: Workload, config: JudgeConfig, prompt: Prompt | None) -> list[str]:
    if config.file.criterion and not (prompt and prompt.criterion):
        return ["The judge's prompt has no {criterion}, so the criterion in its file is not sent."]
    if not (prompt and workload.criterion):
        return []
    rated = f"{workload.name} is rated on {quoted(workload.criterion)}"
    if prompt.criterion not in (None, workload.criterion):
        return [f"{rated}, but the judge keeps its own criterion, {quoted(str(prompt.criterion))}."]
    if config.file.own_prompt and "criterion" not in prompt.placeholders:
        return [f"{rated}, but the judge's prompt has no criterion. To give it one, add {option('criterion')}."]
    return []


def _as_begun(identity: dict[str, Any], config: JudgeConfig, store: RunFile) -> dict[str, Any]:
    """A judge file states what was sent, which a server may have changed from what the run began with."""
    begun, sent = store.fact("identity"), store.fact("sent")
    if not (begun and sent and config.file.limit_name):
        return identity
    return identity | {
        name: begun[name] for name in ("temperature", "reasoning_effort") if identity[name] == sent.get(name)
    }


def _placeholders_for(workload: Workload, config: JudgeConfig, store: RunFile) -> tuple[Placeholders, list[str]]:
    """The prompt to ask with, and notes. A run keeps the prompt that it began with, so that no call is lost."""
    placeholders = Placeholders.of(workload, config, workload.fields)
    if _predates_fields(workload, config, store):
        note = (
            f"This run began under an earlier release, which did not show the judge {' or '.join(placeholders.shown)}, "
            "and it goes on in the same way. To show that, start a new run."
        )
        return Placeholders.of(workload, config, (), earlier_rules=True), [note] if placeholders.shown else []
    earlier = Placeholders.of(workload, config, workload.fields, earlier_rules=True)
    differs = placeholders.unfilled or not placeholders.fills_like(earlier)
    if differs and not store.fact(TEMPLATE_CHECKED) and _began_with(earlier, workload, config, store):
        as_text = f", sending {', '.join(earlier.unfilled)} as text" if earlier.unfilled else ""
        note = (
            f"This run began under an earlier release, which filled this template by other rules{as_text}. "
            "It goes on in the same way. To change that, correct the template and start a new run."
        )
        return earlier, [note]
    placeholders.refuse_unfilled(workload)
    return placeholders, []


def _predates_fields(workload: Workload, config: JudgeConfig, store: RunFile) -> bool:
    """Whether this same run was begun by a release that had no further fields."""
    return not store.fact("knows_fields") and _began_with(
        Placeholders.of(workload, config, ()), workload, config, store
    )


def _began_with(placeholders: Placeholders, workload: Workload, config: JudgeConfig, store: RunFile) -> bool:
    """Batch files count as begun."""
    if not (store.any_scored() or store.fact("sent")):
        return False
    return bool(store.fact("identity") == _identity(workload.showing(placeholders.shown), config, placeholders))


def _identity(workload: Workload, config: JudgeConfig, placeholders: Placeholders) -> dict[str, Any]:
    identity = config.identity()
    identity |= {"prompt": _prompt_version(placeholders.prompt, config)} | workload.identity(config.realization)
    if (prompt := placeholders.prompt) and prompt.criterion not in (None, workload.criterion):
        identity["criterion"] = short_hash(str(prompt.criterion).encode())
    # Left out when empty, since the ids in batch files are hashes of the identity.
    return identity | ({"choice of columns": list(placeholders.shown)} if placeholders.shown else {})
