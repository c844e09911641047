"""A place where files change together or not at all, and the folder kind."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from evaluator.core.files import write_durably
from submissions.state.errors import ConflictError, UnavailableError

MANIFEST = "manifest.json"
Files = Mapping[str, bytes | None]  # None deletes


@dataclass(frozen=True)
class Head:
    revision: str | None
    files: frozenset[str] = frozenset()

    def after(self, revision: str, changes: Files) -> "Head":
        return Head(revision, frozenset(path for path in {*self.files, *changes} if changes.get(path, b"") is not None))


class Repo(Protocol):
    def head(self) -> Head: ...

    def read(self, path: str, revision: str | None) -> bytes: ...

    def commit(self, files: Files, parent: Head, message: str) -> Head:
        """Raises ConflictError unless `parent` is still the head."""


class FolderRepo:
    """A commit is staged beside the folder and then moved in. The next caller finishes one that a crash cut short."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._staged = folder, folder.with_name(f".{folder.name}-staged")
        self._lock = FileLock(folder.with_name(f".{folder.name}.lock"))

    def head(self) -> Head:
        try:
            with self._lock:
                self._finish()
                files = frozenset(file.relative_to(self._folder).as_posix() for file in self._folder.rglob("*.*"))
                return Head(self._revision(), files)
        except OSError as error:
            raise UnavailableError(f"The dataset folder cannot be read: {error.strerror}.") from error

    def read(self, path: str, revision: str | None) -> bytes:
        try:
            return (self._folder / path).read_bytes()
        except OSError as error:
            raise UnavailableError(f"The dataset's {path} cannot be read: {error.strerror}.") from error

    def commit(self, files: Files, parent: Head, message: str) -> Head:
        try:
            with self._lock:
                self._finish()
                if self._revision() != parent.revision:
                    raise ConflictError("The dataset changed meanwhile.")
                plan = [
                    (path, content is not None)
                    for path, content in sorted(files.items(), key=lambda each: each[0] == MANIFEST)
                ]
                for number, (path, _) in enumerate(plan):
                    write_durably(self._staged / str(number), files[path] or b"")
                write_durably(self._staged / "plan.json", json.dumps(plan).encode())
                self._finish()
                return parent.after(self._revision() or "", files)
        except OSError as error:
            raise UnavailableError(f"The dataset folder cannot be written: {error.strerror}.") from error

    def _revision(self) -> str | None:
        manifest = self._folder / MANIFEST
        return hashlib.sha256(manifest.read_bytes()).hexdigest() if manifest.exists() else None

    def _finish(self) -> None:
        if (plan := self._staged / "plan.json").exists():
            for number, (path, written) in enumerate(json.loads(plan.read_bytes())):
                target, staged = self._folder / path, self._staged / str(number)
                if not written:
                    target.unlink(missing_ok=True)
                elif staged.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(staged, target)
            plan.unlink()
        shutil.rmtree(self._staged, ignore_errors=True)
