"""The record of a drone's flights, and the tables that are made from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from desim.core.records import Table, table
from desim.core.units import Position
from desim.flight.drones import Drone, Manoeuvre, Multirotor
from desim.flight.travel_costs import TravelCosts


class Waypoint(NamedTuple):
    """Where one step of a flight ends."""

    time_s: float
    activity: str
    place: str
    position: Position
    speed_m_s: float  # over the ground, as a plan would command it
    battery_j: float


@dataclass
class SortieLog:
    """From one take-off to the next landing."""

    node: str
    number: int  # from 1, for each node
    takeoff_s: float
    origin: str
    drone: Drone  # in the wind at take-off
    stops: list[str] = field(default_factory=list)
    waypoints: list[Waypoint] = field(default_factory=list)  # of a real drone in a traced run
    landing_s: float = math.nan
    charge_left_j: float = math.nan
    destination: str = ""
    upset: str = ""  # why it cannot be flown again from a file

    @property
    def route(self) -> str:
        """The places in order, in words."""
        repeats = [(place, len(list(visits))) for place, visits in groupby(self.stops)]
        stops = [place if count == 1 else f"{place} ×{count}" for place, count in repeats]
        return " → ".join(filter(None, [self.origin, *stops, self.destination]))


def sortie_table(sorties: Sequence[SortieLog], flights: TravelCosts, capacity_j: float) -> Table:
    """A row for each sortie. A real drone's rows say what a flight plan needs to know, too."""
    names = "node sortie takeoff_s landing_s stops route charge_left_j charge_left_share"
    rows: list[list[object]] = []
    for one in sorties:
        rows.append([one.node, one.number, one.takeoff_s, one.landing_s, len(one.stops), one.route])
        rows[-1] += [one.charge_left_j, one.charge_left_j / capacity_j]
        if flights.drone.lands:
            drone = one.drone
            wind = (
                (drone.wind_m_s, drone.wind_from_deg) if isinstance(drone, Multirotor) else (0, 0)
            )
            rows[-1] += [*_least_clearance(one, flights), *map(float, wind)]
            rows[-1] += [_wind_margin_j(one, flights), one.upset]
    if flights.drone.lands:
        names += " least_clearance_m least_clearance_s wind_m_s wind_from_deg wind_margin_j upset"
    return table(names.split(), rows)


def waypoint_table(sorties: Sequence[SortieLog]) -> Table:
    """A row for each take-off, and for the end of each step after it."""
    names = "node sortie time_s activity place x_m y_m z_m speed_m_s battery_j"
    rows = [
        (one.node, one.number, time_s, activity, place, *map(float, position), speed_m_s, charge_j)
        for one in sorties
        for time_s, activity, place, position, speed_m_s, charge_j in one.waypoints
    ]
    return table(names.split(), rows)


def _least_clearance(sortie: SortieLog, flights: TravelCosts) -> tuple[float, float]:
    """The least height above the ground, rounded down, and when. Take-off and landing are aside."""
    lows = []
    for start, end in pairwise(sortie.waypoints):
        if end.activity in ("fly", "hover"):
            height_m, share = end.position[2], 0.0
            if flights.ground:
                height_m, share = flights.ground.least_clearance(start.position, end.position)
            time_s = start.time_s + share * (end.time_s - start.time_s)
            lows.append((round(height_m * 10, 6) // 1 / 10, time_s))
    # Unknown ground, which is NaN, comes before any height.
    return min(lows, key=lambda low: (not math.isnan(low[0]), low), default=(math.nan, math.nan))


def _wind_margin_j(sortie: SortieLog, flights: TravelCosts) -> float:
    """The most that an error in the wind, within the drone's margin, would add to its energy."""
    steps = []
    for start, end in pairwise(sortie.waypoints):
        _, bearing_deg = flights.graph.edge(start.position[:2], end.position[:2])
        seconds = end.time_s - start.time_s
        steps.append(Manoeuvre(end.activity, end.position, seconds, 0, bearing_deg, end.speed_m_s))
    return float(sortie.drone.exposure_j(steps).max())
