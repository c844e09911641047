"""What a board's first pass publishes. That takes seconds, so it is done once a run and then copied."""

import os
import shutil
from pathlib import Path
from unittest import mock

from filelock import FileLock

from submissions.board import Board
from submissions.state.settings import Settings
from tests.support import builtin


class Seeds:
    """Datasets of the built-in benchmarks, of `small`, and of both. The workers share `folder`."""

    def __init__(self, folder, small):
        self._small = str(small.folder)
        self._builtin, self._small_alone, self._both = folder / "builtin", folder / "small", folder / "both"
        with FileLock(folder / "lock"), mock.patch.dict(os.environ):
            os.environ.pop(builtin.LEFT_OUT, None)  # the first test to need the seeds may have set it
            if not (folder / "ready").exists():
                Board(Settings(home=self._builtin)).tick()
                self.plant(self._both, [])
                Board(Settings(home=self._both, benchmarks=[self._small])).tick()
                with builtin.left_out():
                    Board(Settings(home=self._small_alone, benchmarks=[self._small])).tick()
                (folder / "ready").touch()

    def dataset(self, benchmarks):
        """The dataset folder for a board that is given these benchmarks."""
        if self._small not in map(str, benchmarks):
            return self._builtin / "dataset"
        return (self._small_alone if builtin.LEFT_OUT in os.environ else self._both) / "dataset"

    def files(self, benchmarks):
        """The same, in the form that `hub.add` takes."""
        folder = self.dataset(benchmarks)
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")}

    def plant(self, home, benchmarks):
        """Gives a new home folder its dataset. One that exists is left as it is."""
        if not Path(home).exists():
            Path(home).mkdir(parents=True, mode=0o700)
            shutil.copytree(self.dataset(benchmarks), Path(home) / "dataset")
