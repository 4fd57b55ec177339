"""Means and ratios with 95% intervals, over draws and seeds together."""

import numpy as np
from scipy import special


def interval(values: np.ndarray) -> tuple[float, float, float]:
    """Mean, lower and upper 95% limit of `values` ``[seeds, draws]``.

    The squared standard errors over draws and over seeds add, with Welch's degrees of freedom.
    An axis of length 1 adds nothing.

    >>> [round(limit, 2) for limit in interval(np.array([[1.0, 2.0, 3.0]]))]
    [2.0, -0.48, 4.48]
    """
    values = np.asarray(values, np.float64)
    mean = float(values.mean())
    if not np.isfinite(mean):
        return mean, mean, mean
    margins = [margin for margin in (values.mean(0), values.mean(1)) if len(margin) > 1]
    variances = np.array([margin.var(ddof=1) / len(margin) for margin in margins])
    if variances.sum() == 0:
        return mean, mean, mean
    parts = variances / variances.sum()
    freedom = 1 / np.sum(parts**2 / [len(margin) - 1 for margin in margins])
    half_width = float(special.stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))
    return mean, mean - half_width, mean + half_width


def paired_ratio(values: np.ndarray, reference: np.ndarray) -> tuple[float, float, float]:
    """`interval` of the ratio of two means on the same draws, by the delta method."""
    values, reference = np.asarray(values, np.float64), np.asarray(reference, np.float64)
    ratio = float(values.mean() / reference.mean())
    _, low, high = interval((values - ratio * reference) / reference.mean())
    return ratio, min(ratio + low, ratio), max(ratio + high, ratio)
