"""Constellations, and their passes over one place by SGP4."""

import copyreg
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from statistics import median_low
from textwrap import shorten
from typing import NamedTuple

import numpy as np
from sgp4.api import WGS72, Satrec
from sgp4.earth_gravity import wgs72
from sgp4.propagation import gstime

from desim.core.errors import InputError, require
from desim.core.units import Array, Values
from desim.models.mobility.base import Mobility
from desim.models.places.geodesy import geocentric_m, vertical

MAX_SATELLITES = 20_000
MAX_AGE_DAYS = 30  # elements drift by kilometres a day
WALKER_EPOCH = datetime(2025, 1, 1, tzinfo=UTC)

_DAY_S = 86_400.0
_DAY_ZERO = datetime(1949, 12, 31, tzinfo=UTC)  # SGP4 counts from here
_DAY_ZERO_JD = 2_433_281.5
_EARTH_RAD_S = 7.292115855e-5
_SEARCH_STEP_S = 60.0
_NEAR_HORIZON_DEG = -5.0  # a satellite that clears the horizon is above this at the nearest step


class Elements(NamedTuple):
    """SGP4's mean elements, in its own order and units."""

    number: int
    epoch_days: float
    drag: float
    motion_dot: float
    motion_ddot: float
    eccentricity: float
    perigee_rad: float
    inclination_rad: float
    anomaly_rad: float
    motion_rad_min: float
    node_rad: float

    def satrec(self) -> Satrec:
        """The record that SGP4 propagates."""
        satrec = Satrec()
        satrec.sgp4init(WGS72, "i", *self)
        return satrec

    @classmethod
    def of(cls, satrec: Satrec) -> Elements:
        """The elements that a record was made from."""
        return cls(
            number=satrec.satnum,
            epoch_days=satrec.jdsatepoch - _DAY_ZERO_JD + satrec.jdsatepochF,
            drag=satrec.bstar,
            motion_dot=satrec.ndot,
            motion_ddot=satrec.nddot,
            eccentricity=satrec.ecco,
            perigee_rad=satrec.argpo,
            inclination_rad=satrec.inclo,
            anomaly_rad=satrec.mo,
            motion_rad_min=satrec.no_kozai,
            node_rad=satrec.nodeo,
        )


# A Satrec cannot be pickled, and workers need theirs.
copyreg.pickle(Satrec, lambda satrec: (Elements.satrec, (Elements.of(satrec),)))


@dataclass(frozen=True)
class Constellation:
    """Named satellites, from `read_orbits` or `walker`."""

    names: tuple[str, ...]
    satellites: Sequence[Satrec]
    measured: bool = True  # measured elements go stale, while a designed orbit holds at any date
    notes: tuple[str, ...] = ()  # warnings to show to the user

    @property
    def epoch(self) -> datetime:
        """The median epoch to the second, which a few stale element sets do not move."""
        days = median_low(Elements.of(satrec).epoch_days for satrec in self.satellites)
        return _DAY_ZERO + timedelta(seconds=round(days * _DAY_S))


