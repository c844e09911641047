"""What a run will cost, from the length of its texts and before any call."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.judges.prices import Charge, Rates
from evaluator.judges.replies.prompting import prompt_for
from submissions.state.roster_file import Roster

BYTES_PER_TOKEN = 4
# What our prompts ask for: two sentences and a verdict, unless they are listed here. The trial finds any reasoning.
REPLY_TOKENS = 60
OTHER_REPLY_TOKENS = {"token_probs": 1, "vanilla": 8, "solve_first": 600}


class Work(NamedTuple):
    """The calls of one model on some benchmarks."""

    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    context: int = 0  # the tokens that a model must hold to get a rank

    @classmethod
    def total(cls, parts: Iterable["Work"]) -> Self:
        calls, prompts, replies, contexts = zip(cls(), *parts, strict=True)
        return cls(sum(calls), sum(prompts), sum(replies), max(contexts))

    def corrected(self, prompt_scale: float | None, reply_tokens: float | None) -> Self:
        """With a trial's prompt tokens over those that were forecast, and its mean reply."""
        replies = self.reply_tokens if reply_tokens is None else round(self.calls * reply_tokens)
        return self._replace(prompt_tokens=round(self.prompt_tokens * (prompt_scale or 1)), reply_tokens=replies)

    def cost(self, price: Rates, call_price: float = 0) -> float:
        return (price.cost(Charge(self.prompt_tokens, self.reply_tokens)) or 0) + self.calls * call_price


def workloads(roster: Roster, benchmarks: Mapping[str, Benchmark]) -> dict[str, Work]:
    """For each of the roster's benchmarks. They are the same for every model."""
    return {name: work_on(benchmarks[name], roster.realization) for name in (*roster.benchmarks, *roster.extras)}


def work_on(benchmark: Benchmark, realization: str) -> Work:
    size, calls = benchmark.text_size(realization), benchmark.call_count(realization)
    prompt = prompt_for(realization, None, with_criterion=bool(benchmark.manifest.criterion))
    own_words, reply = len(prompt.template) if prompt else 0, OTHER_REPLY_TOKENS.get(realization, REPLY_TOKENS)
    return Work(
        calls=calls,
        prompt_tokens=(size.total + calls * own_words) // BYTES_PER_TOKEN,
        reply_tokens=calls * reply,
        context=(size.longest + own_words) // BYTES_PER_TOKEN + reply,
    )
