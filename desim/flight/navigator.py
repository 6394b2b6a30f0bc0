"""The manoeuvres that take a drone from one place to another."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from desim.core.errors import InputError
from desim.core.units import Point, Position
from desim.flight.drones import Drone, Manoeuvre
from desim.flight.graph import ClusterGraph
from desim.flight.traffic import pads_round

if TYPE_CHECKING:  # it brings in shapely, which the paper's mission does not need
    from desim.flight.airspace import Airspace

NO_HEADING = math.nan  # after take-off, the first leg needs no turn
_NEGLIGIBLE = 1e-6  # in metres or degrees


class Navigator:
    """Turns a route into manoeuvres: along the graph's edges, round the zones and over the hills.

    `route`, `touchdown`, `over` and `pads` are cached.
    """

    def __init__(self, graph: ClusterGraph, drone: Drone, airspace: Airspace | None) -> None:
        if airspace:
            airspace.check_altitude(drone.altitude_m)
        self.graph = graph
        self.drone = drone
        self.airspace = airspace
        self.ground = airspace.ground if airspace else None
        self.route = lru_cache(65_536)(self._route)
        self.touchdown = lru_cache(256)(self._touchdown)
        self.over = lru_cache(65_536)(self._over)
        self.pads = lru_cache(64)(self._pads)
        self._hop = lru_cache(65_536)(self._find_hop)

    def ground_m(self, point: Point) -> float:
        """The ground's height at `point`."""
        return float(self.ground.height_m(*point)) if self.ground else 0.0

    def parked(self, point: Point) -> Position:
        """Where the drone rests at `point`. The paper's UAV does so in the air."""
        return (*point, self.ground_m(point)) if self.drone.lands else self.over(point)

    def corners(self, origin: Point, target: Point) -> list[Point] | None:
        """The shortest route on the map, with both of its ends. None if there is none."""
        nodes = self.graph.corners(origin, target)
        if not (nodes and self.airspace):
            return nodes
        corners = [origin]
        for start, end in pairwise(nodes):
            detour = self.airspace.corners(start, end)
            if detour is None:
                return None
            corners += detour[1:]
        return corners

    def wait(self, position: Position, heading_deg: float, seconds: float) -> Manoeuvre:
        """Holding still in the air."""
        return Manoeuvre("wait", position, seconds, seconds * self.drone.holding_w, heading_deg)

    def _pads(self, station: Point, count: int) -> list[Point]:
        """The places of `count` pads round a station."""
        if self.airspace and self.drone.lands:
            return self.airspace.pads(station, count)
        return list(islice(pads_round(station), count))

    def _over(self, point: Point, lower_m: float = 0.0) -> Position:
        """Where the drone hovers over `point`."""
        altitude_m = self.drone.altitude_m - lower_m
        if self.ground:
            return (*point, float(self.ground.hover_m(*point, altitude_m)))
        return (*point, altitude_m)

    def _route(
        self, position: Position, heading_deg: float, target: Point, lower_m: float = 0.0
    ) -> tuple[Manoeuvre, ...]:
        """From anywhere, on the ground or in the air, to hovering over `target`.

        To pass under another drone, it cruises `lower_m` below its usual height.
        """
        origin = position[:2]
        corners = self.corners(origin, target)
        if corners is None:
            raise InputError(f"there is no route from {origin} to {target}")
        route = self._vertical(position, self.over(origin, lower_m), heading_deg)
        route += self._follow(corners, heading_deg, lower_m)
        if lower_m and route:
            route += self._vertical(route[-1].target, self.over(target), route[-1].heading_deg)
        return tuple(route)

    def _touchdown(self, position: Position) -> tuple[Manoeuvre, ...]:
        """Straight down from `position` to the ground."""
        return tuple(self._vertical(position, self.parked(position[:2]), NO_HEADING))

    def _vertical(self, start: Position, end: Position, heading_deg: float) -> list[Manoeuvre]:
        if not self.drone.lands or abs(end[2] - start[2]) < _NEGLIGIBLE:
            return []
        ground_m = self.ground_m(start[:2])
        seconds, joules = self.drone.vertical(start[2] - ground_m, end[2] - ground_m)
        activity = "climb" if end[2] > start[2] else "descend"
        return [Manoeuvre(activity, end, seconds, joules, heading_deg)]

    def _follow(
        self, corners: Sequence[Point], heading_deg: float, lower_m: float = 0.0
    ) -> list[Manoeuvre]:
        """A turn and a flight for each side of a route."""
        manoeuvres = []
        for start, end in pairwise(corners):
            if start == end:
                continue
            position, distance_m, flight = self._hop(start, end, lower_m)
            angle_deg = self.graph.turn_deg(heading_deg, flight[0].heading_deg)
            heading_deg = flight[0].heading_deg
            seconds, joules = self.drone.turn(
                angle_deg if angle_deg > _NEGLIGIBLE else 0, distance_m
            )
            if seconds or joules:
                manoeuvres.append(Manoeuvre("turn", position, seconds, joules, heading_deg))
            manoeuvres += flight
        return manoeuvres

    def _find_hop(
        self, start: Point, end: Point, lower_m: float
    ) -> tuple[Position, float, list[Manoeuvre]]:
        """One side of a route: where it starts, its length and its manoeuvres."""
        distance_m, bearing_deg = map(float, self.graph.edge(start, end))
        waypoints = [self.over(start, lower_m), self.over(end, lower_m)]
        if self.ground:
            altitude_m = self.drone.altitude_m - lower_m
            waypoints = self.ground.profile(waypoints[0], waypoints[1], altitude_m)
        return waypoints[0], distance_m, self.drone.follow(waypoints, bearing_deg)
