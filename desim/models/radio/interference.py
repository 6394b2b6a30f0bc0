"""The mean rate of links that interfere, each with its own fading.

Hamdi (IEEE Trans. Commun., 2010) shows that for independent powers X and Y, over the noise,

    E ln(1 + X / (1 + Y)) = ∫ exp(−z) · M_Y(z) · (1 − M_X(z)) d ln z,

where M(z) = E exp(−zX) is the Laplace transform. That of a sum is the product of the parts', so
the work grows with the number of links. The integral is a sum over whole steps of ln z.
"""

import math
from functools import lru_cache

import numpy as np

from desim.core.units import Array
from desim.models.radio.fading import WEIGHTS, Fading

_TOP_LOG_Z = 3  # above it, exp(−z) is nothing
_TAIL = 8  # steps below z = 1 / SNR, where what is left of the integral is exp(−8)
_LEAST_LOG_SNR = -14  # weaker signals count as none
_ROWS_PER_STEP = 200  # of the tables, which rounds an SNR by at most 0.011 dB
_FLOOR = np.float32(1e-7)  # keeps transforms from 0, so that one can be divided out again


def points(strongest_snr: float) -> Array:
    """The values of z that links up to this mean SNR need."""
    steps = _TOP_LOG_Z + _TAIL + math.log1p(strongest_snr)
    return np.exp(_TOP_LOG_Z - np.arange(4 * math.ceil(steps / 4), dtype=float))


def transform(fading: Fading, mean_snr: Array, z: Array) -> Array:
    """The Laplace transform of each link's faded SNR, along a new last axis."""
    table = _table(fading.gains(), len(z))
    rows = (np.log(mean_snr + 1e-30) - _LEAST_LOG_SNR) * _ROWS_PER_STEP + 0.5
    return np.asarray(table.take(rows.astype(np.intp), axis=0, mode="clip"))


def expected_rates(transforms: Array, z: Array) -> Array:
    """Each link's mean bit/s/Hz, when all others along the first axis interfere with it."""
    transforms = np.maximum(transforms, _FLOOR)
    weighted = transforms.prod(axis=0) * (np.exp(-z) / math.log(2)).astype(np.float32)
    odds = np.reciprocal(transforms, out=transforms)
    odds -= 1
    return np.asarray(np.einsum("l...z,...z->l...", odds, weighted))


@lru_cache(16)
def _table(gains: tuple[float, ...], count: int) -> Array:
    """Transforms by ln SNR and z. They depend on the product alone, so each row is a shift."""
    rows = np.arange((count - _LEAST_LOG_SNR) * _ROWS_PER_STEP)
    shifts = np.arange(count) * _ROWS_PER_STEP
    log_products = np.arange(-shifts[-1], len(rows)) / _ROWS_PER_STEP + _LEAST_LOG_SNR + _TOP_LOG_Z
    curve = np.exp(-np.outer(np.exp(log_products), gains)) @ WEIGHTS
    table: Array = curve[shifts[-1] + rows[:, None] - shifts].astype(np.float32)
    table[0] = 1
    return table
