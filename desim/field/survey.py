"""A look at a list of sites before any flight: where the base should be."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.flight.drones import Drone, Multirotor
from desim.flight.graph import ClusterGraph
from desim.flight.travel_costs import TravelCosts, flights
from desim.missions.mission import visit_costs
from desim.missions.survivors import Radio, Residents
from desim.models.energy import Battery
from desim.planning import bases
from desim.planning.bases import Gain
from desim.planning.problem import PlanningProblem, shared

if TYPE_CHECKING:
    from desim.flight.airspace import Airspace
    from desim.models.places.geodesy import LocalMap

_SAME_PLACE_M = 2.0
_FEW_SITES = 30


class Survey:
    """Tries each site as the base. It takes the same arguments as `Mission`."""

    def __init__(
        self,
        graph: ClusterGraph,
        *,
        residents: Residents,
        radio: Radio,
        drone: Drone,
        battery: Battery,
        airspace: Airspace,
        hover_s: float = 120.0,
        **_: Any,
    ) -> None:
        self._radio = radio
        self._hover_s = hover_s
        self._airspace = airspace
        anywhere = flights(graph, drone, (0.0, 0.0), 0.0, _without_radius(airspace))
        costs = visit_costs(anywhere, radio, hover_s)
        people = tuple(residents.counts)
        self._brief = shared(
            PlanningProblem(anywhere, battery.usable_j, battery.usable_j, *costs, people=people)
        )

    def best_base(self) -> int:
        """The site, outside any no-fly zone, from which most people, or nearly, are in range."""
        return _best_base(self._brief, self._airspace.radius_m, bases.TIE)[0]

    def advice(self, reachable: Array, land: LocalMap) -> list[str]:
        """In words: what the base at the centre of `land` reaches, and what would reach more."""
        problem = self._brief
        graph = problem.flights.graph
        has_people = problem.sizes > 0
        here = Gain(int((reachable & has_people).sum()), int(problem.sizes @ reachable))
        everyone = Gain(int(has_people.sum()), int(problem.sizes.sum()))

        def place(site: int) -> str:
            lat, lon = land.to_lat_lon(*graph.positions[site])
            return f"{graph.names[site]} (base_lat={lat:.5f}, base_lon={lon:.5f})"

        nearest = int(np.hypot(*graph.xy).argmin())
        is_at_site = math.hypot(*graph.positions[nearest]) < _SAME_PLACE_M
        base = place(nearest) if is_at_site else f"{land.lat:.5f}, {land.lon:.5f}"
        if here == everyone:
            return [f"The base is at {base}. From there everyone is in range: {_words(here)}."]
        sentences = [
            f"The base is at {base}. From there {here.people:,} of {everyone.people:,} people "
            f"are in range, at {here.sites:,} of {everyone.sites:,} sites."
        ]
        site, best = _best_base(problem, self._airspace.radius_m, 0.0)
        if best.people > here.people and not (is_at_site and site == nearest):
            sentences.append(f"A base at {place(site)} would reach {_words(best)}.")
        else:
            sentences[0] += (
                " No other site would reach more; places between the sites were not tried."
            )
        left = has_people & ~reachable
        is_open = _is_open(problem)
        site, gain = bases.best_base(problem, is_open, is_open & left, self._airspace.radius_m, 0)
        if gain.people:
            sentences.append(f"A second base at {place(site)} would {_brings(gain, left)}.")
        airspeed_m_s, gain = self._best_airspeed(reachable)
        if gain.people > 0:
            sentences.append(
                f"Flying at airspeed_m_s={airspeed_m_s:g} would {_brings(gain, left)}."
            )
        return sentences

    def _best_airspeed(self, reachable: Array) -> tuple[float, Gain]:
        """Among many sites it is found over level ground, which is quick, and then checked."""
        sizes = self._brief.sizes
        drones = list(self._at_each_airspeed())
        if not drones:
            return math.nan, Gain(0, 0)
        airspace = self._airspace if len(sizes) <= _FEW_SITES else None
        best = max(drones, key=lambda drone: sizes @ self._in_range(drone, airspace))
        change = self._in_range(best, self._airspace).astype(int) - reachable
        return best.airspeed_m_s, Gain(int(change @ (sizes > 0)), int(change @ sizes))

    def _at_each_airspeed(self) -> Iterator[Multirotor]:
        """The drone at each whole airspeed that it can fly, the nearest to its own first."""
        drone = self._brief.flights.drone
        if not isinstance(drone, Multirotor):
            return
        speeds_m_s = range(1, int(drone.airframe.top_speed_m_s) + 1)
        for speed_m_s in sorted(speeds_m_s, key=lambda speed: abs(speed - drone.airspeed_m_s)):
            with suppress(InputError):
                yield replace(drone, airspeed_m_s=float(speed_m_s))

    def _in_range(self, drone: Drone, airspace: Airspace | None) -> Array:
        trial = TravelCosts(self._brief.flights.graph, drone, (0.0, 0.0), 0.0, airspace)
        longest, _ = visit_costs(trial, self._radio, self._hover_s)
        return replace(self._brief, flights=trial, longest_visit=longest).reachable


@lru_cache(8)
def _without_radius(airspace: Airspace) -> Airspace:
    return airspace if airspace.radius_m == math.inf else replace(airspace, radius_m=math.inf)


@lru_cache(32)  # every run builds its mission anew
def _best_base(problem: PlanningProblem, radius_m: float, tie: float) -> tuple[int, Gain]:
    is_open = _is_open(problem)
    if not is_open.any():
        raise InputError(
            "every site is in a no-fly zone or on unknown ground; check no_fly and elevation"
        )
    return bases.best_base(problem, is_open, is_open, radius_m, tie)


def _is_open(problem: PlanningProblem) -> Array:
    assert problem.flights.airspace
    return problem.flights.airspace.is_open(*problem.flights.graph.xy)


def _words(gain: Gain) -> str:
    people = "1 person" if gain.people == 1 else f"{gain.people:,} people"
    return f"{people} at {gain.sites:,} site{'' if gain.sites == 1 else 's'}"


def _brings(gain: Gain, left: Array) -> str:
    return f"bring in {'the rest' if gain.sites == left.sum() else 'another ' + _words(gain)}"
