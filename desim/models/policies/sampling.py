"""Normal and gamma draws for large tables, on which these take under half of numpy's time.

numpy draws one number after another. These transform whole arrays of its uniform draws.
"""

import math

import numpy as np
from numpy.random import Generator

from desim.core.streams import Shape
from desim.core.units import Array

_LARGE = 2_000  # below this many draws, numpy's own call is as quick


def normals(rng: Generator, shape: Shape) -> Array:
    """Standard normal draws, by Box and Muller's transform."""
    size = math.prod(shape)
    if size < _LARGE:
        return rng.standard_normal(shape)
    share, turn = rng.random((2, (size + 1) // 2), np.float32)
    radius = np.sqrt(-2 * np.log(1 - share))
    angle = math.tau * turn
    pairs: Array = np.concatenate([radius * np.cos(angle), radius * np.sin(angle)])
    return pairs[:size].reshape(shape)


def gammas(rng: Generator, shapes: Array) -> Array:
    """Gamma draws for shapes of 1 or more: a round of Marsaglia and Tsang, then numpy's own."""
    if shapes.size < _LARGE:
        return rng.standard_gamma(shapes)
    d = shapes.astype(np.float32) - 1 / 3
    normal = normals(rng, shapes.shape)
    root = 1 + normal / (3 * np.sqrt(d))
    cube = np.maximum(root * root * root, 1e-30)
    log_chance = 0.5 * normal * normal + d * (1 - cube + np.log(cube))
    rejected = np.flatnonzero(np.log(1 - rng.random(shapes.shape, np.float32)) > log_chance)
    draws: Array = d * cube
    draws.put(rejected, rng.standard_gamma(shapes.take(rejected)))
    return draws
