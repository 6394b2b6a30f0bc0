"""Radio channels: the SNR over a path, and how it fades."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, overload
from weakref import WeakSet

import numpy as np
from numpy.random import Generator
from scipy import special

from desim.core.declarations import never_inherit, unshare_attributes
from desim.core.errors import require
from desim.core.streams import Shape, stream
from desim.core.units import (
    BOLTZMANN_DBW_K_HZ,
    LIGHT_M_S,
    THERMAL_NOISE_DBM_HZ,
    Array,
    Position,
    Values,
    from_db,
    from_dbm,
)
from desim.models.radio import interference
from desim.models.radio.fading import Fading, Rain, Rician, Steady, Uniform, rate

_SAMPLES = 4096  # of a channel's own `fade`, for its expected rate
_LINKS_AT_ONCE = 64  # that are sampled, which bounds the memory
_FOR_PLAIN_NUMBERS = WeakSet[type]()


@dataclass(frozen=True)
class Path:
    """Links from a transmitter to a receiver. Each number may be an array, for many at once.

    The transmitter is the node whose channel it is. Each end is its x, y and z in metres.
    """

    ground_m: Any
    height_m: Any
    time_s: Any = 0.0
    transmitter: Any = (0.0, 0.0, 0.0)
    receiver: Any = (0.0, 0.0, 0.0)

    @classmethod
    def between(cls, transmitter: Array, receiver: Array, time_s: Values) -> Path:
        """The path between ends whose arrays broadcast."""
        east_m, north_m, up_m = transmitter - receiver
        return cls(np.sqrt(east_m**2 + north_m**2), up_m, time_s, transmitter, receiver)

    def flattened(self, *more: Array) -> tuple[Shape, Array]:
        """The shape of its links, and a column for each: its nine numbers in order, then `more`."""
        numbers = self.ground_m, self.height_m, self.time_s, *self.transmitter, *self.receiver
        table = np.array(np.broadcast_arrays(*numbers, *more))
        return table.shape[1:], table.reshape(len(table), -1)

    @cached_property
    def distance_m(self) -> Array:
        """The slant range. Below the 1 m reference distance, it counts as 1 m."""
        return np.asarray(np.sqrt(np.maximum(self.ground_m**2 + self.height_m**2, 1.0)))

    @cached_property
    def elevation_deg(self) -> Array:
        """How high the transmitter stands above the receiver's horizon."""
        return np.asarray(np.degrees(np.arctan2(self.height_m, self.ground_m)))


