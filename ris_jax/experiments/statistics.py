"""Means and ratios with 95% intervals, over draws and seeds together."""

import numpy as np
import scipy


def interval(values: np.ndarray, error: float = 0.05) -> tuple[float, float, float]:
    """Mean, lower and upper limit of `values` ``[seeds, draws]``, which miss with chance `error`.

    The squared standard errors over draws and over seeds add, with Welch's degrees of freedom.
    An axis of length 1 adds nothing.

    >>> [round(limit, 2) for limit in interval(np.array([[1.0, 2.0, 3.0]]))]
    [2.0, -0.48, 4.48]
    """
    values = np.asarray(values, np.float64)
    mean = float(values.mean())
    if not np.isfinite(mean):
        return mean, mean, mean
    half_width = _half_width(error, values.mean(0), values.mean(1))
    return mean, mean - half_width, mean + half_width


def paired_difference(
    values: np.ndarray, reference: np.ndarray, error: float = 0.05
) -> tuple[float, float, float]:
    """`interval` of the difference of two means on the same draws. Their seeds are independent."""
    values, reference = np.asarray(values, np.float64), np.asarray(reference, np.float64)
    by_draw = values.mean(0) - reference.mean(0)
    mean = by_draw.mean()
    half_width = _half_width(error, by_draw, values.mean(1), reference.mean(1))
    return float(mean), float(mean - half_width), float(mean + half_width)


def paired_ratio(
    values: np.ndarray, reference: np.ndarray, error: float = 0.05
) -> tuple[float, float, float]:
    """Likewise for their ratio, by the delta method."""
    values, reference = np.asarray(values, np.float64), np.asarray(reference, np.float64)
    ratio, scale = float(values.mean() / reference.mean()), reference.mean()
    _, low, high = paired_difference(values / scale, ratio * reference / scale, error)
    return ratio, min(ratio + low, ratio), max(ratio + high, ratio)


def _half_width(error: float, *samples: np.ndarray) -> float:
    """Of the interval of a sum of these samples' means."""
    varying = [sample for sample in samples if len(sample) > 1]
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in varying])
    if variances.sum() == 0:
        return 0.0
    parts = variances / variances.sum()
    freedom = 1 / np.sum(parts**2 / [len(sample) - 1 for sample in varying])
    return float(scipy.special.stdtrit(freedom, 1 - error / 2) * np.sqrt(variances.sum()))
