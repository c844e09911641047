"""SummEval (Fabbri et al., arXiv 2007.12626) as Shen et al. split it, with the judges of Calderon et al."""

import json
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import pandas as pd

from evaluator.benchmarks.downloads import Upstream
from evaluator.benchmarks.source import RatedSource
from evaluator.benchmarks.track import Track
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources.public import PublicBenchmark, Release, released_judge

SYSTEM_CHECKSUMS = {
    "M8": "42fc0beefc741046a45d6b0b275f53d4a8dacf6d8fad61018dd2749cf6cae55f",
    "M9": "d535fd61bc458e738d4bbeeb9b99306e6c5305f8895bd7d9e7cc919d4092b1ff",
    "M10": "97fcbe959263a1194c12ec68de0779d121aa0d8b626355406dad332d97cdb647",
    "M11": "316d600477d1ddcc734a2e0495414befa7f9561fe272e16a007bf1adadd9dd85",
    "M12": "41e1fabd1326f4e6dbfaee5df74abbd3f93abb4aa70d80b06201ba64518a61a8",
    "M13": "6e54a047c75810271ce2ffe67351d0739f71976ef634583e5ab3564594d988de",
    "M14": "f340a99d998602c1f7a044c0cc8d7115a3ed6ffe940c1c5174eb35da6a051b40",
    "M15": "853c9d61f904bfdfa43fea7c22a2b7b54460484a47cff8fcc127c6434d1ed6d0",
    "M17": "9186137414e04595b3974a191c0cc590508087bc9ccd3f9edca891539308e75d",
    "M20": "b8a7d20201445c37b0351b587d5918fbe5501910f088bb752d14adcf86e272a6",
    "M22": "055c5ca4e051b95697a85332a2d43bd4cc49a7b20db44297fded88edec4db3b3",
    "M23": "a6c765629284a22731ceda3bf0bf2316dc60371a0d9def141ba7f4b688dbdd60",
}
SUMMEVAL = Upstream(
    "DAMO-NLP-SG/LLM_summeval",
    "bd7dde15817a88940c17574973ff03e750356daa",
    on_hub=False,
    checksums={
        f"model_output_annotations/{system}_outputs_annotations.jsonl": checksum
        for system, checksum in SYSTEM_CHECKSUMS.items()
    },
)
JUDGES_PATH = "data/summeval/llm_annotations.json"
ALT_TEST = Upstream(
    "nitaytech/AltTest",
    "18428b1f4f34ac61c4978bc180263b90111e7337",
    on_hub=False,
    checksums={JUDGES_PATH: "a6200543db890e4691eca3620ad6f1627fc7a22fee5a0139bc9805e388fb1d90"},
)
CREDIT = (
    "Released by Calderon et al. (arXiv 2501.10970), whose files give no model version or size. "
    "A score is the mean of four ratings from 1 to 5, asked for with their prompts."
)


class SummEval(PublicBenchmark, RatedSource):
    name = "summeval"
    position = 20
    key = SUMMEVAL.repo
    upstream = SUMMEVAL
    required = tuple(SUMMEVAL.checksums)
    screened = True

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        records = (json.loads(line) for path in self.required for line in SUMMEVAL.read(path, settings).splitlines())
        return pd.DataFrame(
            {
                "instruction_id": record["id"],
                "system": record["model_id"],
                "instruction": f"Summarise this news article.\n\n{record['text']}",
                "response": record["decoded"],
                "score": fmean(rating for expert in record["expert_annotations"] for rating in expert.values()),
            }
            for record in records
        )

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        yield Release("SummEval's judges", ALT_TEST, (JUDGES_PATH,), _read_judges)


def _read_judges(_: Release, track: Track) -> list[Scores]:
    judges = []
    for name, ratings in json.loads(ALT_TEST.read(JUDGES_PATH, track.settings)).items():
        by_response: dict[tuple[str, str], list[int]] = defaultdict(list)
        for key, rating in ratings.items():
            article, system, _criterion = key.split("__")
            if system in SYSTEM_CHECKSUMS:  # four more systems have no texts here
                by_response[article, system].append(rating)
        rows = [(*response, fmean(given)) for response, given in by_response.items()]
        judge = Judge(name=name, realization="likert", version_unknown=True, notes=(CREDIT,))
        judges.append(released_judge(track, judge, pd.DataFrame(rows, columns=["instruction_id", "system", "score"])))
    return judges


BENCHMARKS = [SummEval()]
