"""What each drone of a fleet means to do, and what the others can therefore count on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from desim.core.units import Array
from desim.planning.observation import Observation
from desim.planning.pads import Pad
from desim.planning.trips import Trip

_FIRM_STOPS = 3  # of a route that is planned anew at each arrival


@dataclass
class Intention:
    """One drone's plan."""

    since_s: float
    back_s: float  # when it will be at the hub
    needs_refill: bool = True  # by then
    trip: Trip | None = None  # timed from `since_s`
    is_binding: bool = False  # it flies the trip as it stands, and plans nothing anew
    pad: Pad | None = None  # where it still has to take a battery first

    def ahead(self, visited_s: Array) -> Array:
        """Which stops of its trip nobody has been to since it was planned."""
        if self.trip is None:
            return np.zeros(0, bool)
        return np.asarray(visited_s[self.trip.stops] < self.since_s)


class Crew:
    """The intentions of all drones, by number."""

    def __init__(self, drones: int) -> None:
        self.intentions = {number: Intention(0.0, 0.0, False) for number in range(drones)}

    def dropped(self, chart: Observation) -> Iterator[Trip]:
        """Forget the plans of drones that have dropped out, and give the trips that they owed."""
        for number, intention in self.intentions.items():
            if intention.trip and number not in chart.working:
                self.intentions[number] = Intention(chart.drone.now_s, chart.drone.now_s)
                if intention.is_binding:
                    yield intention.trip

    def at_hub(self, chart: Observation) -> list[tuple[float, bool]]:
        """When each other drone is at the hub, and whether it then needs a refill."""
        now_s = chart.drone.now_s
        return [(max(now_s, other.back_s), other.needs_refill) for other in self._others(chart)]

    def seen_s(self, chart: Observation, *, or_likely: bool = False) -> Array:
        """Each site's last visit, or the one that another drone is bound (or likely) to make."""
        seen_s = chart.visited_s.copy()
        for other in self._others(chart):
            if other.trip and (other.is_binding or or_likely):
                ahead = other.ahead(chart.visited_s)
                ahead[_FIRM_STOPS:] &= other.is_binding
                arrivals_s = other.since_s + other.trip.arrivals_s[ahead]
                np.maximum.at(seen_s, other.trip.stops[ahead], arrivals_s)
        return seen_s

    def _others(self, chart: Observation) -> list[Intention]:
        return [self.intentions[number] for number in chart.working if number != chart.number]
