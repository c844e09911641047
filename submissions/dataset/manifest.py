"""The two files that describe the whole dataset: its manifest, and an index of what changes with each publication."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from evaluator.core.comparisons import Comparisons
from evaluator.core.errors import check_format
from evaluator.core.results import Standing

FORMAT = 4
INDEX = "index.json.gz"
CARD = "README.md"
OVERALL = "overall/suite-1.parquet"


class Listing(BaseModel, frozen=True):
    """A benchmark's part of the manifest."""

    signature: str
    metrics: tuple[str, ...]
    judges: int
    checksum: str
    builtin: bool
    files: dict[str, str] = {}  # the checksum of each file but the scores

    @property
    def is_format_1(self) -> bool:
        return not self.files


class IndexRow(BaseModel, frozen=True):
    standings: dict[str, Standing]
    provenance: dict[str, Any] | None  # with the row's scores, enough to measure it again; None if it has none


class Summary(BaseModel, frozen=True):
    """A benchmark's part of the index."""

    checksum: str  # of the listing that it belongs to
    rows: dict[str, IndexRow]  # by id, best first
    comparisons: Comparisons


_LISTINGS = TypeAdapter(dict[str, Listing])
_SUMMARIES = TypeAdapter(dict[str, Summary])


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def compressed(content: bytes) -> bytes:
    """Gzip without a timestamp, so that the same content has the same checksum."""
    return gzip.compress(content, compresslevel=6, mtime=0)


def write_manifest(listings: Mapping[str, Listing]) -> bytes:
    benchmarks = {name: listing.model_dump() for name, listing in listings.items()}
    return json.dumps({"format": FORMAT, "benchmarks": benchmarks}, indent=2).encode()


def read_manifest(content: bytes) -> dict[str, Listing] | None:
    """None if it is damaged. A newer format is refused."""
    try:
        manifest = json.loads(content)
    except ValueError:
        return None
    if not isinstance(manifest, dict) or "format" not in manifest:
        return None
    check_format(manifest["format"], FORMAT, "The dataset")
    try:
        return _LISTINGS.validate_python(manifest.get("benchmarks"))
    except ValidationError:
        return None


def write_index(summaries: dict[str, Summary]) -> bytes:
    return compressed(_SUMMARIES.dump_json(summaries))


def read_index(content: bytes) -> dict[str, Summary]:
    """Empty if it is damaged."""
    try:
        return _SUMMARIES.validate_json(gzip.decompress(content))
    except (gzip.BadGzipFile, EOFError, zlib.error, ValidationError):
        return {}
