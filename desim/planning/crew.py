"""Each drone's current plan, which the other drones of its fleet take into account."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from desim.core.units import Array
from desim.planning.observation import Observation
from desim.planning.pads import Pad
from desim.planning.problem import Trip

_FIRM_STOPS = 3  # other drones count on so many stops of a route that may yet change


@dataclass
class Intention:
    """One drone's plan."""

    since_s: float
    back_s: float  # when it will be at the hub
    needs_refill: bool = True  # by then
    trip: Trip | None = None  # timed from `since_s`
    is_binding: bool = False  # it flies the trip as it stands, and plans nothing anew
    pad: Pad | None = None  # where it still has to take a battery first


class Crew:
    """The intentions of all drones, as seen by the one whose turn it is to decide."""

    def __init__(self, observed: Observation) -> None:
        self._observed = observed
        self._intentions = [Intention(0.0, 0.0, False) for _ in range(observed.problem.drones)]

    def update(self, observed: Observation) -> Iterator[Trip]:
        """Begin a decision. Yield the trips that drones which have dropped out were bound to."""
        self._observed = observed
        now_s = observed.drone.now_s
        for number, intention in enumerate(self._intentions):
            if intention.trip and number not in observed.working:
                self._intentions[number] = Intention(now_s, now_s)
                if intention.is_binding:
                    yield intention.trip

    @property
    def own(self) -> Intention:
        """The plan of the drone that is deciding."""
        return self._intentions[self._observed.number]

    @own.setter
    def own(self, intention: Intention) -> None:
        self._intentions[self._observed.number] = intention

    def at_hub(self) -> list[tuple[float, bool]]:
        """When each other drone is at the hub, and whether it then needs a refill."""
        now_s = self._observed.drone.now_s
        return [(max(now_s, other.back_s), other.needs_refill) for other in self._others()]

    def seen_s(self, *, or_likely: bool = False) -> Array:
        """When each site was last visited, counting visits that other drones are bound to make.

        With `or_likely`, the first stops of their routes that may yet change count too.
        """
        visited_s = self._observed.visited_s
        seen_s = visited_s.copy()
        for other in self._others():
            if other.trip and (other.is_binding or or_likely):
                ahead = visited_s[other.trip.stops] < other.since_s
                ahead[_FIRM_STOPS:] &= other.is_binding
                arrivals_s = other.since_s + other.trip.arrivals_s[ahead]
                np.maximum.at(seen_s, other.trip.stops[ahead], arrivals_s)
        return seen_s

    def _others(self) -> list[Intention]:
        working = [self._intentions[number] for number in self._observed.working]
        return [intention for intention in working if intention is not self.own]