class Channel:
    """Subclass this and write `mean_snr`. For fading, set `fading`, or write `fade`.

    A channel is asked in order, at the simulated time. A class whose answers depend on their
    arguments alone may declare `pure = True`, and is then asked for many slots at once.
    """

    pure: ClassVar[bool] = False
    fading: Fading = Steady()

    def __init_subclass__(cls) -> None:
        never_inherit(cls, "pure")
        unshare_attributes(cls)

    @property
    def has_own_fade(self) -> bool:
        """Whether it draws for itself, so that nothing can be drawn ahead for it."""
        return type(self).fade is not Channel.fade

    @property
    def is_pure(self) -> bool:
        """Whether both it and its fading have declared so."""
        return self.pure and (self.has_own_fade or self.fading.pure)

    @property
    def is_plain(self) -> bool:
        """Whether `fading` says all that there is to say beyond `mean_snr`."""
        kind = type(self)
        is_usual = kind.expected_rate is Channel.expected_rate
        return self._fades_plainly and is_usual and kind.transform is Channel.transform

    @property
    def is_timeless(self) -> bool:
        """Whether it is known to be the same at all times, as the built-in channels are."""
        return (
            type(self).__module__ == __name__ and type(self.fading).__module__ == Fading.__module__
        )

    def check_node(self, name: str, position: Position) -> None:
        """Refuse a node that cannot use this channel where it starts."""

    def mean_snr(self, path: Path) -> Values:
        """The SNR before fading, as a ratio."""
        return 1.0

    def snr_on(self, path: Path) -> Values:
        """`mean_snr`, asked link by link if it is written for plain numbers and not for arrays."""
        if type(self) not in _FOR_PLAIN_NUMBERS:
            try:
                return self.mean_snr(path)
            except TypeError, ValueError:  # as from `math.log10(array)` or `if array > 0`
                _FOR_PLAIN_NUMBERS.add(type(self))
        shape, links = path.flattened()
        each = (Path(a[0], a[1], a[2], a[3:6], a[6:]) for a in map(tuple, links.T.tolist()))
        return np.reshape([self.mean_snr(link) for link in each], shape)

    def fade(self, path: Path, rng: Generator, shape: Shape) -> Array:
        """Random factors on the SNR. The path's arrays broadcast to `shape`."""
        return self.gain(path, self.fading.draw(rng, shape))

    def gain(self, path: Path, draws: Array) -> Array:
        """The factors on the SNR that these draws of `fading` stand for."""
        return draws

    def expected_rate(self, path: Path, mean_snr: Array) -> Array:
        """The mean rate in bit/s/Hz, from samples if need be. Regret is measured with it."""
        if self._fades_plainly:
            return self.fading.expected_rate(mean_snr)
        means = [rate(snr).mean(axis=0) for snr in self._samples(path, mean_snr, _SAMPLES)]
        return np.concatenate(means).reshape(np.shape(mean_snr))

    def transform(self, path: Path, mean_snr: Array, z: Array) -> Array:
        """The mean of exp(−z × SNR) along a new last axis, from which interference is expected."""
        if self._fades_plainly:
            return interference.transform(self.fading, mean_snr, z)
        samples = self._samples(path, mean_snr, _SAMPLES // 8)
        means = [np.exp(-snr[..., None] * z).mean(axis=0) for snr in samples]
        return np.concatenate(means).reshape(*np.shape(mean_snr), len(z))

    @property
    def _fades_plainly(self) -> bool:
        return not self.has_own_fade and type(self).gain is Channel.gain

    def _samples(self, path: Path, mean_snr: Array, count: int) -> Iterator[Array]:
        """Draws of the SNR, a row each, with a column for each of some links at a time."""
        _, links = path.flattened(mean_snr)
        for first in range(0, links.shape[1], _LINKS_AT_ONCE):
            ground_m, height_m, times_s, *ends, snr = links[:, first : first + _LINKS_AT_ONCE]
            time_s = times_s if np.ndim(path.time_s) else path.time_s
            part = Path(ground_m, height_m, time_s, np.array(ends[:3]), np.array(ends[3:]))
            # Sampling must not move a fade that has a memory.
            stand_in = self if self.pure else copy.deepcopy(self)
            shape = (count, len(snr))
            yield np.broadcast_to(snr * stand_in.fade(part, stream(0, "samples"), shape), shape)


class Altered(Channel):
    """Another `channel` with a different mean SNR. The fading stays the other channel's affair."""

    channel: Channel

    def inner(self, path: Path) -> Path:
        """The path as the other channel should see it."""
        return path

    def check_node(self, name: str, position: Position) -> None:
        self.channel.check_node(name, position)

    def gain(self, path: Path, draws: Array) -> Array:
        return self.channel.gain(self.inner(path), draws)

    def expected_rate(self, path: Path, mean_snr: Array) -> Array:
        return self.channel.expected_rate(self.inner(path), mean_snr)

    def transform(self, path: Path, mean_snr: Array, z: Array) -> Array:
        return self.channel.transform(self.inner(path), mean_snr, z)

    def _take_over_settings(self) -> None:
        for name in ("fading", "bandwidth_mhz"):
            if hasattr(self.channel, name):
                object.__setattr__(self, name, getattr(self.channel, name))


@dataclass(frozen=True)
class FixedRate(Channel):
    """The same rate at any distance, as studies of routing assume. Give its node a `range_m`."""

    pure = True

    bandwidth_mhz: float  # and so the Mbit/s, since the SNR is 1

    def __post_init__(self) -> None:
        require("the rate in Mbit/s", self.bandwidth_mhz, 1e-9, 1e9)


@dataclass(frozen=True)
class PathLoss(Channel):
    """Power that falls as distance to an exponent. The defaults are the first paper's UAV link."""

    pure = True

    power_w: float = from_db(3)
    exponent: float = 2.0
    fading: Fading = Rician()
    gain_at_1m: float = from_db(40)
    noise_w: float = from_db(1)

    def mean_snr(self, path: Path) -> Values:
        return self.power_w * self.gain_at_1m / self.noise_w / path.distance_m**self.exponent


@dataclass(frozen=True)
class Beam(Channel):
    """A satellite's spot beam through rain."""

    pure = True

    power_w: float
    peak_gain: float
    half_power_deg: float
    carrier_ghz: float
    noise_w: float
    off_axis_deg: float = 0.0
    fading: Fading = Rain()

    def mean_snr(self, path: Path) -> Values:
        gain = self.peak_gain * beam_pattern(self.off_axis_deg, self.half_power_deg)
        return self.power_w * gain * free_space(path.distance_m, self.carrier_ghz) / self.noise_w


@dataclass(frozen=True)
class LinkBudget(Channel):
    """A satellite downlink as 3GPP TR 38.821 budgets it."""

    pure = True

    carrier_ghz: float
    bandwidth_mhz: float
    eirp_dbw_mhz: float
    g_over_t_db_k: float
    other_losses_db: float
    fading: Fading = Rician()

    def mean_snr(self, path: Path) -> Values:
        eirp_dbw_hz = self.eirp_dbw_mhz - 60
        budget_db = eirp_dbw_hz + self.g_over_t_db_k - BOLTZMANN_DBW_K_HZ - self.other_losses_db
        return from_db(budget_db) * free_space(path.distance_m, self.carrier_ghz)


BUDGETS = {
    "handheld": LinkBudget(2, 30, 34, -31.6, 5.3),  # case 9
    "dish": LinkBudget(20, 400, 4, 15.9, 0.8),  # case 6
}


class Terrain(NamedTuple):
    """The constants of Al-Hourani, Kandeepan and Lardner (2014)."""

    a: float
    b: float
    clear_loss_db: float
    blocked_loss_db: float
    roofs_m: float  # the scale of the buildings' heights, which are Rayleigh (ITU-R P.1410)

    def line_of_sight(self, elevation_deg: Values) -> Array:
        """The probability that nothing stands in the way."""
        return np.asarray(1 / (1 + self.a * np.exp(-self.b * (elevation_deg - self.a))))


TERRAINS = {
    "suburban": Terrain(4.88, 0.43, 0.1, 21, 8),
    "urban": Terrain(9.61, 0.16, 1, 20, 15),
    "dense_urban": Terrain(12.08, 0.11, 1.6, 23, 20),
    "high_rise": Terrain(27.23, 0.08, 2.3, 34, 50),
}


@dataclass(frozen=True)
class AirToGround(Channel):
    """Free space, and an excess loss that depends on whether each draw has line of sight."""

    pure = True
    fading = Uniform()

    power_w: float
    carrier_ghz: float
    bandwidth_mhz: float
    terrain: Terrain = TERRAINS["suburban"]

    def mean_snr(self, path: Path) -> Values:
        gain = free_space(path.distance_m, self.carrier_ghz)
        return self.power_w * gain / thermal_noise_w(self.bandwidth_mhz)

    def gain(self, path: Path, draws: Array) -> Array:
        return np.where(draws < self._clear_share(path), *self._gains)

    def expected_rate(self, path: Path, mean_snr: Array) -> Array:
        if self._is_changed:
            return super().expected_rate(path, mean_snr)
        clear, blocked = (rate(mean_snr * gain) for gain in self._gains)
        return np.asarray(blocked + self._clear_share(path) * (clear - blocked))

    def transform(self, path: Path, mean_snr: Array, z: Array) -> Array:
        if self._is_changed:
            return super().transform(path, mean_snr, z)
        clear, blocked = (interference.transform(Steady(), mean_snr * g, z) for g in self._gains)
        clear -= blocked
        clear *= self._clear_share(path).astype(np.float32)[..., None]
        return np.asarray(clear + blocked)

    @property
    def _is_changed(self) -> bool:
        """Whether a subclass fades in a way that the formulas do not cover."""
        return self.has_own_fade or type(self).gain is not AirToGround.gain

    @property
    def _gains(self) -> tuple[float, float]:
        return from_db(-self.terrain.clear_loss_db), from_db(-self.terrain.blocked_loss_db)

    def _clear_share(self, path: Path) -> Array:
        """As seen from the lower end. Only buildings that are taller than that end can block."""
        clear = self.terrain.line_of_sight(abs(path.elevation_deg))
        lower_m = np.minimum(path.transmitter[2], path.receiver[2]).clip(0)
        shorter = -np.expm1(-((lower_m / self.terrain.roofs_m) ** 2) / 2)
        return np.asarray(clear + shorter * (1 - clear))


@overload
def free_space(distance_m: float, carrier_ghz: float) -> float: ...
@overload
def free_space(distance_m: Array, carrier_ghz: float) -> Array: ...
def free_space(distance_m: Values, carrier_ghz: float) -> Values:
    """Friis's power gain between isotropic antennas, for a distance or an array of them."""
    return (LIGHT_M_S / (carrier_ghz * 1e9) / (4 * math.pi * distance_m)) ** 2


def thermal_noise_w(bandwidth_mhz: float, density_dbm_hz: float = THERMAL_NOISE_DBM_HZ) -> float:
    """The noise power in a band."""
    return from_dbm(density_dbm_hz) * bandwidth_mhz * 1e6


def beam_pattern(off_axis_deg: float, half_power_deg: float) -> float:
    """The gain relative to boresight: 1 there, and 1/2 at the half-power angle."""
    u = 2.07123 * math.sin(math.radians(off_axis_deg)) / math.sin(math.radians(half_power_deg))
    if abs(u) < 1e-6:
        return 1.0
    return float(special.jv(1, u) / (2 * u) + 36 * special.jv(3, u) / u**3) ** 2
