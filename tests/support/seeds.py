"""What a board's first pass publishes. That takes seconds, so it is done once a run and then copied."""

import shutil
from pathlib import Path

from filelock import FileLock

from submissions.board import Board
from submissions.state.settings import Settings


class Seeds:
    """Two datasets: the built-in benchmarks alone, and those with `small`. The workers share `folder`."""

    def __init__(self, folder, small):
        self._small = str(small.folder)
        self._builtin, self._with_small = folder / "builtin", folder / "with-small"
        with FileLock(folder / "lock"):
            if not (folder / "ready").exists():
                Board(Settings(home=self._builtin)).tick()
                self.plant(self._with_small, [])
                Board(Settings(home=self._with_small, benchmarks=[self._small])).tick()
                (folder / "ready").touch()

    def dataset(self, benchmarks):
        """The dataset folder for a board that is given these benchmarks."""
        return (self._with_small if self._small in map(str, benchmarks) else self._builtin) / "dataset"

    def files(self, benchmarks):
        """The same, in the form that `hub.add` takes."""
        folder = self.dataset(benchmarks)
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")}

    def plant(self, home, benchmarks):
        """Gives a new home folder its dataset. One that exists is left as it is."""
        if not Path(home).exists():
            Path(home).mkdir(parents=True, mode=0o700)
            shutil.copytree(self.dataset(benchmarks), Path(home) / "dataset")