def sgp4_days(moment: datetime) -> float:
    """Days since SGP4's day zero. A time without a zone is UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _DAY_ZERO) / timedelta(days=1)


def walker(
    satellites: int, planes: int, altitude_km: float, inclination_deg: float, phasing: int = 1
) -> Constellation:
    """A Walker constellation: circular orbits in evenly spaced planes.

    Within 10° of polar the planes span 180° (a Walker star), and otherwise 360° (a Walker delta).
    """
    require("satellites", satellites, 1, MAX_SATELLITES)
    require("planes", planes, 1, satellites)
    require("altitude_km", altitude_km, 160, 40_000)
    require("inclination_deg", inclination_deg, 0, 180)
    if satellites % planes:
        raise InputError(f"satellites={satellites} must be a multiple of planes={planes}")
    spread_rad = math.pi if abs(inclination_deg - 90) <= 10 else math.tau
    motion_rad_min = 60 * math.sqrt(wgs72.mu / (wgs72.radiusearthkm + altitude_km) ** 3)
    satrecs = {}
    for index in range(satellites):
        plane, slot = divmod(index, satellites // planes)
        elements = Elements(
            number=index + 1,
            epoch_days=sgp4_days(WALKER_EPOCH),
            drag=0.0,
            motion_dot=0.0,
            motion_ddot=0.0,
            eccentricity=0.0,
            perigee_rad=0.0,
            inclination_rad=math.radians(inclination_deg),
            anomaly_rad=math.tau * ((slot * planes + plane * phasing) / satellites % 1),
            motion_rad_min=motion_rad_min,
            node_rad=spread_rad * plane / planes,
        )
        satrecs[f"Walker {plane + 1}-{slot + 1}"] = elements.satrec()
    return Constellation(tuple(satrecs), list(satrecs.values()), measured=False)


class _Observer:
    """A place at sea level, and the moment that its clock starts."""

    def __init__(self, lat: float, lon: float, start: datetime) -> None:
        self.start_days = sgp4_days(start)
        self._start_rad = gstime(_DAY_ZERO_JD + self.start_days)  # UTC is within 0.9 s of UT1
        self._axes = np.array([vertical(0, lon + 90), vertical(lat + 90, lon), vertical(lat, lon)])
        self._position_m = geocentric_m(lat, lon)[:, None]

    def see(self, satrec: Satrec, times_s: Array) -> Array:
        """Metres east, north and up, as three rows; NaN where SGP4 fails."""
        days = self.start_days + times_s / _DAY_S
        errors, inertial_km, _ = satrec.sgp4_array(np.full(len(days), _DAY_ZERO_JD), days)
        inertial_km[errors != 0] = np.nan
        x, y, z = 1e3 * inertial_km.T
        turned = (x + 1j * y) * np.exp(-1j * (self._start_rad + _EARTH_RAD_S * times_s))
        seen: Array = self._axes @ (np.array([turned.real, turned.imag, z]) - self._position_m)
        return seen


@dataclass(frozen=True)
class Orbit(Mobility):
    """A satellite as one observer sees it."""

    pure = True
    is_timetabled = True

    satrec: Satrec
    observer: _Observer

    def track(self, times_s: Array) -> Array:
        """Metres east, north and up from the observer."""
        return self.observer.see(self.satrec, times_s)

    def step_s(self) -> float:
        """Chords this long stay within about 120 m of a low orbit."""
        return 10.0

    def elevation_deg(self, time_s: Values) -> Array:
        """The angle above the observer's horizon."""
        east, north, up = self.track(np.ravel(time_s)).reshape(3, *np.shape(time_s))
        angle_deg: Array = np.degrees(np.arctan2(up, np.hypot(east, north)))
        return angle_deg


class Pass(NamedTuple):
    """One stay above the mask, clipped to the window."""

    rise_s: float
    set_s: float
    peak_deg: float


class Sighting(NamedTuple):
    """A satellite that rises, and its passes."""

    name: str
    orbit: Orbit
    passes: tuple[Pass, ...]


class Sky(list[Sighting]):
    """The satellites that rise. Show `notes` to the user: they name any that were left out."""

    notes: tuple[str, ...] = ()


