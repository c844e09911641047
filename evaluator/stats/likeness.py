"""How alike two judges' scores are, cell by cell."""

import numpy as np
import pandas as pd

from evaluator.stats.arrays import Floats, mean_of_defined, ratio
from evaluator.stats.resampling import SEED

SKETCH_CELLS = 512


def spearman(first: Floats, second: Floats) -> float:
    """Over the cells that both score."""
    both = ~np.isnan(first + second)
    ranks = pd.DataFrame({"first": first[both], "second": second[both]}).rank().to_numpy().T
    return float(correlations(ranks[0], ranks[1:])[0])


def sketch(values: Floats) -> Floats:
    """The ranks of a fixed sample of cells: enough to find likely copies without fetching every judge's scores."""
    sample = np.random.RandomState(SEED).permutation(values.size)[:SKETCH_CELLS]
    return pd.Series(values.ravel()[sample]).rank().to_numpy(np.float32)


def correlations(vector: Floats, rows: Floats) -> Floats:
    """Pearson's correlation of a vector with each row, over the entries that both have."""
    both = ~np.isnan(vector + rows)
    mine, theirs = (np.where(both, each, np.nan) for each in (vector, rows))
    mine, theirs = (np.nan_to_num(each - mean_of_defined(each, axis=1)[:, None]) for each in (mine, theirs))
    return ratio((mine * theirs).sum(axis=1), np.sqrt((mine**2).sum(axis=1) * (theirs**2).sum(axis=1)))
