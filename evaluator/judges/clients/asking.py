"""One call to a judge, from its fields to the reading of its reply."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from evaluator.benchmarks.benchmark import Call
from evaluator.judges.clients.chat import judged
from evaluator.judges.config import JudgeConfig
from evaluator.judges.replies.prompting import Prompt
from evaluator.judges.replies.reply import Reply

if TYPE_CHECKING:
    from evaluator.judges.clients.client import Client


def asking(client: "Client | None", config: JudgeConfig, prompt: Prompt | None) -> Callable[[Call], Awaitable[Reply]]:
    """Without a client, the model is loaded in this process."""
    # Imported here because openai and torch take seconds to load.
    if client is None:
        from evaluator.judges.clients.local_reward import LocalReward

        return LocalReward(config, prompt).ask
    if config.realization == "reward":
        from evaluator.judges.clients.served_reward import ServedReward

        return ServedReward(client, config, prompt).ask

    async def ask(call: Call) -> Reply:
        text = prompt.fill(call.fields) if prompt else ""
        logprobs = config.realization == "token_probs"
        return judged(
            config.read_as, text, await client.complete(text, logprobs=logprobs, token_limit=call.token_limit)
        )

    return ask
