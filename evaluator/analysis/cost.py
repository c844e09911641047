"""What a judge costs, in a unit that compares across benchmarks and between full and partial runs."""

from evaluator.benchmarks.track import Track
from evaluator.core.results import Result


def response_count(track: Track) -> int:
    """How many responses a full run judges. A pair holds two."""
    return track.asker.call_count("numeric")  # this realization asks once for each response


def cost_per_thousand(result: Result, responses: int) -> float | None:
    """Dollars for a thousand judged responses, on a benchmark of that many. Calls that gave no score still cost."""
    usage = result.judge.usage
    if usage is None or usage.cost is None or not result.coverage:
        return None
    return 1000 * usage.cost / (result.coverage * responses)
