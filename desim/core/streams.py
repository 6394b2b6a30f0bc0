"""Random streams by name: drawing from one stream never changes what another gives."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.random import Generator

Shape = tuple[int, ...]


def stream(seed: int, *key: int | str) -> Generator:
    """The stream that belongs to `key`, the same in every process."""
    return Generator(np.random.SFC64(_entropy(seed, *key)))


class Substreams:
    """Streams numbered by two integers, at a fraction of the cost of seeding each."""

    def __init__(self, seed: int, *key: int | str) -> None:
        self._rng = Generator(np.random.Philox(_entropy(seed, *key)))
        self._start = self._rng.bit_generator.state

    def at(self, first: int, second: int) -> Generator:
        """The start of one stream. It is valid until the next call."""
        self._start["state"]["counter"] = (0, 0, first, second)
        self._rng.bit_generator.state = self._start
        return self._rng


def seed_globals(seed: int, *key: int | str) -> None:
    """Seed `random` and `np.random`, so that a user's code that draws from them repeats too."""
    entropy = _entropy(seed, *key)
    random.seed(entropy)
    np.random.seed(entropy % 2**32)  # noqa: NPY002


def global_state() -> tuple[object, ...]:
    """Changes whenever something draws from `random` or `np.random`."""
    _, words, *rest = np.random.get_state()  # noqa: NPY002
    return random.getstate(), np.asarray(words).tobytes(), *rest


@contextmanager
def globals_restored() -> Iterator[None]:
    """Leave `random` and `np.random` as the caller had them."""
    pythons = random.getstate()
    numpys = np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)  # noqa: NPY002


def _entropy(*key: int | str) -> int:
    text = "\0".join(map(str, key))
    return int.from_bytes(hashlib.blake2s(text.encode(), digest_size=16).digest())
