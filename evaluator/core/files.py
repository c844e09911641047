"""Writing and reading the files that Judgeboard keeps for itself."""

import os
import tempfile
from pathlib import Path

import pandas as pd

DRAFT_SUFFIX = ".judgeboard-draft"


def write_durably(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Afterwards the file is whole and on disk; after a crash, it is that or as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=DRAFT_SUFFIX)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)  # on a full disk, it holds the last of the room
        raise
    if os.name == "posix":  # the new name is on disk only once its folder is
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def read_text_csv(path: Path) -> pd.DataFrame:
    """One of our own CSV files, with ids such as 007 and NA kept as text."""
    return pd.read_csv(path, dtype=str, keep_default_na=False)
