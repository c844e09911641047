"""BASSE (Barnes et al., arXiv 2503.17039): the coherence of news summaries in Spanish and in Basque."""

import io
import json
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import pandas as pd

from evaluator.benchmarks.downloads import Upstream
from evaluator.benchmarks.source import RatedSource
from evaluator.benchmarks.track import Track
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources.public import PublicBenchmark, Release, released_judge

REPO = "hitz-zentroa/summarization"
REVISION = "7e95b6fb42da56859fea61c17bd6528c6fcae8b3"
DATA_CHECKSUMS = {
    "es": "4027eeeafc030340519434de79e3a028ed20127553df869a548687cb240a36b0",
    "eu": "07d2dca93867960c31e6a4e6626f7d456ff1e59373fd829ea01d8154044f2de7",
}
JUDGE_CHECKSUMS = {
    "es": {
        "gpt-4o": "dbbad1889c7a7db1e536007c598726f58eccf3645921c321075570677a02b077",
        "gpt-4o-mini": "fda0f220d807f866cd858a86e2b85182be27bb05a842dc429c30eba1dec8581d",
        "Qwen2.5-7B-Instruct": "18a1bc0d8992a8a2b29e6993fbc80c4ddeff722b1e022de7e78c86c927d52bc6",
        "prometheus": "d9b12acd88bceb3eb086cfbf82520702acbbafa891e400620f4fb4adb83e82c9",
        "prometheus-8-7b": "7b2f451caefb834df2d8d3c4d84e7bcfabf68e14e52ed176793dcc0bf40a236a",
        "selene": "758979292ba550bac605718816e60e9a749c7544c5e84304a628ec03d1dd5bfd",
    },
    "eu": {
        "gpt-4o": "dc13cd78471949810bb09006fedd5d3f71dda3d95dae527bdcca6160066a598f",
        "gpt-4o-mini": "ca2740b3d5a9263d3815fc04a3ca5bc7e37f0757ef1bc76c9e71bd5d59686e3a",
        "Qwen2.5-7B-Instruct": "34dcac3e45441b95f3492787ee00724619b4f07a99170d9e71e94717b4bbbd08",
        "prometheus": "d4ea9f4224ef2a752f08aafea040943114eaed27ae009f0108cf8a063e953429",
        "prometheus-8-7b": "4b6a425c58779dfc21649670cd2af66dc01fd4f6e0003a027e5e32c234f0dbd1",
        "selene": "d2496b6d10d9642cdec0f4ed3440dd88dba0abd1e0909f47c9b7332ef2dd5013",
    },
}
# What the released names say for certain. The others do not give a version.
KNOWN_MODELS = {"Qwen2.5-7B-Instruct": {"size": 7.0, "open_weights": True}}
CREDIT = (
    "Released by Barnes et al. (arXiv 2503.17039). It rated coherence from 1 to 5 with their prompt, "
    "and also saw reference summaries, which a run here does not."
)


class Basse(PublicBenchmark, RatedSource):
    screened = True

    def __init__(self, code: str, language: str, position: int) -> None:
        self.name, self.position, self.key = f"basse-{code}", position, f"{REPO}/{code}"
        self._language = language
        self._data_path = f"data/{code}/BASSE.{code}.jsonl"
        self._judge_paths = {judge: f"pred/judges/{code}/{judge}/Coherence.csv" for judge in JUDGE_CHECKSUMS[code]}
        checksums = {path: JUDGE_CHECKSUMS[code][judge] for judge, path in self._judge_paths.items()}
        checksums[self._data_path] = DATA_CHECKSUMS[code]
        self.upstream = Upstream(REPO, REVISION, on_hub=False, checksums=checksums)
        self.required = (self._data_path,)

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "instruction_id": article["idx"],
                "system": system,
                "instruction": f"Summarise this news article in {self._language}.\n\n{article['original_document']}",
                "response": summary["summ"],
                "score": fmean(summary["anns"]["Coherence"]),
            }
            for article in self._articles(settings)
            for system, summary in article["model_summaries"].items()
            if system != "subhead" and not system.startswith("human-")  # no judge scored these
        )

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        paths = tuple(self._judge_paths.values())
        yield Release(f"BASSE's judges in {self._language}", self.upstream, paths, self._read_judges)

    def _articles(self, settings: EvaluatorSettings) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.upstream.read(self._data_path, settings).splitlines()]

    def _read_judges(self, _: Release, track: Track) -> list[Scores]:
        ids = [article["idx"] for article in self._articles(track.settings)]
        judges = []
        for name, path in self._judge_paths.items():
            rows = pd.read_csv(io.BytesIO(self.upstream.read(path, track.settings)))
            # The files have no ids: each system's rows follow the order of the articles.
            articles = [ids[position] for position in rows.groupby("model").cumcount()]
            cells = pd.DataFrame({"instruction_id": articles, "system": rows["model"], "score": rows["score"]})
            judge = Judge(name=name, realization="likert", version_unknown=name not in KNOWN_MODELS, notes=(CREDIT,))
            judges.append(released_judge(track, judge.model_copy(update=KNOWN_MODELS.get(name)), cells))
        return judges


BENCHMARKS = [Basse("es", "Spanish", 30), Basse("eu", "Basque", 31)]
