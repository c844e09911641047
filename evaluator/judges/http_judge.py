"""Puts one call to a judge over HTTP, in its realization."""

import json
from typing import Any

from evaluator.benchmarks.track import Call
from evaluator.core.scores import Cause
from evaluator.judges.client import Client, Completion, token_count
from evaluator.judges.config import JudgeConfig
from evaluator.judges.failures import CallError, Failure
from evaluator.judges.prompting import Prompt
from evaluator.judges.replies import Reading, read_reply, read_token_probabilities
from evaluator.judges.run_file import Reply
from evaluator.reading.values import MAX_MAGNITUDE

CHARACTERS_PER_TOKEN = 4


def reply_of(prompt: str, completion: Completion, reading: Reading, raw: str | None = None) -> Reply:
    """Token counts that the server does not give are estimated, so that a budget still binds."""
    return Reply(
        *reading,
        raw=completion.content if raw is None else raw,
        prompt_tokens=completion.prompt_tokens or len(prompt) // CHARACTERS_PER_TOKEN,
        completion_tokens=completion.completion_tokens or len(completion.content) // CHARACTERS_PER_TOKEN,
        # No tokenizer makes fewer tokens than words.
        cut=completion.prompt_tokens is not None and completion.prompt_tokens < 0.75 * len(prompt.split()),
    )


class HttpJudge:
    def __init__(self, client: Client, config: JudgeConfig, prompt: Prompt | None) -> None:
        self._client, self._config = client, config
        self._prompt = prompt

    async def ask(self, call: Call) -> Reply:
        realization = self._config.realization
        prompt = self._prompt.fill(call.fields) if self._prompt else ""
        if realization == "reward":
            return await self._reward(call, prompt)
        completion = await self._client.complete(prompt, logprobs=realization == "token_probs")
        if completion.refused:
            return reply_of(prompt, completion, (None, Cause.REFUSED))
        if realization != "token_probs":
            reading = read_reply(realization, completion.content, ran_out=completion.finish_reason == "length")
            return reply_of(prompt, completion, reading)
        if not completion.top_tokens:
            raise CallError(
                Failure.REJECTED, "The endpoint returns no log-probabilities (logprobs). Use numeric or likert."
            )
        raw = self._client.without_key(json.dumps(completion.top_tokens))
        return reply_of(prompt, completion, read_token_probabilities(completion.top_tokens), raw)

    async def _reward(self, call: Call, text: str) -> Reply:
        server, model = self._config.reward_server, self._config.model
        instruction, response = call.fields["instruction"], call.fields["response"]
        root = (self._config.base_url or "").removesuffix("/v1")
        body: dict[str, Any]
        if server == "vllm":
            messages = [{"role": "user", "content": instruction}, {"role": "assistant", "content": response}]
            body = {"model": model, "use_activation": False} | ({"input": text} if text else {"messages": messages})
        elif server == "sglang":  # not its /v1/classify, whose softmax makes every reward 1
            body = {"model": model, "text": [text]}
        else:
            body = {"inputs": text or [instruction, response], "raw_scores": True, "truncate": False}
        reply = await self._client.post(root + ("/predict" if server == "tei" else "/classify"), body)
        try:
            if server == "vllm":
                outputs, tokens = reply["data"][0]["probs"], (reply.get("usage") or {}).get("prompt_tokens")
            else:
                outputs, tokens = (
                    reply[0]["embedding"] if server == "sglang" else [each["score"] for each in reply],
                    None,
                )
            rewards = [float(output) for output in outputs]
        except (LookupError, TypeError, ValueError, AttributeError):
            raise CallError(
                Failure.TRANSIENT, f"The reply is not what {server} sends. Check the kind of reward server."
            ) from None
        if len(rewards) != 1:
            raise CallError(Failure.FATAL, f"The model has {len(rewards)} outputs. A reward model must have one.")
        reading: Reading = (rewards[0], Cause.SCORED) if abs(rewards[0]) < MAX_MAGNITUDE else (None, Cause.UNREADABLE)
        return Reply(
            *reading, str(rewards[0]), token_count(tokens) or len(instruction + response) // CHARACTERS_PER_TOKEN
        )
