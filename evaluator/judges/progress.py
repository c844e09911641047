"""What a run tells its watcher: the trial's forecast, then how far it has come."""

from collections.abc import Callable
from dataclasses import dataclass

from evaluator.names import clean


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    seconds_left: float | None

    def __str__(self) -> str:
        left = "" if self.seconds_left is None else f", about {duration(self.seconds_left)} left"
        return f"{self.done:,} of {self.total:,} calls{left}"


@dataclass(frozen=True)
class Trial:
    """A few real replies with what was read from each, and a forecast for the calls still to make."""

    samples: tuple[tuple[str, str], ...]
    calls: int
    tokens: int
    seconds: float
    cost: float | None
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"Trial of {len(self.samples)} calls:"]
        lines += [f"  {read}  <-  {excerpt(raw)}" for raw, read in self.samples]
        cost = "" if self.cost is None else f", costing about {self.cost:,.2f}"
        lines.append(
            f"Still to do: {self.calls:,} calls, about {self.tokens:,} tokens and {duration(self.seconds)}{cost}."
        )
        return "\n".join([*lines, *self.warnings])


def excerpt(raw: str) -> str:
    text = clean(raw)
    return f"{text[:60]} ... {text[-60:]}" if len(text) > 125 else text or "(empty)"


@dataclass(frozen=True)
class Watcher:
    on_trial: Callable[[Trial], None] = lambda _: None
    on_progress: Callable[[Progress], None] = lambda _: None
    should_stop: Callable[[], bool] = lambda: False
