"""The texts that a judge's page quotes."""

from collections.abc import Mapping
from functools import lru_cache

from evaluator.benchmarks.track import Track
from evaluator.core.errors import InputError

Responses = Mapping[tuple[str, str], str]


def quotable_responses(track: Track) -> Responses:
    """By instruction and system. Empty unless the texts are public and already here: a page starts no download."""
    if not track.benchmark.serves_texts or track.benchmark.needs_download:
        return {}
    try:
        return _responses(track)
    except InputError:  # the page is still worth showing without them
        return {}


@lru_cache(maxsize=4)
def _responses(track: Track) -> Responses:
    texts = track.benchmark.export()
    cells = zip(texts["instruction_id"], texts["system"], strict=True)
    return dict(zip(cells, texts["response"], strict=True))
