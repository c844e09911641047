"""Watches a process's memory."""

import threading
import time

import numpy as np
import psutil


class MemoryWatch:
    def __init__(self, pid):
        self._process, self._samples = psutil.Process(pid), []
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        while self._process.is_running() and (size := self._size()):
            self._samples.append((time.monotonic(), size))
            time.sleep(0.5)

    def _size(self):
        try:
            return self._process.memory_info().rss
        except psutil.NoSuchProcess:
            return 0

    def by_fifths(self, start, end):
        """The median size over each fifth of a span of time."""
        sizes = [size / 1e6 for at, size in self._samples if start <= at <= end]
        return " ".join(f"{np.median(part):.0f}" for part in np.array_split(sizes, 5)) + " MB"