def sky(
    constellation: Constellation,
    lat: float,
    lon: float,
    start: datetime,
    duration_s: float,
    mask_deg: float,
) -> Sky:
    """Every satellite that is above `mask_deg` at some time within `duration_s` of `start`."""
    require("lat", lat, -90, 90)
    require("lon", lon, -180, 180)
    require("duration_s", duration_s, 0, MAX_AGE_DAYS * _DAY_S)
    require("mask_deg", mask_deg, 0, 90)
    observer = _Observer(lat, lon, start)
    epoch = constellation.epoch
    max_age_days = MAX_AGE_DAYS if constellation.measured else math.inf
    if abs(observer.start_days - sgp4_days(epoch)) > max_age_days:
        raise InputError(
            f"start={start:%Y-%m-%d} is over {MAX_AGE_DAYS} days from the orbits' epoch, "
            f"{epoch:%Y-%m-%d}; set a start near the epoch, or use orbits of that date"
        )
    times_s = np.linspace(0, duration_s, 2 + int(duration_s / _SEARCH_STEP_S))
    seen = Sky()
    left_out = []
    for name, satrec in zip(constellation.names, constellation.satellites, strict=True):
        orbit = Orbit(satrec, observer)
        age_days = observer.start_days - Elements.of(satrec).epoch_days
        # Some time after a decay SGP4 stops failing and returns nonsense, so look back as well.
        earlier_deg = orbit.elevation_deg(np.linspace(-age_days * _DAY_S, 0, 32))
        elevation_deg = orbit.elevation_deg(times_s)
        if abs(age_days) > max_age_days:
            left_out.append(f"{name} (elements {abs(age_days):,.0f} days from the start)")
        elif np.isnan(earlier_deg).any() or np.isnan(elevation_deg).any():
            left_out.append(f"{name} (decayed, by SGP4)")
        elif passes := _passes(orbit, times_s, elevation_deg, mask_deg):
            seen.append(Sighting(name, orbit, passes))
    total = len(constellation.names)
    listing = shorten(", ".join(left_out), 400)
    note = f"{len(left_out):,} of {total:,} satellites left out: {listing}"
    if len(left_out) == total:
        raise InputError(f"{note}; set a start nearer the epoch, {epoch:%Y-%m-%d}")
    seen.notes = constellation.notes + ((note,) if left_out else ())
    return seen


def _passes(orbit: Orbit, times_s: Array, sampled_deg: Array, mask_deg: float) -> tuple[Pass, ...]:
    if sampled_deg.max() < _NEAR_HORIZON_DEG:
        return ()
    # Each peak joins the samples, so that a pass shorter than their step is found too.
    around = np.pad(sampled_deg, 1, constant_values=_NEAR_HORIZON_DEG)
    tops = np.flatnonzero((sampled_deg >= around[:-2]) & (sampled_deg >= around[2:]))
    tops = tops[sampled_deg[tops] >= _NEAR_HORIZON_DEG]
    before_s = times_s.take(tops - 1, mode="clip")
    after_s = times_s.take(tops + 1, mode="clip")
    peaks_s = _highest(orbit.elevation_deg, before_s, after_s)
    places = np.searchsorted(times_s, peaks_s)
    times_s = np.insert(times_s, places, peaks_s)
    elevation_deg = np.insert(sampled_deg, places, orbit.elevation_deg(peaks_s))

    # At the window's ends a crossing's bracket has no width, which clips the pass.
    edges = np.flatnonzero(np.diff(elevation_deg >= mask_deg, prepend=False, append=False))
    before_s = times_s.take(edges - 1, mode="clip")
    after_s = times_s.take(edges, mode="clip")

    def nearness_to_mask(at_s: Array) -> Array:
        return -abs(orbit.elevation_deg(at_s) - mask_deg)

    crossings_s = _highest(nearness_to_mask, before_s, after_s)
    spans = zip(crossings_s.reshape(-1, 2).tolist(), edges.reshape(-1, 2), strict=True)
    return tuple(
        Pass(rise_s, set_s, float(elevation_deg[first:end].max()))
        for (rise_s, set_s), (first, end) in spans
        if set_s > rise_s
    )


def _highest(score: Callable[[Array], Array], low_s: Array, high_s: Array) -> Array:
    """The time of the score's one peak from each `low_s` to `high_s`, to 1/20,000 of that span."""
    rows = np.arange(len(low_s))
    shares = np.linspace(0, 1, 21)
    for _ in range(4):
        times_s = low_s[:, None] + (high_s - low_s)[:, None] * shares
        best = score(times_s).argmax(axis=1)
        low_s = times_s[rows, np.maximum(best - 1, 0)]
        high_s = times_s[rows, np.minimum(best + 1, len(shares) - 1)]
    best_s: Array = times_s[rows, best]
    return best_s
