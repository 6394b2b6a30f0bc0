"""Where a drone may fly: over known ground, outside no-fly zones and near enough to its pilot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np
import shapely
from shapely import Geometry

from desim.core.errors import InputError, require
from desim.core.records import Table
from desim.core.units import Array, Point, Position, Values
from desim.flight.detours import Detours
from desim.flight.ground import PAD_DOUBT_M, Ground
from desim.flight.traffic import pads_round
from desim.models.places.elevation import Elevation
from desim.models.places.zones import Zone

# Outlines are padded and then simplified, which leaves a route 15 m or more from a zone.
_PADDING_M = 25.0
_TOLERANCE_M = 10.0
_PLACES_FOR_PADS = 10  # that are tried for each
_RELIEF_SIDE = 100  # the most rows or columns of the table of the ground


@dataclass(frozen=True, eq=False)
class Airspace:
    """The ground, the zones and the limits of a mission, on a map whose origin is at the pilot.

    Heights count from the ground at the origin. With `elevation="flat"` the ground is known to be
    level. With None it is only taken to be, and no flight plans are written.
    """

    elevation: Elevation | Literal["flat"] | None = None
    zones: Sequence[Zone] = ()
    clearance_m: float = 30.0
    ceiling_m: float = 120.0
    radius_m: float = math.inf
    notes: tuple[str, ...] = ()  # of the files that it was read from, to show to the user

    def __post_init__(self) -> None:
        require("clearance_m", self.clearance_m, 0)
        require("radius_m", self.radius_m, 0)
        if not self.clearance_m < self.ceiling_m:
            raise InputError(
                f"clearance_m={self.clearance_m:g} must be below ceiling_m={self.ceiling_m:g}"
            )

    @cached_property
    def ground(self) -> Ground | None:
        """None where it is level."""
        if isinstance(self.elevation, Elevation):
            return Ground(self.elevation, self.clearance_m, self.ceiling_m)
        return None

    @cached_property
    def closed(self) -> list[Zone]:
        """The zones that reach below the ceiling. They are flown round, and never over or under."""
        return [zone for zone in self.zones if zone.floor_m <= self.ceiling_m]

    @property
    def is_plain(self) -> bool:
        """Whether every route is straight and level."""
        return not (self.ground or self.closed)

    def check_altitude(self, altitude_m: float) -> None:
        """Refuse a cruising height that is outside the limits."""
        if altitude_m > self.ceiling_m:
            raise InputError(
                f"altitude_m={altitude_m:g} is above ceiling_m={self.ceiling_m:g}; "
                "raise ceiling_m too if you have leave to fly so high"
            )
        if altitude_m < self.clearance_m:
            raise InputError(
                f"altitude_m={altitude_m:g} is below clearance_m={self.clearance_m:g}; "
                "lower clearance_m too if nothing stands so high"
            )

    def check_base(self, base: Point) -> None:
        """Refuse a base that a drone cannot leave."""
        if not self.is_open(*base).item():
            (reason,) = self.obstacles(base, np.array(base[:1]), np.array(base[1:]))
            raise InputError(f"the base is {reason}; move it with base_lat and base_lon")

    def ground_m(self, x_m: Values, y_m: Values) -> Array:
        """The ground's height at each place; NaN where it is unknown."""
        return self.ground.height_m(x_m, y_m) if self.ground else np.zeros(np.shape(x_m))

    def above_ground(self, x_m: float, y_m: float, height_m: float) -> Position:
        """The position at that height over the ground there."""
        ground_m = float(self.ground_m(x_m, y_m))
        if math.isnan(ground_m):
            raise InputError(f"the ground at {x_m:.0f}, {y_m:.0f} is unknown; read a wider area")
        return float(x_m), float(y_m), ground_m + float(height_m)

    def corners(self, origin: Point, target: Point) -> list[Point] | None:
        """The shortest route round all that is closed, with both of its ends, or None."""
        if math.hypot(*target) > self.radius_m:
            return None
        if self._detours is None:
            return [origin, target]
        route = self._detours.corners(*sorted([origin, target]))  # the way back is the same
        return route if route is None or origin <= target else route[::-1]

    def is_open(self, x_m: Values, y_m: Values) -> Array:
        """Whether a drone may be over each place."""
        is_near: Array = np.atleast_1d(np.hypot(x_m, y_m) <= self.radius_m)
        return is_near & ~self._is_blocked(x_m, y_m)

    def pads(self, station: Point, count: int) -> list[Point]:
        """Places for `count` pads in sight of a station. Level, dry ground comes first."""
        pads: list[Point] = []
        doubtful: list[Point] = []
        for pad in islice(pads_round(station), _PLACES_FOR_PADS * (count + 3)):
            if pad != station and not (
                self.is_open(*pad) and self.corners(station, pad) == [station, pad]
            ):
                continue
            is_wet = self.ground and self.ground.is_water(pad)
            (pads if self.knows_height_at(pad) and not is_wet else doubtful).append(pad)
            if len(pads) == count:
                return pads
        pads += doubtful
        if len(pads) < count:
            raise InputError(
                f"there is no room for {count} drones' pads round the station at {station}; "
                "move it into the open, or take fewer drones"
            )
        return pads[:count]

    def knows_height_at(self, pad: Point) -> bool:
        """Whether the ground's height at a pad is known well enough to base a plan on."""
        return self.ground is None or self.ground.doubt_m(pad) <= PAD_DOUBT_M

    def obstacles(self, origin: Point, x_m: Array, y_m: Array) -> list[str]:
        """Why each place cannot be flown to from `origin`, or nothing if it can."""
        reasons = np.full(len(x_m), "", object)
        if self._detours:
            blocked = self._is_blocked(x_m, y_m)
            reasons[~self._detours.connects(origin, x_m, y_m)] = (
                "cut off by no-fly zones or by unknown or steep ground"
            )
            reasons[blocked] = self._blockages(x_m[blocked], y_m[blocked])
        reasons[np.hypot(x_m, y_m) > self.radius_m] = f"beyond radius_m={self.radius_m:g}"
        return list(reasons)

    def tables(self, x_m: Array, y_m: Array) -> dict[str, Table]:
        """For the results folder: `zones`, and the `relief` round these places."""
        tables = {}
        if self.closed:
            tables["zones"] = self._zone_table
        if self.ground:
            border_m = 0.1 * max(np.ptp(x_m), np.ptp(y_m)) + 500
            axes = (
                np.linspace(values.min() - border_m, values.max() + border_m, _RELIEF_SIDE).round()
                for values in (x_m, y_m)
            )
            east_m, north_m = (grid.ravel() for grid in np.meshgrid(*axes))
            ground_m = self.ground_m(east_m, north_m).round(1)
            tables["relief"] = {"x_m": east_m, "y_m": north_m, "ground_m": ground_m}
        return tables

    @cached_property
    def _zone_table(self) -> Table:
        rings, zones = shapely.get_rings([zone.outline for zone in self.closed], return_index=True)
        corners, ring = shapely.get_coordinates(rings, return_index=True)
        is_hole = np.diff(zones, prepend=-1) == 0
        return {
            "zone": np.array([zone.name for zone in self.closed], object)[zones[ring]],
            "ring": ring,
            "hole": is_hole[ring],
            "x_m": corners[:, 0].round(2),
            "y_m": corners[:, 1].round(2),
        }

    @cached_property
    def _padded_zones(self) -> Array:
        return _padded(np.array([zone.outline for zone in self.closed], object))

    @cached_property
    def _detours(self) -> Detours | None:
        outlines = list(self._padded_zones)
        if self.ground:
            outlines += list(_padded(shapely.get_parts(_impassable(self.ground))))
        return Detours(outlines, self.radius_m) if outlines else None

    def _is_blocked(self, x_m: Values, y_m: Values) -> Array:
        is_unknown: Array = np.isnan(self.ground_m(x_m, y_m))
        return is_unknown | self._detours.blocks(x_m, y_m) if self._detours else is_unknown

    def _blockages(self, x_m: Array, y_m: Array) -> Array:
        limits = f"clearance_m={self.clearance_m:g} and ceiling_m={self.ceiling_m:g}"
        reasons = np.full(len(x_m), f"on ground too steep to follow between {limits}", object)
        if self.ground:
            reach_m = 2 * _PADDING_M + self.ground.elevation.cell_m
            ring_m = reach_m * np.exp(1j * np.radians(range(0, 360, 30)))
            around_m = self.ground_m(x_m[:, None] + ring_m.real, y_m[:, None] + ring_m.imag)
            reasons[np.isnan(around_m).any(axis=1)] = "beside unknown ground"
            reasons[np.isnan(self.ground_m(x_m, y_m))] = "on unknown ground"
            _, is_on_grid = self.ground.elevation.cells(x_m, y_m)
            reasons[~is_on_grid] = "too far out for the ground that was read"
        outlines = [zone.outline for zone in self.closed]
        for word, shapes in (("beside", self._padded_zones), ("inside", outlines)):
            places, zones = shapely.STRtree(shapes).query(shapely.points(x_m, y_m), "intersects")
            reasons[places] = [f"{word} the no-fly zone {self.closed[zone].name}" for zone in zones]
        return reasons


def _padded(outlines: Array) -> Array:
    grown = shapely.buffer(outlines, _PADDING_M, join_style="mitre", mitre_limit=1.5)
    return shapely.simplify(grown, _TOLERANCE_M)


def _impassable(ground: Ground) -> Geometry:
    """The outline of the cells that cannot be flown over, with a frame round the grid."""
    grid = ground.elevation
    cells = np.pad(ground.impassable, 1, constant_values=True)
    rows, columns = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    runs = shapely.box(columns[::2], rows[::2], columns[1::2], rows[::2] + 1)
    corner_m = np.array([grid.west_m, grid.south_m]) - grid.cell_m
    return shapely.transform(shapely.union_all(runs), lambda xy: corner_m + xy * grid.cell_m)
