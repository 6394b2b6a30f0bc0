"""Where the base should be, and what would bring more sites into range."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.flight.airspace import Airspace
from desim.flight.drones import Drone, Multirotor
from desim.flight.graph import ClusterGraph
from desim.flight.travel_costs import NO_HEADING, TravelCosts, flights
from desim.missions.mission import visit_costs
from desim.missions.survivors import Radio, Residents
from desim.models.energy import Battery
from desim.models.places.geodesy import LocalMap
from desim.planning.problem import PlanningProblem, shared
from desim.report.words import counted

_SAME_PLACE_M = 2.0
_FEW_SITES = 30
_MOST_PAIRS = 4_000_000  # of a possible base and a site; past this, evenly spread bases are tried
_PAIRS_AT_ONCE = 250_000
TIE = 0.01  # a few more people in range do not make up for longer flights to all


class Gain(NamedTuple):
    """The sites with people that are in range."""

    sites: int
    people: int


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
        self._problem = shared(
            PlanningProblem(anywhere, battery.usable_j, battery.usable_j, *costs, people=people)
        )

    def best_base(self) -> int:
        """The site, outside any no-fly zone, from which most people, or nearly, are in range."""
        return best_base(self._problem, self._airspace.radius_m)[0]

    def advice(self, reachable: Array, land: LocalMap) -> list[str]:
        """In words: what the base at the centre of `land` reaches, and what would reach more."""
        problem = self._problem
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
        radius_m = self._airspace.radius_m
        site, best = best_base(problem, radius_m, tie=0)
        if best.people > here.people and not (is_at_site and site == nearest):
            sentences.append(f"A base at {place(site)} would reach {_words(best)}.")
        else:
            sentences[0] += (
                " No other site would reach more; places between the sites were not tried."
            )
        left = has_people & ~reachable
        site, gain = best_base(problem, radius_m, tie=0, wanted=tuple(left))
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
        sizes = self._problem.sizes
        drones = list(self._at_each_airspeed())
        if not drones:
            return math.nan, Gain(0, 0)
        airspace = self._airspace if len(sizes) <= _FEW_SITES else None
        best = max(drones, key=lambda drone: sizes @ self._in_range(drone, airspace))
        change = self._in_range(best, self._airspace).astype(int) - reachable
        return best.airspeed_m_s, Gain(int(change @ (sizes > 0)), int(change @ sizes))

    def _at_each_airspeed(self) -> Iterator[Multirotor]:
        """The drone at each whole airspeed that it can fly, the nearest to its own first."""
        drone = self._problem.flights.drone
        if not isinstance(drone, Multirotor):
            return
        speeds_m_s = range(1, int(drone.airframe.top_speed_m_s) + 1)
        for speed_m_s in sorted(speeds_m_s, key=lambda speed: abs(speed - drone.airspeed_m_s)):
            with suppress(InputError):
                yield replace(drone, airspeed_m_s=float(speed_m_s))

    def _in_range(self, drone: Drone, airspace: Airspace | None) -> Array:
        trial = TravelCosts(self._problem.flights.graph, drone, (0.0, 0.0), 0.0, airspace)
        longest, _ = visit_costs(trial, self._radio, self._hover_s)
        return replace(self._problem, flights=trial, longest_visit=longest).reachable


@lru_cache(8)
def _without_radius(airspace: Airspace) -> Airspace:
    return airspace if airspace.radius_m == math.inf else replace(airspace, radius_m=math.inf)


def _words(gain: Gain) -> str:
    people = "1 person" if gain.people == 1 else f"{gain.people:,} people"
    return f"{people} at {counted(gain.sites, 'site')}"


def _brings(gain: Gain, left: Array) -> str:
    return f"bring in {'the rest' if gain.sites == left.sum() else 'another ' + _words(gain)}"


@lru_cache(32)  # every run builds its mission anew
def best_base(
    problem: PlanningProblem,
    radius_m: float = math.inf,
    tie: float = TIE,
    wanted: tuple[bool, ...] | bool = True,
) -> tuple[int, Gain]:
    """The open site from which most people at the `wanted` sites are in range, and those.

    Among the sites within a share `tie` of the most, the average person's flight is the shortest.
    """
    xy = problem.flights.graph.xy
    is_open = (problem.flights.airspace or Airspace("flat")).is_open(*xy)
    if not is_open.any():
        raise InputError(
            "every site is in a no-fly zone or on unknown ground; check no_fly and elevation"
        )
    bases = np.flatnonzero(is_open)
    sites = np.flatnonzero(is_open & wanted)
    west_to_east = bases[np.argsort(xy[0, bases], kind="stable")]
    bases = np.sort(west_to_east[:: math.ceil(len(bases) * len(sites) / _MOST_PAIRS) or 1])
    people = problem.sizes[sites]
    scores = []
    for some in np.array_split(bases, math.ceil(len(bases) * len(sites) / _PAIRS_AT_ONCE) or 1):
        seconds = _round_trips_s(problem, xy[:, some], xy[:, sites], radius_m)
        in_range = (seconds < math.inf) & (people > 0)
        person_s = np.where(in_range, seconds, 0) @ people
        scores.append([person_s, in_range.sum(axis=1), in_range @ people])
    person_s, site_counts, head_counts = np.concatenate(scores, axis=1)
    is_tied = head_counts >= (1 - tie) * head_counts.max()
    best = np.where(is_tied, person_s / head_counts.clip(1), math.inf).round(3).argmin()
    return int(bases[best]), Gain(int(site_counts[best]), int(head_counts[best]))


def _round_trips_s(problem: PlanningProblem, bases: Array, sites: Array, radius_m: float) -> Array:
    """From each base to each site and back. It is endless where one battery does not cover it."""
    flights = problem.flights
    origins, targets = np.broadcast_arrays(bases[:, :, None], sites[:, None, :])
    # Hills and zones make a way dearer, and are slow to work out, so level ways come first.
    level = TravelCosts(flights.graph, flights.drone, flights.base, flights.extra_w)
    seconds = _within_battery_s(problem, level, origins, targets)
    seconds[np.hypot(*(targets - origins)) > radius_m] = math.inf
    if flights.airspace and not flights.airspace.is_plain:
        near = seconds < math.inf
        seconds[near] = _within_battery_s(problem, flights, origins[:, near], targets[:, near])
    return seconds


def _within_battery_s(
    problem: PlanningProblem, flights: TravelCosts, origins: Array, targets: Array
) -> Array:
    out, heading_deg = flights.move(NO_HEADING, flights.legs(origins, targets))
    back, _ = flights.move(heading_deg, flights.legs(targets, origins))
    fixed_j = flights.climb.joules + problem.longest_visit.joules + flights.descent.joules
    fits = out.joules + back.joules + fixed_j <= problem.usable_j
    return np.where(fits, out.seconds + back.seconds, math.inf)
