"""The settings of a real drone and of where it flies, and the parts that follow from them."""

import math
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from desim.core.errors import InputError
from desim.core.settings import Settings, file_stamp, setting
from desim.core.units import Array
from desim.flight.airframes import AIRFRAMES, Airframe
from desim.flight.airspace import Airspace
from desim.flight.autopilots import AUTOPILOTS, Autopilot
from desim.flight.drones import Multirotor
from desim.formats.elevation import read_elevation
from desim.formats.zones import read_zones
from desim.models.places.elevation import Elevation
from desim.models.places.geodesy import LocalMap
from desim.models.places.zones import ZoneList

Bounds = tuple[float, float, float, float]  # west, south, east and north, in metres

_FIGURES = (
    "battery_wh",
    "mass_kg",
    "hover_w",
    "cruise_w",
    "cruise_m_s",
    "top_speed_m_s",
    "payload_limit_kg",
    "wind_limit_m_s",
)
_RATES = "climb_m_s", "descent_m_s", "acceleration_m_s2", "turn_deg_s"
_FASTEST_M_S = 20.0  # the most that PX4 and ArduPilot can be set to
_BORDER_M = 3_000.0  # of ground that is read round the sites, for detours and for pads
_FURTHEST_M = 40_000.0  # from the base, unless one battery goes further


class FlightSettings(Settings):
    """The defaults are within what both PX4 and ArduPilot do at their stock settings."""

    drone: Literal["matrice_100", "matrice_350", "mavic_3", "mavic_3_enterprise", "zeng"] = setting(
        "matrice_350", "the preset"
    )
    battery_wh: float | None = setting(None, "overrides the preset's pack of batteries", 0.1, 1e6)
    mass_kg: float | None = setting(None, "overrides its mass without payload", 0.01, 1e4)
    hover_w: float | None = setting(None, "overrides its hover power without payload", 0.1, 1e6)
    cruise_w: float | None = setting(None, "overrides its least power in level flight", 0.1, 1e6)
    cruise_m_s: float | None = setting(None, "overrides the airspeed of that power", 0.1, 100)
    top_speed_m_s: float | None = setting(None, "overrides its top speed", 0.1, 100)
    payload_limit_kg: float | None = setting(None, "overrides what it can lift", 0, 1e3)
    wind_limit_m_s: float | None = setting(None, "overrides the wind that it can fly in", 0, 100)
    payload_kg: float | None = setting(None, "none: 0.5 kg, or what the drone can lift", 0, 1e3)

    autopilot: Literal["px4", "ardupilot"] = setting("px4", "whose limits the flights keep to")
    stock_autopilot: bool = setting(True, "false: you have set its limits to the speeds here")
    altitude_m: float = setting(100.0, "cruise and hover height above the ground", 1, 1e4)
    airspeed_m_s: float = setting(12.0, "airspeed", 0.1, 100)
    climb_m_s: float = setting(2.5, "rate of climb", 0.1, 20)
    descent_m_s: float = setting(1.5, "rate of descent", 0.1, 20)
    acceleration_m_s2: float = setting(2.5, "how fast it gathers speed and brakes", 0.1, 20)
    turn_deg_s: float = setting(60.0, "rate of turn", 0.1, 1e4)

    wind_m_s: float = setting(0.0, "steady wind", 0, 100)
    wind_from_deg: float = setting(270.0, "where it blows from, clockwise from north", 0, 360)
    wind_margin_m_s: float = setting(3.0, "the reserve holds if the wind is off by this", 0, 50)

    elevation: Path | Literal["flat"] | None = setting(
        None, "a raster, a folder of tiles, or flat; none: level ground, and no flight plans"
    )
    clearance_m: float = setting(30.0, "the least height above the ground", 0, 1e4)
    ceiling_m: float = setting(120.0, "the greatest height above the ground", 1, 1e4)
    no_fly: Path | None = setting(None, "a file of zones to fly round")
    radius_m: float | None = setting(None, "how far from the pilot a drone may go", 1, 1e7)

    def make_airframe(self) -> Airframe:
        """The preset, with the figures that override it."""
        given = {name: getattr(self, name) for name in _FIGURES}
        figures = {name: figure for name, figure in given.items() if figure is not None}
        return AIRFRAMES[self.drone].changed(**figures)

    def make_autopilot(self) -> Autopilot:
        """The stock autopilot, or one whose limits have been raised to these settings."""
        stock = AUTOPILOTS[self.autopilot]
        rates = {name: getattr(self, name) for name in _RATES}
        if not self.stock_autopilot:
            return replace(stock, ground_speed_m_s=_FASTEST_M_S, **rates)
        for name, rate in rates.items():
            if rate > getattr(stock, name):
                raise InputError(
                    f"{name}={rate:g} is past the {getattr(stock, name):g} that {self.autopilot} "
                    "allows at stock settings; lower it, or raise that limit in the drone and "
                    "set stock_autopilot=false"
                )
        return stock

    def make_drone(self) -> Multirotor:
        """The drone, in the wind of the day's start."""
        return Multirotor(
            self.make_airframe(),
            payload_kg=self.payload_kg,
            altitude_m=self.altitude_m,
            airspeed_m_s=self.airspeed_m_s,
            wind_m_s=self.wind_m_s,
            wind_from_deg=self.wind_from_deg,
            wind_margin_m_s=self.wind_margin_m_s,
            autopilot=self.make_autopilot(),
            **{name: getattr(self, name) for name in _RATES},
        )

    def make_airspace(self, land: LocalMap, xy_m: Array) -> Airspace:
        """The ground and the zones round the places `xy_m`, for a pilot at the centre of `land`."""
        elevation: Elevation | Literal["flat"] | None
        centre = land.lat, land.lon
        if isinstance(self.elevation, Path):
            bounds_m = self._bounds_m(xy_m)
            elevation = _elevation(self.elevation, file_stamp(self.elevation), centre, bounds_m)
        else:
            elevation = self.elevation
        zones = _zones(self.no_fly, file_stamp(self.no_fly), centre)
        return _airspace(elevation, zones, self.clearance_m, self.ceiling_m, self.radius_m)

    def _bounds_m(self, xy_m: Array) -> Bounds:
        frame = self.make_airframe()
        range_m = frame.battery_wh * 3600 / frame.cruise_w * self.airspeed_m_s / 2
        furthest_m = min(max(_FURTHEST_M, range_m), self.radius_m or math.inf)
        west_m, south_m = xy_m.min(axis=1, initial=0).clip(-furthest_m) - _BORDER_M
        east_m, north_m = xy_m.max(axis=1, initial=0).clip(None, furthest_m) + _BORDER_M
        return float(west_m), float(south_m), float(east_m), float(north_m)


# Every run builds its mission anew, and equal parts share the ways that have been worked out.


@lru_cache(4)
def _elevation(path: Path, _: object, centre: tuple[float, float], bounds_m: Bounds) -> Elevation:
    return read_elevation(path, LocalMap(*centre), bounds_m)


@lru_cache(4)
def _zones(path: Path | None, _: object, centre: tuple[float, float]) -> ZoneList:
    return read_zones(path, LocalMap(*centre)) if path else ZoneList(())


@lru_cache(4)
def _airspace(
    elevation: Elevation | Literal["flat"] | None,
    zones: ZoneList,
    clearance_m: float,
    ceiling_m: float,
    radius_m: float | None,
) -> Airspace:
    notes = zones.notes + (elevation.notes if isinstance(elevation, Elevation) else ())
    return Airspace(elevation, zones.zones, clearance_m, ceiling_m, radius_m or math.inf, notes)
