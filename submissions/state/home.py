"""The home folder and what every part of the pipeline shares: settings, benchmarks, the queue and stored keys."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import BUILTIN
from evaluator.core.errors import InputError
from evaluator.core.files import write_durably
from evaluator.core.names import quoted
from evaluator.core.scores import Usage
from evaluator.sources.catalog import open_benchmark, public_benchmarks
from submissions.state.errors import RefusalError
from submissions.state.keys import Keys
from submissions.state.processes import Processes
from submissions.state.queue import Queue
from submissions.state.removal import Removal
from submissions.state.roster_file import Roster, read_roster_text
from submissions.state.run_folder import RunFolder
from submissions.state.settings import Settings
from submissions.state.submission import RunTotals, Submission

STANDBY = "Another board has taken over this dataset, so this one no longer accepts or publishes anything."


class Home:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.path = settings.home.resolve()
        self.benchmarks = open_benchmarks(settings)
        self.roster = open_roster(settings, self.benchmarks)
        self.processes = Processes(settings)
        try:
            self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
            (self.path / "locks").mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(
                f"The home folder {self.path} cannot be made ({error.strerror}). Set JUDGEBOARD_HOME."
            ) from None
        with self.lock("setup"):
            self.queue = Queue(self.path / "board.sqlite")
            self.keys = Keys(settings, self.queue)
            self.keys.migrate(self.path / "secret")

    def benchmark(self, name: str | None) -> Benchmark:
        """The served benchmark of that name, or the default one."""
        if not name:
            return next(iter(self.benchmarks.values()))
        if name not in self.benchmarks:
            raise RefusalError(
                404, f"There is no benchmark {quoted(name)}. Choose one of {', '.join(self.benchmarks)}."
            )
        return self.benchmarks[name]

    def title_of(self, name: str) -> str:
        """A benchmark that is no longer served goes by its name."""
        benchmark = self.benchmarks.get(name)
        return benchmark.manifest.title if benchmark else name

    def on_benchmark(self, submission: Submission, benchmark: str, text: str) -> str:
        """Names the benchmark in a message, if the submission has several."""
        return f"On {self.title_of(benchmark)}: {text}" if len(submission.parts) > 1 else text

    def serves(self, submission: Submission) -> bool:
        return all(name in self.benchmarks for name in submission.benchmarks)

    def run_file(self, stem: str) -> Path:
        return self.path / f"{stem}.sqlite"

    def run_folder(self, submission_id: str) -> RunFolder:
        return RunFolder(self.path / "runs" / submission_id)

    def spent(self, submission: Submission) -> Usage:
        return self.run_folder(submission.id).spent(submission)

    def tally(self, submission: Submission, *, ask_again: bool = False) -> RunTotals:
        return self.run_folder(submission.id).tally(submission, self.benchmarks, ask_again=ask_again)

    def run_lock(self, submission_id: str) -> AbstractContextManager[object]:
        """Held by whoever writes a submission's run files. Raises Timeout at once if another has it."""
        return self.lock(f"run-{submission_id}").acquire(timeout=0)

    def lock(self, name: str) -> BaseFileLock:
        """Held across processes, and freed by the system if its holder is killed."""
        return FileLock(self.path / "locks" / name)

    @property
    def standby(self) -> bool:
        """Whether another board has taken over the Hub repos."""
        return bool(self.settings.dataset and self.queue.facts().standby)

    def check_accepting(self) -> None:
        if self.standby:
            raise RefusalError(503, f"{STANDBY} Reload the page to reach the new one.")

    def check_roster_key(self) -> None:
        """A Space starts without it, since nobody is there to read the error. Its health then says what is wrong."""
        if self.roster and self.roster.key_problem and not self.settings.on_space:
            raise InputError(self.roster.key_problem)

    def reached_hub(self, submission: Submission) -> bool | None:
        """Whether a submission's latest change is in the backup. None without a Hub dataset."""
        if not self.settings.dataset:
            return None
        return self.queue.local(submission.id).synced >= submission.requested

    def is_durable(self, submission: Submission) -> bool:
        """Whether a submission's latest change is stored as safely as the dataset is."""
        return self.reached_hub(submission) is not False

    def durable_removals(self) -> list[Removal]:
        return self.queue.removals(synced=True if self.settings.dataset else None)

    @contextmanager
    def storing_uploads(self) -> Iterator[Callable[[Submission, Mapping[str, bytes]], None]]:
        """A transaction, with a function that stores a submission's scores by benchmark. A failure leaves no file."""
        stored = []

        def store(submission: Submission, packed: Mapping[str, bytes]) -> None:
            stored.append(submission.id)
            for part in submission.parts:
                if part.benchmark in packed:
                    write_durably(self.path / submission.upload_path(part), packed[part.benchmark])

        try:
            with self.queue.transaction():
                yield store
        except Exception:
            for submission_id in stored:
                self.delete_unused_files(submission_id)
            raise

    def delete_unused_files(self, submission_id: str) -> None:
        with self.queue.transaction():  # so that a replacement cannot arrive in between
            submission = self.queue.get(submission_id)
            uploads = self.path / "uploads" / submission_id
            if submission is None:
                shutil.rmtree(uploads, ignore_errors=True)
                return
            needed = {self.path / path for path in submission.uploads}
            for file in set(uploads.glob("*")) - needed:
                file.unlink()
            if not needed:
                shutil.rmtree(uploads, ignore_errors=True)
            if submission.status == "withdrawn":
                self._delete_calls(submission)

    def _delete_calls(self, submission: Submission) -> None:
        """Deletes the run files, and keeps their cost. A run that is still stopping does this itself when it ends."""
        with suppress(Timeout), self.run_lock(submission.id):
            if (spent := self.spent(submission)) != submission.spent_on_deleted:
                changes = {"spent_on_deleted": spent, "tally": None, "deletions": submission.deletions + 1}
                self.queue.save(submission.model_copy(update=changes))
            shutil.rmtree(self.run_folder(submission.id).path, ignore_errors=True)


def open_roster(settings: Settings, benchmarks: Mapping[str, Benchmark]) -> Roster | None:
    text = roster_text(settings)
    return None if text is None else Roster.parse(text, benchmarks, str(settings.roster or "The roster"))


def roster_text(settings: Settings) -> str | None:
    if settings.roster:
        return read_roster_text(settings.roster)
    return settings.roster_text.get_secret_value() if settings.roster_text else None


def open_benchmarks(settings: Settings) -> dict[str, Benchmark]:
    """The benchmarks that the settings name, and then the other public ones."""
    benchmarks: dict[str, Benchmark] = {}
    for name_or_folder in settings.benchmarks:
        benchmark = open_benchmark(name_or_folder, settings)
        first = benchmarks.setdefault(benchmark.name, benchmark)
        if first.folder.resolve() != benchmark.folder.resolve():
            raise InputError(f"Two benchmarks are named {benchmark.name}. Create one again with another --name.")
    for name in public_benchmarks():
        if name not in benchmarks:
            benchmarks[name] = open_benchmark(BUILTIN / name, settings)
    return benchmarks
