"""Files of models and their scores on another benchmark."""

import pytest

from evaluator import InputError
from evaluator.analysis.cross_track import read_model_scores
from tests.support.saved_files import LIMITS


@pytest.mark.parametrize(
    "text",
    [
        "Reward model;RewardBench\nx-7b;85,5\ny;70,25\n",
        "RewardBench,Reward model\n85.5,x-7b\n70.25,y\n",
        "Model,RewardBench,Remarks\nx-7b,85.5,new\ny,70.25,\n",
        ",RewardBench\nx-7b,85.5\ny,70.25\n",
        "Rank,Model,Score\n1,x-7b,85.5\n2,y,70.25\n",
    ],
)
def test_model_scores_are_found_by_what_columns_hold(saved, text):
    found = read_model_scores(saved(text), LIMITS, [])
    assert [(row.name, row.value) for row in found] == [("x-7b", 85.5), ("y", 70.25)]


def test_a_model_score_that_was_skipped_is_noted(saved):
    read_model_scores(saved("model,score,why\nx,1,a\nx,1,a\ny 2\n"), LIMITS, notes := [])
    assert len(notes) == 2
    assert "Skipped 1 line" in notes[0]
    assert "repeat" in notes[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x,85.5\ny,70\n", "no header"), ("model,a,b\nx,1,2\n", "two columns"), ("model,a\nx,1\n,2\n", "model is blank")],
)
def test_unclear_model_scores_are_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_model_scores(saved(text), LIMITS, [])
