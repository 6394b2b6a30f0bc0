"""Channels for masts on real ground: 3GPP's loss among buildings, and the loss over hills."""

from dataclasses import dataclass
from functools import lru_cache
from math import log10, pi
from typing import Literal

import numpy as np

from desim.core.errors import InputError, require, unknown
from desim.core.units import LIGHT_M_S, Array, Position, Values, from_db
from desim.coverage.terrain import ORBIT_M, PHONE_M, terrain_loss_db
from desim.flight.airspace import Airspace
from desim.models.radio.channels import Altered, Channel, Path, thermal_noise_w

_MOST_KNOWN = 300_000  # paths, which take 50 MB
_BURIED_M = 1.0  # less than this is rounding


@dataclass(frozen=True)
class MacroCell(Channel):
    """A mast `mast_m` tall and a phone, by the rural (RMa) or urban (UMa) model of TR 38.901.

    `line_of_sight` says that no buildings or trees are in the way. For hills, add `OverHills`.
    """

    pure = True

    power_w: float
    carrier_ghz: float
    bandwidth_mhz: float
    mast_m: float = 30.0
    surroundings: Literal["rural", "urban"] = "rural"
    line_of_sight: bool = False

    def __post_init__(self) -> None:
        require("mast_m", self.mast_m, PHONE_M)
        require("carrier_ghz", self.carrier_ghz, 0.001)
        if self.surroundings not in ("rural", "urban"):
            raise unknown("surroundings", self.surroundings, ["rural", "urban"])

    def mean_snr(self, path: Path) -> Values:
        gain = from_db(-self.loss_db(path.ground_m))
        return self.power_w * gain / thermal_noise_w(self.bandwidth_mhz)

    def loss_db(self, ground_m: Values) -> Array:
        """The loss at a distance over the ground (table 7.4.1-1). Past 5 km its slope continues."""
        slant_m = np.hypot(np.maximum(ground_m, 10), self.mast_m - PHONE_M)
        model = self._rural_db if self.surroundings == "rural" else self._urban_db
        clear_db, blocked_db = model(slant_m, 1e9 * self.carrier_ghz / LIGHT_M_S)
        least_db = clear_db if self.line_of_sight else np.maximum(clear_db, blocked_db)
        return least_db + 20 * log10(self.carrier_ghz)

    def _rural_db(self, slant_m: Array, waves_per_m: float) -> tuple[Array, Array]:
        """With the model's own buildings of 5 m and streets of 20 m, and a phone at 1.5 m."""
        mast_m = min(self.mast_m, 150)  # the model gives no more for a higher one
        near_m = np.minimum(slant_m, 2 * pi * mast_m * PHONE_M * waves_per_m)  # to the breakpoint
        clear_db = 31.741 + 20.478 * np.log10(near_m) + 0.001398 * near_m
        clear_db += 40 * np.log10(slant_m / near_m)
        at_1_km_db = 157.046 - (24.37 - 92.5 / mast_m**2) * log10(mast_m)
        return clear_db, at_1_km_db + (43.42 - 3.1 * log10(mast_m)) * np.log10(slant_m / 1000)

    def _urban_db(self, slant_m: Array, waves_per_m: float) -> tuple[Array, Array]:
        breakpoint_m = 4 * (self.mast_m - 1) * (PHONE_M - 1) * waves_per_m
        past = np.maximum(slant_m / np.hypot(breakpoint_m, self.mast_m - PHONE_M), 1)
        decades = np.log10(slant_m)
        return 28 + 22 * decades + 18 * np.log10(past), 13.54 + 39.08 * decades


@dataclass(frozen=True)
class OverHills(Altered):
    """`channel`, less the loss of diffraction over the ground and the Earth's curve.

    `carrier_ghz` is for a channel that has no carrier of its own. Unknown ground lets nothing by.
    """

    pure = True

    channel: Channel
    airspace: Airspace
    carrier_ghz: float | None = None

    def __post_init__(self) -> None:
        if self.channel.has_own_fade or not self.channel.is_pure:
            raise InputError(
                "OverHills takes a pure channel without a fade() of its own; in any other, "
                "multiply mean_snr() by OverHills(Channel(), airspace, carrier_ghz).mean_snr(path)"
            )
        own_ghz = getattr(self.channel, "carrier_ghz", self.carrier_ghz)
        if own_ghz is None or self.carrier_ghz not in (None, own_ghz):
            raise InputError(
                "give OverHills a carrier_ghz if its channel has none, and only then: "
                "OverHills(PathLoss(), airspace, carrier_ghz=2.0)"
            )
        require("carrier_ghz", own_ghz, 0.001)
        object.__setattr__(self, "carrier_ghz", own_ghz)
        self._take_over_settings()

    def check_node(self, name: str, position: Position) -> None:
        """Refuse a node that is under the ground, or over unknown ground."""
        x_m, y_m, z_m = position
        depth_m = float(self.airspace.ground_m(x_m, y_m)) - z_m
        if not (depth_m < _BURIED_M or z_m > ORBIT_M):
            where = f"{depth_m:.0f} m under the ground" if depth_m > 0 else "on unknown ground"
            raise InputError(
                f"node {name!r} is {where}; heights count from the map's origin, so place it with "
                "desim.Fixed(*airspace.above_ground(x_m, y_m, height_m))"
            )

    def inner(self, path: Path) -> Path:
        """The other channel knows no hills, so each end's z is its height above the ground."""
        ends = path.transmitter, path.receiver
        here, there = ((x, y, np.fmax(z - self.airspace.ground_m(x, y), 0)) for x, y, z in ends)
        return Path(path.ground_m, path.height_m, path.time_s, here, there)

    def mean_snr(self, path: Path) -> Values:
        assert self.carrier_ghz
        ends = np.stack(np.broadcast_arrays(*path.transmitter, *path.receiver), -1, dtype=float)
        paths = ends.round(2).ravel().view("V48").tolist()  # the bytes of each path's six numbers
        known = _gains(self.airspace, self.carrier_ghz)
        if len(known) > _MOST_KNOWN:
            known.clear()
        if new := set(paths).difference(known):
            here, there = np.frombuffer(b"".join(new)).reshape(-1, 2, 3).transpose(1, 2, 0)
            losses_db = terrain_loss_db(self.airspace, here, there, self.carrier_ghz)
            known.update(zip(new, from_db(-losses_db).tolist(), strict=True))
        gains = np.reshape([known[key] for key in paths], ends.shape[:-1])
        return np.asarray(self.channel.mean_snr(self.inner(path)) * gains)


@lru_cache(4)
def _gains(*_: object) -> dict[bytes, float]:
    """By path. Nodes rest, hover and fly laps, so most paths come again and again."""
    return {}
