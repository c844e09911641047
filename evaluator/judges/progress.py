"""What a run reports: the forecast from its first few calls, and then its progress."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, linear_regression

from evaluator.benchmarks.benchmark import Call
from evaluator.core.names import clean, counted
from evaluator.core.options import option
from evaluator.core.scores import Cause, Usage
from evaluator.judges.config import Endpoint
from evaluator.judges.failures import NO_VERDICTS, CallError, Failure, RunStoppedError
from evaluator.judges.replies.reply import Reply

TRIAL_CALLS = 5
MAY_CUT = "Unless it leaves out cached tokens, it may be cutting prompts short: check its context length."
CURES = {
    Cause.RAN_OUT_OF_TOKENS: f"The model ran out of tokens before its verdict. Raise {option('max_tokens')}.",
    Cause.NEITHER_YES_NOR_NO: "The model does not begin with yes or no. Turn reasoning off, or use numeric or likert.",
    Cause.PROMPT_TOO_LONG: (
        f"The prompts are too long for the model. Lower {option('max_tokens')}, "
        "or use a model or server with a longer context."
    ),
    Cause.CALL_FAILED: "The calls fail. Check the server's log.",
    Cause.EMPTY_REPLY: "The replies are empty. Check the server, which may be overloaded.",
    Cause.ONLY_REASONING: "The content is empty, and the text came as reasoning. Check the server's reasoning parser.",
    Cause.UNREADABLE: (
        "No verdict can be read from the replies. Check the server, or try another realization, template or model."
    ),
    Cause.REFUSED: "The model refuses to answer. Try another template or model.",
}
CURES_BY_LABEL = {cause.label: cure for cause, cure in CURES.items()}


@dataclass(frozen=True)
class Trial:
    """A few real replies with what was read from each, and a forecast for the calls still to make.

    The driver adds the cost, and what follows it here.
    """

    samples: tuple[tuple[str, str], ...]
    calls: int
    tokens: int
    seconds: float
    cost: float | None = None
    warnings: tuple[str, ...] = ()
    hidden_samples: int = 0
    completion_tokens: int = 0  # part of `tokens`
    price_source: str | None = None
    unpriced_tokens: int = 0  # those at a public address whose price is unknown
    reserve: float = 0  # the dollars that a budget sets aside for the calls in flight

    @classmethod
    def total(cls, trials: Sequence["Trial"]) -> "Trial":
        """The trials of several benchmarks as one, with a reply of each."""
        if len(trials) == 1:
            return trials[0]
        costs = [trial.cost for trial in trials if trial.cost is not None]
        return cls(
            samples=tuple(trial.samples[0] for trial in trials),
            hidden_samples=sum(len(trial.samples) - 1 for trial in trials),
            calls=sum(trial.calls for trial in trials),
            tokens=sum(trial.tokens for trial in trials),
            seconds=sum(trial.seconds for trial in trials),
            completion_tokens=sum(trial.completion_tokens for trial in trials),
            price_source=" and ".join(sorted({trial.price_source for trial in trials if trial.price_source})) or None,
            unpriced_tokens=sum(trial.unpriced_tokens for trial in trials),
            reserve=max(trial.reserve for trial in trials),
            cost=sum(costs) if len(costs) == len(trials) else None,
            warnings=tuple(dict.fromkeys(warning for trial in trials for warning in trial.warnings)),
        )

    def __str__(self) -> str:
        which = ", with one reply from each benchmark:" if self.hidden_samples else ":"
        lines = [f"Trial of {len(self.samples) + self.hidden_samples} calls{which if self.samples else '.'}"]
        lines += [f"  {read}  <-  {excerpt(raw)}" for raw, read in self.samples]
        cost = "" if self.cost is None else f", costing about {dollars(self.cost)}"
        tokens = f"{self.tokens:,} tokens and " if self.tokens else ""
        lines.append(f"Still to do: {self.calls:,} calls, about {tokens}{duration(self.seconds)}{cost}.")
        if self.cost is not None and self.price_source:
            lines.append(f"The cost is at {self.price_source}.")
        elif self.unpriced_tokens:
            lines.append(
                f"The price is unknown. For a cost, give {option('input_price')} and {option('output_price')}."
            )
        return "\n".join([*lines, *self.warnings])


def excerpt(raw: str) -> str:
    text = clean(raw)
    return f"{text[:60]} ... {text[-60:]}" if len(text) > 125 else text or "(empty)"


def size(call: Call) -> int:
    return 500 + sum(map(len, call.fields.values()))  # 500 for the prompt's own words


def trial_sample(pending: list[Call]) -> list[Call]:
    """From different items, so that one odd item does not decide the trial. The shortest call is among them, so that a
    trial fails for length only if every call would."""
    spread = list({call.item: call for call in pending[:2000]}.values())[: TRIAL_CALLS - 1]
    candidates = (*spread, min(pending, key=size), *pending[:TRIAL_CALLS])
    return list({call.cell: call for call in candidates}.values())[:TRIAL_CALLS]


def why_it_failed(tried: list[tuple[Call, Reply]], errors: list[CallError], *, proven: bool) -> RunStoppedError | None:
    """None if at least half of the trial's calls gave a score. `proven` means that earlier calls did."""
    unscored = Counter(reply.cause for _, reply in tried if reply.cause != Cause.SCORED)
    scored, calls = len(tried) - unscored.total(), len(tried) + len(errors)
    if 2 * scored >= calls:
        return None
    if len(errors) > unscored.total():
        reason, fault = str(errors[0]), errors[0].fault
    else:
        reason, fault = CURES[unscored.most_common(1)[0][0]], NO_VERDICTS
    if scored:
        reason = f"Only {scored} of the trial's {calls} calls gave a score. {reason}"
    may_pass = any(error.failure is Failure.RATE_LIMIT for error in errors)
    return RunStoppedError(reason, failed=not (scored or proven or may_pass), fault=fault)


