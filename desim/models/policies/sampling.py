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
    pairs = _uniforms(rng, size + size % 2).reshape(2, -1)
    radius = np.sqrt(-2 * np.log(pairs[0]))
    angle = math.tau * pairs[1]
    np.cos(angle, out=pairs[0])
    np.sin(angle, out=pairs[1])
    pairs *= radius
    return pairs.ravel()[:size].reshape(shape)


def gammas(rng: Generator, shapes: Array) -> Array:
    """Gamma draws for shapes of 1 or more: a round of Marsaglia and Tsang, then numpy's own."""
    if shapes.size < _LARGE:
        return rng.standard_gamma(shapes)
    d = np.subtract(shapes.ravel(), 1 / 3, dtype=np.float32)
    normal = normals(rng, d.shape)
    root = 1 + normal / np.sqrt(9 * d)
    cube = root * root * root
    with np.errstate(invalid="ignore", divide="ignore"):  # a root of 0 or less is rejected
        log_chance = 0.5 * normal * normal + d * (1 - cube + np.log(cube))
    (rejected,) = (~(np.log(_uniforms(rng, d.size)) < log_chance)).nonzero()
    draws: Array = d * cube
    draws[rejected] = rng.standard_gamma(shapes.take(rejected))
    return draws.reshape(shapes.shape)


def _uniforms(rng: Generator, size: int) -> Array:
    """Draws above 0 and up to 1, two from each of the generator's 64-bit words."""
    draws: Array = rng.bit_generator.random_raw((size + 1) // 2).view(np.uint32).astype(np.float32)
    draws += 0.5
    draws *= 2.0**-32
    return draws[:size]
