"""Whom a mission left out, for how long, and why."""

import math
from typing import TYPE_CHECKING

import numpy as np

from desim.core.records import Table
from desim.core.units import Array
from desim.planning.trips import take_off

if TYPE_CHECKING:
    from desim.missions.mission import Mission


REASON = "reason: "  # begins the name of a column that counts the runs in which a place was missed


def service_table(sums: Table, runs: int) -> Table:
    """Each cluster's means over the runs, and the commonest reason why it was missed."""
    reasons = sorted(name for name in sums if name.startswith(REASON))
    means = {name: values / runs for name, values in sums.items() if name not in reasons}
    counts = [np.zeros(len(sums["visits"])), *(sums[name] for name in reasons)]
    words = np.array(["", *(name.removeprefix(REASON) for name in reasons)], object)
    means["reason"] = words[np.argmax(counts, axis=0)]
    means["visited_share"] = means.pop("runs_visited")
    if "waited_s" in means:
        cleared = sums["raised"] - sums["expired"] - sums["still_waiting"]
        means["mean_wait_s"] = means.pop("waited_s") * runs / np.where(cleared, cleared, np.nan)
        raised = np.where(sums["raised"], sums["raised"], np.nan)
        means["mean_wait_all_s"] = means.pop("waited_all_s") * runs / raised
    return means


def coverage(mission: Mission) -> tuple[dict[str, float], Table]:
    """The metrics of who was reached, and the columns for each cluster."""
    problem = mission.fleet.problem
    visits = [visit for visit in mission.visits if visit.is_through]
    clusters = np.array([visit.cluster for visit in visits], int)
    times_s = np.array([visit.time_s for visit in visits])
    end_s = mission.deadline_s if mission.deadline_s < math.inf else mission.last_active_s
    has_people = _has_people(mission)
    gaps_s = longest_gaps_s(clusters, times_s, len(has_people), end_s) * has_people
    counts = np.bincount(clusters, minlength=len(has_people))
    missed = has_people & (counts == 0)

    metrics = {"sites_missed": missed.sum(), "longest_gap_s": gaps_s.max()}
    columns = {"longest_gap_s": gaps_s}
    if problem.people:
        metrics["people_missed"] = problem.sizes @ missed
        metrics["longest_gap_in_range_s"] = gaps_s.max(where=problem.reachable, initial=0)
        columns["people"] = problem.sizes
    if missed.any():
        reasons = _reasons(mission, repeats=len(visits) - int(np.count_nonzero(counts)))
        for reason in sorted(set(reasons[missed])):
            columns[REASON + reason] = (missed & (reasons == reason)).astype(int)
    return metrics, columns


def longest_gaps_s(clusters: Array, times_s: Array, count: int, end_s: float) -> Array:
    """For each cluster: the longest time without a visit, from the start to `end_s`."""
    everywhere = np.arange(count)
    clusters = np.concatenate([everywhere, clusters, everywhere])
    times_s = np.concatenate([np.zeros(count), times_s, np.full(count, end_s)])
    order = clusters.argsort(kind="stable")
    starts = clusters[order].searchsorted(everywhere)
    return np.maximum.reduceat(np.diff(times_s[order]), starts)


def _has_people(mission: Mission) -> Array:
    problem = mission.fleet.problem
    if problem.people or mission.residents.fewest > 0:
        return problem.sizes > 0
    return np.array([mission.demand.survivors.people(cluster) > 0 for cluster in mission.graph])


def _reasons(mission: Mission, repeats: int) -> Array:
    """Why each cluster would have been missed. Each cause overrides those above it."""
    problem = mission.fleet.problem
    base = problem.flights.base
    lone_s, lone_j = map(np.array, problem.lone_visits(base, base))
    detours_s = [
        take_off(problem, pad).seconds for pad in problem.usable_pads if pad != problem.hub
    ]
    lone_s[lone_j > problem.usable_j] += min(detours_s, default=0.0)  # such a site needs a pad
    stations = [mission.fleet.stations[pad] for pad in problem.usable_pads]
    ready_s = [station.ready_s(mission.last_active_s) for station in stations]
    left_j = max(uav.charge_j - uav.battery.reserve_j for uav in mission.uavs)

    reasons = np.full(len(lone_s), "the policy ended the day early", object)
    refilled_s = min(ready_s, default=math.inf)
    is_late = refilled_s + lone_s > problem.deadline_s
    reasons[(lone_j > left_j) & (is_late | (refilled_s == math.inf))] = "the batteries ran out"
    swap_s = min((pad.service_s for pad in problem.usable_pads), default=0.0)
    reasons[mission.last_active_s + swap_s + lone_s > problem.deadline_s] = "the day is too short"
    waited_s = sum(station.battery_wait_s for station in stations)
    reasons[waited_s > lone_s + swap_s] = "the batteries ran out"
    reasons[repeats * problem.usual_visit.seconds > lone_s + swap_s] = "the policy went elsewhere"
    if not all(station.available for station in stations):
        reasons[:] = "a station was closed"
    if not all(uav.dispatcher.has_ended for uav in mission.uavs):
        reasons[:] = "a drone failed or was recalled"
    reasons[~problem.reachable] = "out of range"
    obstacles = np.array(problem.flights.obstacles, object)
    return np.where(obstacles == "", reasons, obstacles)