def forecast(tried: list[tuple[Call, Reply]], pending: list[Call], left: int, endpoint: Endpoint) -> Trial:
    paid = [(call, reply) for call, reply in tried if reply.prompt_tokens] or tried
    asked = {call.cell for call, _ in tried}
    prompt_tokens = _prompt_tokens(paid, [size(call) for call in pending if call.cell not in asked])
    completion_tokens = left * sum(reply.completion_tokens for _, reply in paid) / len(paid)
    warnings = [CURES[cause] for cause in {reply.cause for _, reply in tried} & CURES.keys()]
    if any(reply.cut for _, reply in tried):
        warnings.append(f"The server counts far fewer tokens than were sent. {MAY_CUT}")
    return Trial(
        samples=tuple(
            (reply.raw, reply.cause.label if reply.value is None else f"{reply.value:.4g}") for _, reply in tried
        ),
        calls=left,
        tokens=round(prompt_tokens + completion_tokens),
        seconds=left * sum(reply.seconds for _, reply in paid) / len(paid) / endpoint.concurrency,
        completion_tokens=round(completion_tokens),
        warnings=tuple(f"Warning: {warning}" for warning in warnings),
    )


def _prompt_tokens(paid: list[tuple[Call, Reply]], sizes: list[int]) -> float:
    """The tokens of prompts of these sizes, by a line through the trial's. Its offset is the prompt's own words."""
    tried_sizes = [size(call) for call, _ in paid]
    tokens = [reply.prompt_tokens for _, reply in paid]
    if max(tried_sizes) < 1.1 * min(tried_sizes):  # too alike to show a slope
        return sum(sizes) * fmean(tokens) / fmean(tried_sizes)
    slope = max(0.0, linear_regression(tried_sizes, tokens).slope)
    offset = fmean(tokens) - slope * fmean(tried_sizes)
    return max(0.0, offset * len(sizes) + slope * sum(sizes))


def dollars(amount: float) -> str:
    if amount >= 0.1 or amount <= 0:
        return f"${amount:,.2f}"
    return f"${amount:.{max(4, -math.floor(math.log10(amount)))}f}"  # never all zeros


def estimated_part(usage: Usage) -> str:
    """What to add after a total, if some of it is a guess."""
    if not usage.estimated_calls:
        return ""
    return f" (with an estimate for {counted(usage.estimated_calls, 'call')} that the server gave no count for)"


def usage_in_words(usage: Usage) -> str:
    latency = f" of {usage.latency:.2f} s" if (usage.latency or 0) >= 0.005 else ""
    tokens = f", {usage.prompt_tokens:,} tokens in and {usage.completion_tokens:,} out" if usage.tokens else ""
    cost = "" if usage.cost is None else f", costing {dollars(usage.cost)}"
    return f"{usage.calls:,} calls{latency}{tokens}{cost}{estimated_part(usage)}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    seconds_left: float | None
    rate_limit_wait: float = 0  # seconds until the endpoint takes calls again

    def within(self, done_elsewhere: int, total_elsewhere: int) -> "Progress":
        """This progress as part of a larger run over several benchmarks."""
        done, total = self.done + done_elsewhere, self.total + total_elsewhere
        left = self.seconds_left and self.seconds_left * (total - done) / max(self.total - self.done, 1)
        return Progress(done, total, left, self.rate_limit_wait)

    def __str__(self) -> str:
        left = "" if self.seconds_left is None else f", about {duration(self.seconds_left)} left"
        wait = f", waiting {duration(self.rate_limit_wait)} for a rate limit" if self.rate_limit_wait >= 1 else ""
        return f"{self.done:,} of {self.total:,} calls{left}{wait}"


def at_each_tenth(say: Callable[[str], None]) -> Callable[[Progress], None]:
    """Reports progress in a few lines, where there is no bar to show it."""
    tenths: set[tuple[int, int]] = set()

    def show(progress: Progress) -> None:
        if (tenth := (progress.total, 10 * progress.done // progress.total)) not in tenths:
            tenths.add(tenth)
            say(str(progress))

    return show


@dataclass(frozen=True)
class Watcher:
    on_trial: Callable[[Trial], None] = lambda _: None
    on_progress: Callable[[Progress], None] = lambda _: None
    should_stop: Callable[[], bool] = lambda: False
    on_note: Callable[[str], None] = lambda _: None
    confirm: Callable[[str], bool] | None = None  # asks a question, where someone can answer
    on_reread: Callable[[int], None] = lambda _: None  # how many stored scores new rules are about to change
