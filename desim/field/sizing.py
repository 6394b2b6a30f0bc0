"""`uavs=auto`: the smallest fleet that keeps the revisit time, found by simulating the day."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import compress, product
from typing import Any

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
_COLUMNS = "condition", "uavs", "spare_batteries", "chargers", "is_enough", "fault"


def size_fleet(
    scenario: Scenario, settings: Mapping[str, Any], seed: int, runs: int
) -> tuple[Values, Table]:
    """The settings of the smallest fleet, and a row for it and for each harder day.

    The scenario needs the settings of `field_mission`. A number of packs or chargers that is set
    stays as it is. In the table, −1 means no limit.
    """
    sample = scenario.sample(scenario.settings.parse({**settings, "uavs": 1}), seed)
    # The base must not move with the wind.
    base = {f"base_{name}": sample.tables["base"][name].item() for name in ("lat", "lon")}
    failures = [{"failure_s": share * settings["deadline_s"]} for share in _FAILURE_SHARES]
    wind = {"wind_m_s": max(LIGHT_WIND_M_S, settings["wind_m_s"])}
    winds = [wind | {"wind_from_deg": from_deg} for from_deg in WIND_DIRECTIONS_DEG]
    both = [one | other for one, other in product(winds, failures)]

    with tqdm(desc="sizing the fleet", unit=" days", delay=1, mininterval=1, leave=False) as bar:
        search = _Search(scenario, {**settings, **base}, seed, bar)
        fleet = search.smallest("as set", [{}], min(runs, _MOST_RUNS), {"uavs": 1})
        if search.is_enough:
            search.smallest("failure", failures, 1, fleet)
            with suppress(InputError):  # the drone cannot fly in that wind, or reaches no site
                search.smallest("wind", winds, 1, fleet)
                search.smallest("wind and failure", both, 1, fleet)
    return fleet, table(_COLUMNS, search.rows)


class _Search:
    """Tries fleets on a scenario, and keeps a row for each result."""

    def __init__(self, scenario: Scenario, settings: Values, seed: int, bar: tqdm[Any]) -> None:
        self._scenario = scenario
        self._settings = settings
        self._seed = seed
        self._bar = bar
        self._fault = ""  # of the last fleet that failed
        self.rows: list[tuple[Any, ...]] = []
        self.is_enough = False

    def smallest(self, condition: str, days: list[Values], runs: int, least: Values) -> Values:
        """The fewest drones, then packs, then chargers that do on all these days."""
        fleet = {name: self._settings[name] for name in ("spare_batteries", "chargers")}

        def will_do(name: str, count: int) -> bool:
            for day in days:
                # Most fleets that fail do so in the first run.
                for some_runs in sorted({1, runs}):
                    if not self._keeps_time(day | fleet | {name: count}, some_runs):
                        days.sort(key=lambda other: other is not day)  # the hardest day first
                        return False
            return True

        for name, most in (
            ("uavs", MOST_DRONES),
            ("spare_batteries", _MOST_STOCK),
            ("chargers", _MOST_STOCK),
        ):
            if name == "uavs" or fleet[name] is None:
                # A harder day takes no fewer of anything, and a further drone brings its pack.
                low = least.get(name) or 0
                if name == "spare_batteries":
                    low = max(0, low + least["uavs"] - fleet["uavs"])
                fleet[name] = _fewest(partial(will_do, name), low, most)
            self.is_enough = fleet["uavs"] is not None
            if not self.is_enough:
                fleet["uavs"] = MOST_DRONES
                break
        counts = [-1 if fleet[name] is None else fleet[name] for name in _COLUMNS[1:4]]
        self.rows.append(
            (condition, *counts, self.is_enough, "" if self.is_enough else self._fault)
        )
        return fleet

    def _keeps_time(self, changes: Values, runs: int) -> bool:
        """Whether no run leaves a site in range late. If one does, the fault is noted."""
        self._bar.update(runs)
        trial = Experiment(
            self._scenario, self._settings | changes, {}, "planner", runs, self._seed, None
        )
        record = carry_out(list(trial.tasks()))[0]["planner"]
        if not record.metrics["sites_late"].any():
            return True
        mission = trial.cases[0].world
        assert isinstance(mission, Mission)
        is_late = (record.sums["late_share"] > 0) | (record.sums["runs_visited"] < runs)
        self._fault = _fault(mission.problem(), is_late)
        return False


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
