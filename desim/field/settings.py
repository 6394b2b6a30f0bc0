"""The settings of a real drone and of where it flies, and the parts that follow from them."""

import math
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from desim.core.errors import InputError
from desim.core.settings import Settings, file_stamp, setting
from desim.core.units import Array, Point
from desim.flight.airframes import AIRFRAMES, AUTOPILOTS, Airframe, Autopilot
from desim.flight.airspace import Airspace
from desim.flight.drones import Multirotor, Rates
from desim.formats.elevation import read_elevation
from desim.formats.zones import read_zones
from desim.models.places.elevation import Elevation
from desim.models.places.geodesy import LocalMap
from desim.models.places.zones import ZoneList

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
    height_limit_m: float | None = setting(None, "overrides how far above its pad it goes", 1, 1e4)
    payload_kg: float | None = setting(None, "none: 0.5 kg, or what the drone can lift", 0, 1e3)

    autopilot: Literal["px4", "ardupilot"] = setting("px4", "whose limits the flights keep to")
    stock_autopilot: bool = setting(True, "false: the parameter file may raise its limits")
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
    water_level_m: float | None = setting(
        None, "lower ground is under water; none: 0 m, unless the base is lower", -500, 9000
    )
    voids_are_sea: bool = setting(False, "true: there is sea wherever the raster has no height")
    clearance_m: float = setting(30.0, "the least height above the ground", 0, 1e4)
    ceiling_m: float = setting(120.0, "the greatest height above the ground", 1, 1e4)
    no_fly: Path | None = setting(None, "a file of zones to fly round")
    radius_m: float | None = setting(None, "how far from the pilot a drone may go", 1, 1e7)

    def make_airframe(self) -> Airframe:
        """The preset, with the figures that override it."""
        return AIRFRAMES[self.drone].changed(**self._fields_of(Airframe))

    def make_autopilot(self) -> Autopilot:
        """The stock autopilot, or one whose limits have been raised to these settings."""
        stock = AUTOPILOTS[self.autopilot]
        rates = {name: getattr(self, name) for name in Rates._fields}
        if not self.stock_autopilot:
            return replace(stock, ground_speed_m_s=_FASTEST_M_S, **rates)
        for name, rate in rates.items():
            if rate > getattr(stock, name):
                raise InputError(
                    f"{name}={rate:g} is past the {getattr(stock, name):g} that {self.autopilot} "
                    "allows at stock settings; lower it or, if the drone can bear it, "
                    "set stock_autopilot=false"
                )
        return stock

    def make_drone(self) -> Multirotor:
        """The drone, in the wind of the day's start."""
        settings = self._fields_of(Multirotor)
        settings["autopilot"] = self.make_autopilot()
        return Multirotor(self.make_airframe(), **settings)

    def make_airspace(self, land: LocalMap, xy_m: Array) -> Airspace:
        """The ground and the zones round the places `xy_m`, for a pilot at the centre of `land`."""
        centre = land.lat, land.lon
        elevation = self.elevation
        if isinstance(elevation, Path):
            options = self._bounds_m(xy_m), self.water_level_m, self.voids_are_sea
            elevation = _read(read_elevation, elevation, file_stamp(elevation), centre, *options)
        zones = ZoneList(())
        if self.no_fly:
            zones = _read(read_zones, self.no_fly, file_stamp(self.no_fly), centre)
        return _airspace(elevation, zones, self.clearance_m, self.ceiling_m, self.radius_m)

    def _fields_of(self, part: type) -> dict[str, Any]:
        """The settings above that are named like a field of this dataclass, and are not None."""
        names = {field.name for field in fields(part)} & FlightSettings.model_fields.keys()
        return self.model_dump(include=names, exclude_none=True)

    def _bounds_m(self, xy_m: Array) -> tuple[float, ...]:
        """The west, south, east and north edges of the ground to read."""
        frame = self.make_airframe()
        range_m = frame.battery_wh * 3600 / frame.cruise_w * self.airspeed_m_s / 2
        furthest_m = min(max(_FURTHEST_M, range_m), self.radius_m or math.inf)
        west_m, south_m = xy_m.min(axis=1, initial=0).clip(-furthest_m) - _BORDER_M
        east_m, north_m = xy_m.max(axis=1, initial=0).clip(None, furthest_m) + _BORDER_M
        return west_m, south_m, east_m, north_m


# Every run builds its mission anew, and equal parts share the routes that have been worked out.


@lru_cache(8)
def _read(reader: Any, path: Path, _stamp: object, centre: Point, *more: object) -> Any:
    return reader(path, LocalMap(*centre), *more)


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
