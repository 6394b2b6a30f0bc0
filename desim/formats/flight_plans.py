"""Sorties as QGroundControl plans, Mission Planner waypoint files and GeoJSON routes."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

# MAVLink's commands
_WAYPOINT = 16
_LAND = 21
_TAKE_OFF = 22
_CHANGE_SPEED = 178
_KEEP_OUT_CORNER = 5002
_STAY_IN_CIRCLE = 5003
_KEEP_OUT_CIRCLE = 5004
# Its frames
_ABOVE_SEA = 0
_NO_POSITION = 2
_ABOVE_HOME = 3
# Its other codes
_GROUND_SPEED = 1
_SAME_THROTTLE = -1
_QUADROTOR = 2

_DEGREE_DIGITS = 7  # MAVLink's resolution, about 1 cm
_SLOWEST_M_S = 0.2  # ArduPilot ignores a lower speed


@dataclass(frozen=True)
class Stop:
    """A waypoint. With no `hold_s`, it is flown through."""

    name: str
    lat: float
    lon: float
    hold_s: float
    ground_speed_m_s: float  # on the leg that leads here
    height_m: float | None = None  # above home; None is the sortie's `altitude_m`


class FenceCircle(NamedTuple):
    """A round part of a geofence."""

    lat: float
    lon: float
    radius_m: float
    stay_in: bool = False


@dataclass(frozen=True)
class Fence:
    """Polygons to keep out of, as corners of (latitude, longitude), and circles."""

    polygons: Sequence[Sequence[tuple[float, float]]] = ()
    circles: Sequence[FenceCircle] = ()


@dataclass(frozen=True)
class Sortie:
    """One flight. It climbs to `altitude_m` over home, and lands at `landing` or at home."""

    home_lat: float
    home_lon: float
    altitude_m: float
    stops: Sequence[Stop]
    return_speed_m_s: float
    landing: tuple[float, float] | None = None  # latitude and longitude
    landing_m: float = 0.0  # the ground there, above home
    home_m: float = 0.0  # the ground at home, above the sea
    fence: Fence = Fence()

    @property
    def waypoints(self) -> list[Stop]:
        """The stops with their heights, between a point over home and one over the landing."""
        home = self.home_lat, self.home_lon
        landing = self.landing or home
        stops = [
            replace(stop, height_m=self.altitude_m) if stop.height_m is None else stop
            for stop in self.stops
        ]
        if not stops or (stops[-1].lat, stops[-1].lon) != landing:
            stops.append(Stop("landing", *landing, 0, self.return_speed_m_s, self.altitude_m))
        # ArduCopter before late 2023 ignores a speed that follows the take-off directly.
        if (stops[0].lat, stops[0].lon, stops[0].height_m) != (*home, self.altitude_m):
            stops.insert(0, Stop("home", *home, 0, stops[0].ground_speed_m_s, self.altitude_m))
        return stops

    @property
    def mission_items(self) -> int:
        """How many items an autopilot has to hold."""
        return len(_mission(self))


class _Item(NamedTuple):
    command: int
    frame: int
    params: tuple[float | None, ...]  # four of the command's own, then latitude, longitude, height


def qgc_plan(sortie: Sortie, firmware: int = 0, author: str = "desim") -> str:
    """The text of a `.plan` file. `firmware` is MAVLink's number for the autopilot."""
    speed_m_s = max(map(commanded_m_s, sortie.waypoints))
    plan = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": author,
        "mission": {
            "version": 2,
            "firmwareType": firmware,
            "vehicleType": _QUADROTOR,
            "globalPlanAltitudeMode": 1,  # above home
            "cruiseSpeed": speed_m_s,
            "hoverSpeed": speed_m_s,
            "plannedHomePosition": [
                *_degrees(sortie.home_lat, sortie.home_lon),
                round(sortie.home_m, 2),
            ],
            "items": [_qgc_item(*numbered) for numbered in enumerate(_mission(sortie), 1)],
        },
        "geoFence": _qgc_fence(sortie.fence),
        "rallyPoints": {"version": 2, "points": []},
    }
    return json.dumps(plan, indent=2, allow_nan=False) + "\n"


def waypoint_file(sortie: Sortie) -> str:
    """The text of a `.waypoints` file, whose item 0 is home."""
    home = _Item(_WAYPOINT, _ABOVE_SEA, _at(sortie.home_lat, sortie.home_lon, sortie.home_m))
    return _item_lines([home, *_mission(sortie)], current=home)


def fence_file(fence: Fence) -> str:
    """A geofence in the format of a `.waypoints` file, which cannot hold one beside its mission."""
    items = [
        _Item(_KEEP_OUT_CORNER, _ABOVE_SEA, (len(polygon), 0, 0, 0, *corner, 0))
        for polygon in fence.polygons
        for corner in polygon
    ]
    for lat, lon, radius_m, stay_in in fence.circles:
        command = _STAY_IN_CIRCLE if stay_in else _KEEP_OUT_CIRCLE
        items.append(_Item(command, _ABOVE_SEA, (radius_m, 0, 0, 0, lat, lon, 0)))
    return _item_lines(items)


