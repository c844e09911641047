"""Where a public benchmark's data comes from. It is other people's, so it is downloaded and never shipped."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import pandas as pd

from evaluator.benchmarks.downloads import Upstream
from evaluator.benchmarks.texts import Texts
from evaluator.core.settings import EvaluatorSettings


class DataSource:
    key: str  # what a manifest's `upstream` says
    upstream: Upstream
    required: tuple[str, ...] = ()  # the files without which no judge can be measured

    def is_downloaded(self, settings: EvaluatorSettings) -> bool:
        return all(self.upstream.on_disk(path, settings) for path in self.required)

    def download(self, settings: EvaluatorSettings) -> None:
        for path in self.required:
            self.upstream.fetch(path, settings)


class ResponseSource(DataSource, ABC):
    """The source of a system-ranking benchmark."""

    @abstractmethod
    def texts(self, systems: Sequence[str], settings: EvaluatorSettings) -> Texts: ...


class RatedSource(ResponseSource):
    """A source in which people rated each response."""

    @abstractmethod
    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        """A row a response: instruction_id, system, instruction, response, and people's score."""

    def texts(self, systems: Sequence[str], settings: EvaluatorSettings) -> Texts:
        responses = self.rated_responses(settings)
        return Texts.from_frame(responses[responses["system"].isin(systems)])
