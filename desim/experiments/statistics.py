"""Means with 95 % intervals."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from desim.core.units import Array


class Estimate(NamedTuple):
    """A mean and its 95 % Student's t interval, which is NaN for a single run."""

    mean: float
    ci_low: float
    ci_high: float
    runs: int


def estimate(values: Array) -> Estimate:
    """From a value per run. Runs in which it is undefined are left out."""
    values = values[~np.isnan(values)]
    runs = len(values)
    mean = float(values.mean()) if runs else math.nan
    margin = _margin_per_deviation(runs) * float(values.std(ddof=1)) if runs > 1 else math.nan
    return Estimate(mean, mean - margin, mean + margin, runs)


def estimate_from_sums(sums: Array, squares: Array, runs: int) -> Array:
    """A curve's means, lows and highs, from the sums of the runs' values and of their squares."""
    mean = sums / runs
    variance = np.maximum(squares - sums**2 / runs, 0) / (runs - 1 or math.nan)
    margin = _margin_per_deviation(runs) * np.sqrt(variance)
    return np.array([mean, mean - margin, mean + margin])


def ratio(numerators: Array, denominators: Array) -> Estimate:
    """The ratio of two means over the same runs, with its interval by the delta method."""
    scale = denominators.mean() or math.nan
    value = numerators.mean() / scale
    return estimate(value + (numerators - value * denominators) / scale)


def _margin_per_deviation(runs: int) -> float:
    return float(special.stdtrit(runs - 1, 0.975)) / math.sqrt(runs) if runs > 1 else math.nan
