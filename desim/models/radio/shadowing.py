"""Shadowing with memory: a slow loss that depends on where both ends of a link are."""

import math
from dataclasses import InitVar, dataclass, field

import numpy as np
from numpy.random import Generator

from desim.core.errors import InputError, require
from desim.core.streams import Shape
from desim.core.units import Array, Values
from desim.models.mobility.walks import draw_seed
from desim.models.radio.channels import Altered, Channel, Path

WAVES = 32  # their sum is normal to about 0.001 in probability


@dataclass(frozen=True, eq=False)
class Shadowed(Altered):
    """Another channel, with a loss that is normal in dB and the same each time at one place.

    As either end moves over the ground, the loss's correlation falls as
    exp(−distance moved / `correlation_m`) (Gudmundson, 1991). Nodes can share one of these: those
    that are far apart cast independent shadows.
    """

    rng: InitVar[Generator]
    channel: Channel
    deviation_db: float = 8.0
    correlation_m: float = 50.0
    _waves: Array = field(init=False, repr=False)

    pure = True

    def __post_init__(self, rng: Generator) -> None:
        own_rng = np.random.default_rng(draw_seed(rng))
        if not isinstance(self.channel, Channel):
            raise InputError(f"Shadowed needs a channel, such as PathLoss(), not {self.channel!r}")
        require("deviation_db", self.deviation_db, 0, 50)
        require("correlation_m", self.correlation_m, 1e-3, 1e9)
        transmitter = _wave_vectors(own_rng) / self.correlation_m
        receiver = _wave_vectors(own_rng) / self.correlation_m
        phases = own_rng.uniform(0, math.tau, WAVES)
        waves = np.column_stack([*transmitter, *receiver, phases]).astype(np.float32)
        object.__setattr__(self, "_waves", waves)
        self._take_over_settings()

    def loss_db(self, path: Path) -> Array:
        """The shadow on each link, as a sum of plane waves in the positions of both ends."""
        from_x, from_y = np.asarray(path.transmitter[:2], np.float32)
        to_x, to_y = np.asarray(path.receiver[:2], np.float32)
        total = np.zeros(np.broadcast_shapes(from_x.shape, to_x.shape), np.float32)
        for from_east, from_north, to_east, to_north, phase in self._waves:
            at_transmitter = from_east * from_x + from_north * from_y + phase
            at_receiver = to_east * to_x + to_north * to_y
            total += np.cos(at_transmitter + at_receiver)
        return np.asarray(total * self.deviation_db * math.sqrt(2 / WAVES), float)

    def mean_snr(self, path: Path) -> Values:
        """The other channel's, less the shadow."""
        return self.channel.mean_snr(path) * np.exp(-math.log(10) / 10 * self.loss_db(path))

    # Fading is the other channel's affair.

    @property
    def is_pure(self) -> bool:
        """Whether the other channel has declared so, too."""
        return self.pure and self.channel.is_pure

    @property
    def is_plain(self) -> bool:
        """Whether the other channel's `fading` says all that there is to say."""
        return type(self) is Shadowed and self.channel.is_plain

    @property
    def has_own_fade(self) -> bool:
        """Whether the other channel draws for itself."""
        return self.channel.has_own_fade

    def fade(self, path: Path, rng: Generator, shape: Shape) -> Array:
        """As on the other channel."""
        return self.channel.fade(path, rng, shape)


def _wave_vectors(rng: Generator) -> Array:
    """Wave vectors, east and north, from the spectrum of the correlation exp(−distance).

    The share of that spectrum above a wave number k is 1 / √(1 + k²). One wave comes from each
    equal part of it, so that a single field already has both the long and the short waves.
    """
    above = (rng.permutation(WAVES) + 1 - rng.random(WAVES)) / WAVES
    angles = rng.uniform(0, math.tau, WAVES)
    vectors: Array = np.sqrt(above**-2 - 1) * [np.cos(angles), np.sin(angles)]
    return vectors
