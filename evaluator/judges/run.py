"""From an endpoint to the same Scores that a file gives."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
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
from evaluator.judges.run_file import RunFile
from evaluator.judges.runner import Ask, Runner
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
    check_runnable(track, config)
    if guard:
        guard.addresses(config.base_url or "")
    track.benchmark.download()
    calls = chosen_calls(track, config)
    prompt = prompt_for(config.realization, config.template, with_criterion=bool(track.manifest.criterion))
    identity = config.model_dump(include={"model", "realization", "temperature", "reasoning_effort"})
    identity |= {"prompt": prompt and prompt.version, "benchmark": track.asker.texts_id(config.realization)}
    with RunFile.exclusive(run_file) as store:
        store.begin(identity, config.token_limit)

        async def make_calls() -> None:
            async with _asker(config, prompt, key, guard, store) as ask:
                await Runner(ask, store, config, watcher, spent_elsewhere).run(calls, trial_only=trial_only)

        asyncio.run(make_calls())
        usage, chosen = store.usage(), {call.item for call in calls}
        cut = f"The server seems to have cut {counted(usage.cut_prompts, 'prompt')} short before judging."
        judge = Judge(
            name=config.model,
            model=config.model,
            realization=config.realization,
            prompt=prompt and prompt.version,
            template=config.template,
            sent=store.fact("sent") or {},
            usage=usage.model_copy(update={"cost": config.cost(usage.prompt_tokens, usage.completion_tokens)}),
            notes=(cut,) if usage.cut_prompts else (),
        )
        return track.asker.assemble(
            judge, {cell: answer for cell, answer in store.answers().items() if cell[0] in chosen}
        )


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
    from evaluator.judges.http_judge import HttpJudge

    client, calls_before = Client(config, key, guard, config.token_limit), len(store)
    try:
        yield HttpJudge(client, config, prompt).ask
    finally:
        if config.realization != "reward" and len(store) > calls_before:
            store.record("sent", client.sent)
        await client.close()
