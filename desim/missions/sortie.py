"""The record of a drone's flights, and the tables that are made from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

from desim.core.records import Table, table
from desim.core.units import Position
from desim.flight.drones import Drone, Multirotor

if TYPE_CHECKING:
    from desim.missions.aircraft import Aircraft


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


def sortie_table(fleet: Sequence[Aircraft]) -> Table:
    """A row for each sortie."""
    names = "node sortie takeoff_s landing_s stops route charge_left_j charge_left_share"
    if fleet[0].mission.drone.lands:
        names += " least_clearance_m wind_m_s wind_from_deg upset"
    rows = [
        _sortie_row(aircraft, number, sortie)
        for aircraft in fleet
        for number, sortie in enumerate(aircraft.sorties, 1)
    ]
    return table(names.split(), rows)


def waypoint_table(fleet: Sequence[Aircraft]) -> Table:
    """A row for each take-off, and for the end of each step after it."""
    names = "node sortie time_s activity place x_m y_m z_m speed_m_s battery_j"
    rows = [
        (aircraft.name, number, time_s, activity, place, *map(float, position), speed_m_s, charge_j)
        for aircraft in fleet
        for number, sortie in enumerate(aircraft.sorties, 1)
        for time_s, activity, place, position, speed_m_s, charge_j in sortie.waypoints
    ]
    return table(names.split(), rows)


def _sortie_row(aircraft: Aircraft, number: int, sortie: SortieLog) -> list[object]:
    row = [
        aircraft.name,
        number,
        sortie.takeoff_s,
        sortie.landing_s,
        len(sortie.stops),
        sortie.route,
        sortie.charge_left_j,
        sortie.charge_left_j / aircraft.battery.capacity_j,
    ]
    drone = sortie.drone
    if drone.lands:
        wind = (drone.wind_m_s, drone.wind_from_deg) if isinstance(drone, Multirotor) else (0, 0)
        row += [_least_clearance_m(aircraft, sortie), *map(float, wind), sortie.upset]
    return row


def _least_clearance_m(aircraft: Aircraft, sortie: SortieLog) -> float:
    """Between the take-off and the landing."""
    airspace = aircraft.mission.airspace
    ground = airspace and airspace.ground
    heights_m = [
        ground.least_clearance_m(start.position, end.position) if ground else end.position[2]
        for start, end in pairwise(sortie.waypoints)
        if end.activity in ("fly", "hover")
    ]
    return round(min(heights_m, default=math.nan), 1)
