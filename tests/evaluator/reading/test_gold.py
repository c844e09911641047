"""Gold files that could pass for something else."""

import numpy as np
import pytest

from evaluator import InputError, create_benchmark
from evaluator.ranking.gold_files import read_gold
from evaluator.reading.columns import Vocabulary
from tests.support.saved_files import LIMITS, RANKS


@pytest.mark.parametrize(
    "text",
    [
        'model_a,model_b,wins_a,wins_b,ties\nx,y,"1,000",20,5\ny,z,7,3,0',
        "model_a;model_b;wins_a;wins_b;ties\nx;y;1.000;20;5\ny;z;7;3;0",
        "model_a,model_b,wins_a,wins_b,ties\nx,y,1000.000,20.000,5.000\ny,z,7.000,3.000,0.000",
        "model_a,model_b,a_wins,b_wins,draws\nx,y,1000,20,5\ny,z,7,3,",
        "model_a,model_b,winner,count\nx,y,x,1000\nx,y,y,20\nx,y,tie,5\ny,z,y,7\ny,z,z,3",
    ],
)
def test_battle_counts_equal_their_clean_twin(saved, text):
    clean = "model_a,model_b,wins_a,wins_b,ties\nx,y,1000,20,5\ny,z,7,3,0"
    gold, twin = (read_gold(saved(each), LIMITS, Vocabulary(), []) for each in (text, clean))
    np.testing.assert_array_equal(gold.ratings, twin.ratings)


def test_battles_that_do_not_count_are_noted(saved):
    read_gold(saved("model_a,model_b,wins_a,wins_b\nx,x,1,1\nx,y,2,"), LIMITS, Vocabulary(), notes := [])
    assert notes[:2] == ["Left out 1 row of a system against itself.", "Read 1 blank count as 0."]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("system,rating\nx,1.200\ny,987\nz,950", "line 2: the rating '1.200' looks like thousands"),
        ("model_a,model_b,winner\nB,A,A\nB,C,A", "a side in line 3"),
        ("id,x,y,z\n1,1,2,3\n2,3,2,3\nTotal,4,4,6", "line 4: 'Total' looks like a summary"),
    ],
)
def test_an_ambiguous_gold_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_gold(saved(text), LIMITS, Vocabulary(), [])


def test_the_chosen_column_is_the_gold_and_a_slip_is_named(saved, tmp_path):
    file = saved("system,rating,mine\nx,1200,3\ny,1100,2\nz,1000,1")
    assert read_gold(file, LIMITS, Vocabulary({"rank": "mine"}), []).ratings.tolist() == [-3, -2, -1]
    with pytest.raises(InputError, match="no column 'mien'"):
        create_benchmark(tmp_path / "new", file, scores=RANKS.assign(id=1, score=1), columns={"rank": "mien"})
