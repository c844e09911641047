import importlib.util
import subprocess
import sys

import pandas as pd
import pytest

from tests.support.processes import JUDGEBOARD, ROOT

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
ONE_BY_ONE = f"""
import sys, pandas as pd, transformers as t
tokenizer = t.AutoTokenizer.from_pretrained("{MODEL}")
model = t.AutoModelForSequenceClassification.from_pretrained("{MODEL}")
for row in pd.read_parquet(sys.argv[1]).head(8).itertuples():
    print(model(**tokenizer(row.instruction, row.response, return_tensors="pt")).logits.item())
"""


@pytest.mark.heavy
def test_a_real_one_output_model_scores_in_batches_as_it_does_one_by_one(small, tmp_path, outside):
    if not importlib.util.find_spec("transformers"):
        pytest.skip("the reward extra is not installed")

    def output(*command):
        done = subprocess.run(command, env=outside, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    output(
        *JUDGEBOARD,
        "run",
        "--model",
        MODEL,
        "--realization",
        "reward",
        "--benchmark",
        small.folder,
        "--out",
        tmp_path / "s.csv",
    )
    expected = list(map(float, output(sys.executable, "-c", ONE_BY_ONE, small.folder / "texts.parquet").split()))
    scores = pd.read_csv(tmp_path / "s.csv")["score"]
    assert scores.count() == 96
    assert scores[:8].tolist() == pytest.approx(expected, abs=1e-3)