def routes_geojson(routes: Iterable[tuple[Sortie, Mapping[str, object]]]) -> str:
    """A feature for each sortie and its properties. Save the text as UTF-8."""
    features = [
        {"type": "Feature", "properties": dict(properties), "geometry": _route(sortie)}
        for sortie, properties in routes
    ]
    collection = {"type": "FeatureCollection", "features": features}
    return json.dumps(collection, ensure_ascii=False, allow_nan=False) + "\n"


def commanded_m_s(stop: Stop) -> float:
    """The speed that a plan asks for on the way to `stop`."""
    return max(round(float(stop.ground_speed_m_s), 2), _SLOWEST_M_S)


def _mission(sortie: Sortie) -> list[_Item]:
    over_home, *waypoints = sortie.waypoints
    take_off = _at(sortie.home_lat, sortie.home_lon, sortie.altitude_m)
    items = [_Item(_TAKE_OFF, _ABOVE_HOME, take_off), _waypoint(over_home)]
    speed_m_s = None
    for stop in waypoints:
        if commanded_m_s(stop) != speed_m_s:
            speed_m_s = commanded_m_s(stop)
            change = (_GROUND_SPEED, speed_m_s, _SAME_THROTTLE, 0, 0, 0, 0)
            items.append(_Item(_CHANGE_SPEED, _NO_POSITION, change))
        items.append(_waypoint(stop))
    # It ends with a landing: "return to launch" would fly at the autopilot's own height.
    last = waypoints[-1] if waypoints else over_home
    return [*items, _Item(_LAND, _ABOVE_HOME, _at(last.lat, last.lon, sortie.landing_m))]


def _waypoint(stop: Stop) -> _Item:
    return _Item(_WAYPOINT, _ABOVE_HOME, _at(stop.lat, stop.lon, stop.height_m or 0, stop.hold_s))


def _at(lat: float, lon: float, height_m: float, hold_s: float = 0) -> tuple[float | None, ...]:
    yaw = None  # left to the autopilot
    return round(float(hold_s), 2), 0, 0, yaw, *_degrees(lat, lon), round(float(height_m), 2)


def _degrees(*angles: float) -> list[float]:
    return [round(float(angle), _DEGREE_DIGITS) for angle in angles]


def _item_lines(items: Sequence[_Item], current: _Item | None = None) -> str:
    lines = ["QGC WPL 110"]
    for index, item in enumerate(items):
        params = (f"{param or 0:.{_DEGREE_DIGITS}f}" for param in item.params)
        fields = (index, int(item is current), item.frame, item.command, *params, 1)
        lines.append("\t".join(map(str, fields)))
    return "\n".join(lines) + "\n"


def _qgc_item(number: int, item: _Item) -> dict[str, object]:
    height = {"Altitude": item.params[-1], "AltitudeMode": 1, "AMSLAltAboveTerrain": None}
    return {
        "type": "SimpleItem",
        "doJumpId": number,
        "autoContinue": True,
        **item._asdict(),
        **(height if item.frame == _ABOVE_HOME else {}),
    }


def _qgc_fence(fence: Fence) -> dict[str, object]:
    circles = [
        {
            "version": 1,
            "inclusion": circle.stay_in,
            "circle": {"center": _degrees(circle.lat, circle.lon), "radius": circle.radius_m},
        }
        for circle in fence.circles
    ]
    polygons = [
        {"version": 1, "inclusion": False, "polygon": [_degrees(*corner) for corner in polygon]}
        for polygon in fence.polygons
    ]
    return {"version": 2, "circles": circles, "polygons": polygons}


def _route(sortie: Sortie) -> dict[str, object]:
    """A line, cut where it crosses the antimeridian as RFC 7946 asks."""
    points = [_degrees(stop.lon, stop.lat) for stop in sortie.waypoints]
    lines = [points[:1]]
    for (lon, lat), (next_lon, next_lat) in pairwise(points if points[1:] else 2 * points):
        if abs(next_lon - lon) > 180:
            edge = math.copysign(180, lon)
            share = (edge - lon) / (next_lon + 2 * edge - lon) if lon != edge else 0
            edge_lat = lat + share * (next_lat - lat)
            lines[-1].append(_degrees(edge, edge_lat))
            lines.append([_degrees(-edge, edge_lat)])
        lines[-1].append([next_lon, next_lat])
    if len(lines) == 1:
        return {"type": "LineString", "coordinates": lines[0]}
    return {"type": "MultiLineString", "coordinates": lines}
