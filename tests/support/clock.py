"""A running clock that a test can move, for itself and for the boards that it has forked."""

import os
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import time_machine

VARIABLE = "TESTS_CLOCK"  # a file that holds how far the clock is ahead of `time.monotonic`, which processes share
POLL_SECONDS = 0.02


class Clock:
    def __init__(self, file, traveller):
        self.file, self._traveller = file, traveller
        self.shift(0)

    @property
    def now(self):
        return datetime.now(UTC)

    def move_to(self, moment):
        self.shift(moment.timestamp() - time.time())

    def shift(self, seconds):
        self._traveller.shift(seconds)
        (draft := self.file.with_suffix(".new")).write_text(str(time.time() - time.monotonic()))
        draft.replace(self.file)


def follow():
    """Keeps this process on the test's clock, if it has one."""
    if VARIABLE not in os.environ:
        return
    file = Path(os.environ[VARIABLE])
    ahead = float(file.read_text())
    traveller = time_machine.travel(ahead + time.monotonic()).start()
    time.time()  # it runs from its first reading

    def keep_up(ahead):
        while True:
            time.sleep(POLL_SECONDS)
            before, ahead = ahead, float(file.read_text())
            traveller.shift(ahead - before)

    threading.Thread(target=keep_up, args=(ahead,), daemon=True).start()
