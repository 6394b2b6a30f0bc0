"""Where the base should be, and what would bring more sites into range."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import compress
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
from desim.planning.problem import CLEAN_MORNING, DayStart, PlanningProblem, shared
from desim.report.words import counted

_SAME_PLACE_M = 2.0
_FEW_SITES = 30
_MOST_PAIRS = 4_000_000  # of a possible base and a site; past this, evenly spread bases are tried
_PAIRS_AT_ONCE = 250_000  # past this, round trips over level ground are looked up in a table
_ROWS_PER_E = 200  # of that table, so that its distances are 0.5 % apart
_BEARINGS = 36
_MOST_NAMES = 8  # in a sentence
LIGHT_WIND_M_S = 3.0
WIND_DIRECTIONS_DEG = range(0, 360, 45)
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
        day_start: DayStart = CLEAN_MORNING,
        **_: Any,
    ) -> None:
        self._radio = radio
        self._hover_s = hover_s
        self._airspace = airspace
        self._unlocated = day_start.unlocated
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
        sizes = [*problem.sizes[has_people], *self._unlocated]
        everyone = Gain(len(sizes), int(sum(sizes)))
        in_wind = self._lost_to_wind(reachable & has_people)

        def place(site: int) -> str:
            lat, lon = land.to_lat_lon(*graph.positions[site])
            return f"{graph.names[site]} (base_lat={lat:.5f}, base_lon={lon:.5f})"

        nearest = int(np.hypot(*graph.xy).argmin())
        is_at_site = math.hypot(*graph.positions[nearest]) < _SAME_PLACE_M
        base = place(nearest) if is_at_site else f"{land.lat:.5f}, {land.lon:.5f}"
        if here == everyone:
            all_in = f"The base is at {base}. From there everyone is in range: {people_at(*here)}."
            return [*in_wind, all_in]
        sentences = [
            f"The base is at {base}. From there {here.people:,} of {everyone.people:,} people "
            f"are in range, at {here.sites:,} of {everyone.sites:,} sites."
        ]
        left = has_people & ~reachable
        if not left.any():
            return [*in_wind, *sentences]
        radius_m = self._airspace.radius_m
        site, best = best_base(problem, radius_m, tie=0)
        if best.people > here.people and not (is_at_site and site == nearest):
            sentences.append(f"A base at {place(site)} would reach {people_at(*best)}.")
        else:
            sentences[0] += (
                " No other site would reach more; places between the sites were not tried."
            )
        site, gain = best_base(problem, radius_m, tie=0, wanted=tuple(left))
        if gain.people:
            sentences.append(f"A second base at {place(site)} would {_brings(gain, left)}.")
        airspeed_m_s, gain = self._best_airspeed(reachable)
        if gain.people > 0:
            sentences.append(
                f"Flying at airspeed_m_s={airspeed_m_s:g} would {_brings(gain, left)}."
            )
        return [*sentences, *in_wind]

    def _lost_to_wind(self, reachable: Array) -> list[str]:
        """A sentence on the sites that a light wind from the wrong side would put out of range."""
        drone = self._problem.flights.drone
        if not isinstance(drone, Multirotor) or drone.wind_m_s >= LIGHT_WIND_M_S:
            return []
        light = f"A wind of {LIGHT_WIND_M_S:g} m/s"
        try:
            windy = [
                replace(drone, wind_m_s=LIGHT_WIND_M_S, wind_from_deg=from_deg)
                for from_deg in WIND_DIRECTIONS_DEG
            ]
        except InputError:
            return [f"{light} would keep the drone on the ground."]
        # Routes over hills are slow to work out, so level ones show first whether any is at risk.
        usable_j = self._problem.usable_j
        needed_j = self._needed_j(drone, self._airspace)
        worst_j = np.max([self._needed_j(one, None) for one in windy], axis=0)
        at_risk = reachable & (needed_j <= usable_j)
        at_risk &= needed_j * worst_j > 0.95 * usable_j * self._needed_j(drone, None)
        if at_risk.any():
            at_risk &= np.max([self._needed_j(one, self._airspace) for one in windy], 0) > usable_j
        if not at_risk.any():
            return []
        lost = people_at(int(at_risk.sum()), int(self._problem.sizes @ at_risk))
        names = some_of(list(compress(self._problem.flights.graph.names, at_risk)))
        return [f"{light} from the wrong side can put {lost} out of any fleet's range: {names}."]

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
        return self._needed_j(drone, airspace) <= self._problem.usable_j

    def _needed_j(self, drone: Drone, airspace: Airspace | None) -> Array:
        """For each site: the energy of a sortie to it alone."""
        trial = TravelCosts(self._problem.flights.graph, drone, (0.0, 0.0), 0.0, airspace)
        longest, _ = visit_costs(trial, self._radio, self._hover_s)
        problem = replace(self._problem, flights=trial, longest_visit=longest)
        return np.asarray(problem.lone_visits(trial.base, trial.base).joules)


@lru_cache(8)
def _without_radius(airspace: Airspace) -> Airspace:
    return airspace if airspace.radius_m == math.inf else replace(airspace, radius_m=math.inf)


def some_of(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def people_at(sites: int, people: int) -> str:
    """As in `120 people at 2 sites`."""
    return f"{people:,} {'person' if people == 1 else 'people'} at {counted(sites, 'site')}"


def _brings(gain: Gain, left: Array) -> str:
    return f"bring in {'the rest' if gain.sites == left.sum() else 'another ' + people_at(*gain)}"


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
    airspace = problem.flights.airspace or Airspace("flat")
    is_open = airspace.is_open(*xy)
    if not is_open.any():
        reasons = list(dict.fromkeys(airspace.obstacles(problem.flights.base, *xy)))
        raise InputError(f"no site can be the base, as each is {' or '.join(reasons[:3])}")
    bases = np.flatnonzero(is_open)
    sites = np.flatnonzero(is_open & wanted)
    west_to_east = bases[np.argsort(xy[0, bases], kind="stable")]
    bases = np.sort(west_to_east[:: math.ceil(len(bases) * len(sites) / _MOST_PAIRS) or 1])
    people = problem.sizes[sites]
    is_exact = len(bases) * len(sites) <= _PAIRS_AT_ONCE or not airspace.is_plain
    round_trips_s = _round_trips_s if is_exact else _tabulated_round_trips_s
    scores = []
    for some in np.array_split(bases, math.ceil(len(bases) * len(sites) / _PAIRS_AT_ONCE) or 1):
        seconds = round_trips_s(problem, xy[:, some], xy[:, sites], radius_m)
        in_range = seconds < math.inf
        person_s = np.where(in_range, seconds, 0) @ people
        scores.append([person_s, in_range @ people])
    person_s, head_counts = np.concatenate(scores, axis=1)
    is_tied = head_counts >= (1 - tie) * head_counts.max()
    best = np.where(is_tied, person_s / head_counts.clip(1), math.inf).round(3).argmin()
    base = int(bases[best])
    reached = people[_round_trips_s(problem, xy[:, [base]], xy[:, sites], radius_m)[0] < math.inf]
    return base, Gain(int(np.count_nonzero(reached)), int(reached.sum()))


def _tabulated_round_trips_s(
    problem: PlanningProblem, bases: Array, sites: Array, radius_m: float
) -> Array:
    """Over level ground, a round trip depends only on its length and bearing, so look it up."""
    east_m, north_m = np.subtract(sites[:, None, :], bases[:, :, None], dtype=np.float32)
    rows = np.log1p(east_m**2 + north_m**2) * (_ROWS_PER_E / 2)
    columns = np.arctan2(north_m, east_m) * (_BEARINGS / math.tau)
    table_s = _round_trip_table_s(problem, radius_m)
    return np.asarray(table_s[rows.round().astype(int), columns.round().astype(int)])


@lru_cache(4)
def _round_trip_table_s(problem: PlanningProblem, radius_m: float) -> Array:
    distances_m = np.exp(np.arange(18 * _ROWS_PER_E) / _ROWS_PER_E)  # to beyond the Earth's girth
    ends = np.outer(distances_m, np.exp(1j * math.tau * np.arange(_BEARINGS) / _BEARINGS))
    targets = np.array([ends.real.ravel(), ends.imag.ravel()])
    return _round_trips_s(problem, np.zeros((2, 1)), targets, radius_m).reshape(ends.shape)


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
    return np.asarray(np.where(fits, out.seconds + back.seconds, math.inf))
