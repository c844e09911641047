"""How much of a judge's scoring goes with surface features of the responses."""

from dataclasses import dataclass

import numpy as np
import scipy

from evaluator.stats.arrays import Floats, mean_of_defined


@dataclass(frozen=True)
class StyleFit:
    """`share` is of the variance within instructions. `own_share` is what is left once systems' levels are allowed
    for, since better systems may simply write more; `adjusted` has that part taken out."""

    share: float
    own_share: float
    p_value: float
    correlations: Floats
    adjusted: Floats


def fit_style(values: Floats, features: Floats) -> StyleFit | None:
    """`features` is feature x instruction x system. None if the scores never vary within a system."""
    scored = ~np.isnan(values)
    stacked = np.where(scored, np.concatenate([values[None], features]), np.nan)
    stacked = stacked - mean_of_defined(stacked, axis=2)[:, :, None]
    within = stacked[:, scored]
    for _ in range(1 if scored.all() else 10):  # with gaps, one pass does not remove both kinds of level
        stacked -= mean_of_defined(stacked, axis=1)[:, None, :]
        stacked -= mean_of_defined(stacked, axis=2)[:, :, None]
    own = stacked[:, scored]
    freedom = scored.sum() - scored.any(axis=1).sum() - values.shape[1] + 1 - len(features)
    if freedom < 1 or own[0] @ own[0] <= 1e-18 * np.nansum(values**2):
        return None
    slopes, own_share = _regress(own)
    explained = own_share / len(features) / max((1 - own_share) / freedom, 1e-300)
    lengths = np.sqrt((own**2).sum(axis=1))
    return StyleFit(
        share=_regress(within)[1],
        own_share=own_share,
        p_value=float(scipy.special.fdtrc(len(features), freedom, explained)),
        correlations=own[1:] @ own[0] / np.maximum(lengths[1:] * lengths[0], 1e-300),
        adjusted=values - np.tensordot(slopes, features, axes=1),
    )


def _regress(rows: Floats) -> tuple[Floats, float]:
    """The slopes of the first row on the others, and the share of its variance that they explain."""
    slopes = np.linalg.lstsq(rows[1:].T, rows[0])[0]
    residuals = rows[0] - slopes @ rows[1:]
    return slopes, float(np.clip(1 - residuals @ residuals / (rows[0] @ rows[0]), 0, 1))
