"""`uavs=auto`: the smallest fleet that keeps the revisit time, found by simulating the day."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import compress, cycle
from typing import Any, cast

import numpy as np
from tqdm import tqdm

from desim.core.errors import InputError
from desim.core.records import Table, table
from desim.core.units import Array
from desim.experiments.experiment import Experiment
from desim.experiments.runner import carry_out
from desim.experiments.scenario import Scenario
from desim.field.days import span
from desim.field.survey import LIGHT_WIND_M_S, WIND_DIRECTIONS_DEG, some_of
from desim.missions.mission import Mission
from desim.planning.problem import PlanningProblem

type Values = dict[str, Any]  # of settings

MOST_DRONES = 24
_MOST_STOCK = 200  # spare packs, or chargers
_MOST_RUNS = 10  # of each fleet on the day as it is set
_FAILURE_SHARES = 0.05, 0.3, 0.55  # of the day: when a drone is made to fail
_COLUMNS = "condition", "uavs", "spare_batteries", "chargers", "fault"


def size_fleet(
    scenario: Scenario, settings: Mapping[str, Any], seed: int, runs: int
) -> tuple[Values, Table]:
    """The settings of the smallest fleet, and a row for it and for each harder day.

    The scenario needs the settings of `field_mission`. A number of packs or chargers that is set
    stays as it is. In the table, −1 means no limit, and a `fault` says why no fleet will do.
    """
    sample = scenario.sample(scenario.settings.parse({**settings, "uavs": 1}), seed)
    # The base must not move with the wind.
    base = {f"base_{name}": sample.tables["base"][name].item() for name in ("lat", "lon")}
    failures = [{"failure_s": share * settings["deadline_s"]} for share in _FAILURE_SHARES]
    wind = {"wind_m_s": max(LIGHT_WIND_M_S, settings["wind_m_s"])}
    winds = [wind | {"wind_from_deg": from_deg} for from_deg in WIND_DIRECTIONS_DEG]
    both = [one | other for one, other in zip(winds, cycle(failures))]

    with tqdm(desc="sizing the fleet", unit=" days", delay=1, mininterval=1, leave=False) as bar:
        search = _Search(scenario, {**settings, **base}, seed, bar)
        fleet = search.smallest("as set", [{}, {"runs": min(runs, _MOST_RUNS)}], None)
        if not search.fault:
            with_failure = search.smallest("failure", failures, fleet)
            with suppress(InputError):  # the drone cannot fly in that wind, or reaches no site
                search.smallest("wind", winds, fleet)
                search.smallest("wind and failure", both, with_failure)
    return fleet, table(_COLUMNS, search.rows)


class _Search:
    """Tries fleets on a scenario, and keeps a row for each result.

    A day is some changes to the settings, with `runs` if there is to be more than one.
    """

    def __init__(self, scenario: Scenario, settings: Values, seed: int, bar: tqdm[Any]) -> None:
        self._scenario = scenario
        self._settings = settings
        self._seed = seed
        self._bar = bar
        self._faults: dict[frozenset[Any], str] = {}  # of each trial; blank if it kept time
        self.rows: list[tuple[Any, ...]] = []
        self.fault = ""  # why the last search found no fleet

    def smallest(self, condition: str, days: list[Values], least: Values | None) -> Values:
        """The smallest fleet, from `least` on, that keeps the revisit time on all these days.

        The search runs only the days on which some fleet has failed, and then checks the rest.
        """
        self.fault = ""
        hard = [] if least else days[:1]
        fleet = least or self._enough_for(hard, {"uavs": 1})
        while not self.fault and (failed := next(self._failed(days, fleet), None)) is not None:
            hard.insert(0, failed)
            fleet = self._enough_for(hard, least or {"uavs": 1})
        counts = [-1 if fleet[name] is None else fleet[name] for name in _COLUMNS[1:4]]
        self.rows.append((condition, *counts, self.fault))
        return fleet

    def _enough_for(self, days: list[Values], least: Values) -> Values:
        """The fewest drones, then the fewest packs for those, then the fewest chargers."""
        fleet = {name: self._settings[name] for name in ("spare_batteries", "chargers")}

        def will_do(name: str, count: int) -> bool:
            return next(self._failed(days, fleet | {name: count}), None) is None

        fleet["uavs"] = _fewest(partial(will_do, "uavs"), least["uavs"], MOST_DRONES)
        if fleet["uavs"] is None:
            fleet["uavs"] = MOST_DRONES
            self.fault = self._try(next(self._failed(days, fleet)) | fleet)
            return fleet
        for name in "spare_batteries", "chargers":
            if fleet[name] is None:
                fleet[name] = _fewest(partial(will_do, name), least.get(name) or 0, _MOST_STOCK)
        return fleet

    def _failed(self, days: list[Values], fleet: Values) -> Iterator[Values]:
        return (day for day in days if self._try(day | fleet))

    def _try(self, changes: Values) -> str:
        """Simulate a day. Return what went wrong if any run leaves a site in range late."""
        key = frozenset(changes.items())
        if key not in self._faults:
            settings = self._settings | changes
            runs = settings.pop("runs", 1)
            trial = Experiment(self._scenario, settings, {}, "planner", runs, self._seed, None)
            record = carry_out(list(trial.tasks()))[0]["planner"]
            self._bar.update(runs)
            is_late = (record.sums["late_share"] > 0) | (record.sums["runs_visited"] < runs)
            mission = cast(Mission, trial.cases[0].world)
            has_failed = record.metrics["sites_late"].any()
            self._faults[key] = _fault(mission.problem(), is_late) if has_failed else ""
        return self._faults[key]


def _fault(problem: PlanningProblem, is_late: Array) -> str:
    """Which sites even the largest fleet leaves waiting, and the likely cause."""
    hub = problem.hub
    is_late = is_late & problem.reachable & (problem.sizes > 0)
    names = some_of(list(compress(problem.flights.graph.names, is_late)))
    sortie_s = np.asarray(problem.lone_visits(hub.point, hub.point).seconds)[is_late].max()
    cause = "as the drones queue to take off and to swap batteries; add swap_bays or a second base"
    if problem.is_short_of_batteries:
        cause = "as the packs and chargers that were given cannot keep the drones flying"
    if sortie_s > min(problem.deadline_s, problem.revisit_s):
        cause = f"as a flight there and back takes up to {span(sortie_s)}; allow more time"
    return f"the wait is still too long at {names}, {cause}"


def _fewest(will_do: Callable[[int], bool], low: int, most: int) -> int | None:
    """The least count from `low` on that will do, by steps that double and then by bisection."""
    high = low
    step = 1
    while not will_do(high):
        if high >= most:
            return None
        low = high + 1
        high = min(high + step, most)
        step *= 2
    return bisect_left(range(high), True, low, key=will_do)
