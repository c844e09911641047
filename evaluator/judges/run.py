"""From an endpoint to the same Scores that a file gives."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from evaluator.benchmarks.track import Call, Track
from evaluator.core.errors import InputError
from evaluator.core.names import counted
from evaluator.core.scores import Judge, Scores
from evaluator.judges.addresses import AddressGuard
from evaluator.judges.config import JudgeConfig
from evaluator.judges.progress import Watcher
from evaluator.judges.prompting import Prompt, prompt_for
from evaluator.judges.run_file import Reply, RunFile
from evaluator.judges.runner import Ask, Runner
from evaluator.judges.trial import MAY_CUT
from evaluator.judges.verdicts import judged, read_stored
from evaluator.stats.resampling import SEED


def check_runnable(track: Track, config: JudgeConfig) -> None:
    if config.realization not in track.asker.realizations:
        raise InputError(
            f"{track.name} cannot be judged as {config.realization}. Choose {', '.join(track.asker.realizations)}."
        )
    if not track.benchmark.has_texts:
        raise InputError(
            f"{track.name} holds no texts to show an endpoint. Create it with --responses, or submit a file."
        )


def chosen_calls(track: Track, config: JudgeConfig) -> list[Call]:
    # One seeded order for all runs: any start of it is a fair sample, and a longer run reuses a shorter.
    items = track.benchmark.items
    order = np.random.RandomState(SEED).permutation(len(items))[: config.instructions]
    return list(track.asker.calls(config.realization, [items[at] for at in order]))


@dataclass(frozen=True)
class Run:
    """A judge's calls on a benchmark, and the file that holds their replies."""

    track: Track
    config: JudgeConfig
    prompt: Prompt | None
    calls: list[Call]
    store: RunFile

    def scores(self) -> Scores:
        config, usage = self.config, self.store.usage()
        cut = f"The server counted far fewer tokens than were sent in {counted(usage.cut_prompts, 'prompt')}. {MAY_CUT}"
        judge = Judge(
            name=config.model,
            model=config.model,
            realization=config.realization,
            prompt=self.prompt and self.prompt.version,
            template=config.template,
            sent=self.store.fact("sent") or {},
            usage=usage.model_copy(update={"cost": config.cost(usage.prompt_tokens, usage.completion_tokens)}),
            notes=(cut,) if usage.cut_prompts else (),
        )
        chosen = {call.item for call in self.calls}
        answers = {cell: answer for cell, answer in self.store.answers().items() if cell[0] in chosen}
        return self.track.asker.assemble(judge, answers)


@contextmanager
def open_run(track: Track, config: JudgeConfig, run_file: Path) -> Iterator[Run]:
    check_runnable(track, config)
    track.benchmark.download()
    prompt = prompt_for(config.realization, config.template, with_criterion=bool(track.manifest.criterion))
    identity = config.model_dump(include={"model", "realization", "temperature", "reasoning_effort"})
    identity |= {"prompt": prompt and prompt.version, "benchmark": track.asker.texts_id(config.realization)}
    with RunFile.exclusive(run_file) as store:
        store.begin(identity)
        if config.realization != "reward":
            store.reread(partial(read_stored, config.realization))
        yield Run(track, config, prompt, chosen_calls(track, config), store)


def run_judge(
    track: Track,
    config: JudgeConfig,
    key: str,
    run_file: Path,
    watcher: Watcher,
    *,
    guard: AddressGuard | None = None,
    trial_only: bool = False,
    spent_elsewhere: int = 0,
) -> Scores:
    """Starts or resumes the run in `run_file`. Without a `guard`, any address may be called.

    `spent_elsewhere` counts against the token budget too.
    """
    if guard:
        guard.addresses(config.base_url or "")
    with open_run(track, config, run_file) as run:
        run.store.reopen(config.token_limit)

        async def make_calls() -> None:
            async with _asker(config, run.prompt, key, guard, run.store) as ask:
                await Runner(ask, run.store, config, watcher, spent_elsewhere).run(run.calls, trial_only=trial_only)

        asyncio.run(make_calls())
        return run.scores()


@asynccontextmanager
async def _asker(
    config: JudgeConfig, prompt: Prompt | None, key: str, guard: AddressGuard | None, store: RunFile
) -> AsyncIterator[Ask]:
    # Imported here because openai and torch take seconds to load.
    if config.base_url is None:
        from evaluator.judges.local_reward import LocalReward

        yield LocalReward(config).ask
        return
    from evaluator.judges.client import Client
    from evaluator.judges.served_reward import ServedReward

    client, calls_before = Client(config, key, guard, config.token_limit), len(store)

    async def ask(call: Call) -> Reply:
        text = prompt.fill(call.fields) if prompt else ""
        completion = await client.complete(text, logprobs=config.realization == "token_probs")
        return judged(config.realization, text, completion)

    try:
        yield ServedReward(client, config, prompt).ask if config.realization == "reward" else ask
    finally:
        if config.realization != "reward" and len(store) > calls_before:
            store.record("sent", client.requests.sent)
        await client.close()
