"""Wires a board together: its home folder, its storage and its worker. The site and the commands start here."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from submissions.dataset.layout import Leaderboard, rank
from submissions.dataset.storage import FolderStorage, Storage
from submissions.hub.storage import HubStorage
from submissions.state.home import Home
from submissions.state.settings import Settings
from submissions.worker.importing import Importer
from submissions.worker.jobs import Health
from submissions.worker.measuring import PanelMeasurer, placeholder_entries
from submissions.worker.roster.listing import Listing, stored_listing
from submissions.worker.roster.view import RosterView, view_of
from submissions.worker.schedule import Worker


class Board:
    def __init__(self, settings: Settings) -> None:
        self.home = Home(settings)
        self.storage: Storage = HubStorage(self.home) if settings.dataset else FolderStorage(self.home)
        self.dataset = self.storage.dataset
        self.worker = Worker(self.home, self.storage)
        self.panels = PanelMeasurer(self.home, self.dataset)
        self.importer = Importer(self.home, self.worker)
        self._unpublished: dict[str, Leaderboard] = {}

    def leaderboard(self, name: str | None) -> Leaderboard:
        """What the dataset holds; until it holds anything, the reported and shipped rows."""
        benchmark = self.home.benchmark(name)
        published = self.dataset.snapshot.leaderboards.get(benchmark.name)
        if published and published.entries:
            return published
        if benchmark.name not in self._unpublished:
            self._unpublished[benchmark.name] = rank(benchmark, placeholder_entries(benchmark), "unpublished")
        return self._unpublished[benchmark.name]

    def health(self) -> Health:
        not_imported = tuple(fault.text for fault in self.importer.faults)
        imports = {"importing": self.importer.running, "not_imported": not_imported}
        return self.worker.monitor.health(self.roster_problems()).model_copy(update=imports)

    def roster_view(self, listing: Listing | None = None) -> RosterView | None:
        """None without a roster. The plan rests on the list that was last read, unless another is given."""
        if (roster := self.home.roster) is None:
            return None
        listing = listing or stored_listing(self.home)
        return view_of(self.home, roster, listing, self.worker.allowance.left(), self.roster_problems())

    def roster_problems(self) -> tuple[str, ...]:
        return self.worker.keeper.problems() if self.worker.keeper else ()

    def notices(self) -> tuple[str, ...]:
        """What visitors should know of the board's health."""
        return self.worker.monitor.notices()

    def load(self) -> None:
        """Reads the dataset and the queue, and publishes nothing."""
        self.worker.load()

    def tick(self, *, with_runs: bool = True) -> None:
        """Does all that is waiting, then returns. Raises UnavailableError if the dataset cannot be reached."""
        self.worker.tick(with_runs=with_runs)

    def serving(self, extra_jobs: Mapping[Callable[[], None], float] | None = None) -> AbstractContextManager[None]:
        """Works on a schedule until the block ends. Each of `extra_jobs` repeats at its own interval, in seconds."""
        return self.worker.running(extra_jobs or {})
