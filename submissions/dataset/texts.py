"""A benchmark's texts as files to download. They can be large, so each is written once into the home folder."""

import hashlib
import json
from pathlib import Path

from evaluator.benchmarks.track import Track
from evaluator.core.files import write_durably
from submissions.state.home import Home


def texts_file(home: Home, track: Track, extension: str) -> Path:
    """The texts as `parquet` or `jsonl`. Downloads them from their source if need be."""
    version = hashlib.sha256(f"{track.benchmark.digest} {track.asker.texts_id('reward')}".encode()).hexdigest()[:12]
    path = home.path / "texts" / track.name / f"{version}.{extension}"
    with home.lock(f"texts-{track.name}"):
        if not path.exists():
            texts = track.benchmark.export()
            if extension == "parquet":
                content = texts.to_parquet(index=False, compression="zstd")
            else:
                content = b"".join(f"{json.dumps(row)}\n".encode() for row in texts.to_dict("records"))
            for outdated in path.parent.glob(f"*.{extension}"):
                outdated.unlink()
            write_durably(path, content)
    return path
