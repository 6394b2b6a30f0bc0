"""Turns a finished mission's visits and ledgers into metrics, curves and tables."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from desim.core.records import Record, Table, table
from desim.core.times_of_day import time_of_day
from desim.core.units import Array
from desim.missions.fleet import Visit
from desim.missions.station import SwapBay
from desim.planning.problem import PlanningProblem, take_off

if TYPE_CHECKING:
    from desim.missions.mission import Mission

KEY_METRICS = "sites_missed", "longest_gap_s", "expired", "mean_wait_all_s", "visits", "batteries"
_REASON = "reason: "  # begins the name of a column that counts the runs that missed a cluster
_ENERGY_PARTS = "turn", "fly", "hover", "transmit", "climb", "descend"
LOWER_IS_BETTER = (
    *("sites_missed", "people_missed", "longest_gap_s", "longest_gap_in_range_s"),
    *("mean_wait_all_s", "sites_late", "chargers_used"),
    *("expired", "still_waiting", "mean_wait_s", "joules_per_request", "batteries", "energy_j"),
    *(f"{part}_j" for part in _ENERGY_PARTS),
)


def record_of(mission: Mission) -> Record:
    """One run's metrics, curves and figures for each cluster."""
    visits = mission.visits
    served = np.array([visit.served for visit in visits], int)
    clusters = np.array([visit.cluster for visit in visits], int)
    account = mission.demand.account()
    places = {
        "visits": np.bincount(clusters, minlength=len(mission.graph)),
        "served": np.bincount(clusters, served, len(mission.graph)),
    }
    places["runs_visited"] = np.minimum(places["visits"], 1)

    energy = _energy(mission)
    left_out, gaps = _left_out(mission)
    metrics = {
        "served": served.sum(),
        **left_out,
        "people_reached": _people_reached(visits),
        "visits": len(visits),
        "clusters_visited": places["runs_visited"].sum(),
        "sum_rate_mbps": _ratio(sum(visit.service.sum_rate_mbps for visit in visits), len(visits)),
        **energy,
        "joules_per_request": _ratio(energy["energy_j"], served.sum()),
        "duration_s": float(mission.last_active_s),
        **(_waits(account, visits) if account else {}),
        **(_sorties(mission) if mission.stations else {}),
    }

    curves = {"served": served, "energy_j": np.array([visit.used_j for visit in visits])}
    running = {name: np.append(0.0, values.cumsum()) for name, values in curves.items()}
    running["energy_j"][-1] = energy["energy_j"]  # the last point includes the way home
    return Record(
        batches=[{name: np.array([value]) for name, value in metrics.items()}],
        steps=np.arange(len(visits) + 1),
        curves={name: np.stack([values, values**2]) for name, values in running.items()},
        sums=places | gaps | account,
        notes=_notes(mission),
    )


def service_table(sums: Table, runs: int, clock_s: float | None) -> Table:
    """Each cluster's means over the runs, and the commonest reason why it was missed."""
    reasons = sorted(name for name in sums if name.startswith(_REASON))
    means = {name: values / runs for name, values in sums.items() if name not in reasons}
    counts = [np.zeros(len(sums["visits"])), *(sums[name] for name in reasons)]
    words = np.array(["", *(name.removeprefix(_REASON) for name in reasons)], object)
    means["reason"] = words[np.argmax(counts, axis=0)]
    means["visited_share"] = means.pop("runs_visited")
    if "waited_s" in means:
        cleared = sums["raised"] - sums["expired"] - sums["still_waiting"]
        means["mean_wait_s"] = means.pop("waited_s") * runs / np.where(cleared, cleared, np.nan)
        raised = np.where(sums["raised"], sums["raised"], np.nan)
        means["mean_wait_all_s"] = means.pop("waited_all_s") * runs / raised
    if clock_s is not None:
        del means["last_visit_s"]
        times_s = (clock_s + sums["last_visit_s"]).tolist()
        means["last_visit"] = np.array(
            [time_of_day(time_s) if time_s > -math.inf else "" for time_s in times_s], object
        )
    return means


def choice_table(mission: Mission) -> Table:
    """The visits, and with step 0 the stops at stations and the waits."""
    names = mission.graph.names
    rows = [
        (one.uav, step, one.time_s, names[one.cluster], one.served, one.service.left, one.cost_j)
        for step, one in enumerate(mission.visits, 1)
    ]
    for uav in mission.uavs:
        rows += [(uav.name, 0, time_s, name, 0, 0, 0.0) for time_s, name in uav.dispatcher.detours]
    rows.sort(key=lambda row: (row[2], *row[:2]))
    columns = table(("node", "step", "time_s", "choice", "reward", "left", "cost_j"), rows)
    return columns | {"agent": np.full(len(rows), "visit", object)}


def _left_out(mission: Mission) -> tuple[dict[str, float], Table]:
    """The metrics of who was left out and for how long, and the same for each cluster."""
    fleet = mission.fleet
    problem = fleet.problem
    visits = [visit for visit in mission.visits if visit.is_through]
    clusters = np.array([visit.cluster for visit in visits], int)
    times_s = np.array([visit.time_s for visit in visits])
    end_s = mission.deadline_s if mission.deadline_s < math.inf else mission.last_active_s
    has_people = _has_people(mission)

    def gaps_from(starts_s: Array) -> Array:
        return longest_gaps_s(clusters, times_s, starts_s, end_s, fleet.closures) * has_people

    gaps_s = gaps_from(problem.last_visit_s)
    counts = np.bincount(clusters, minlength=len(has_people))
    is_closed = (fleet.closed_until_s > 0) & (fleet.closed_until_s >= end_s)
    missed = has_people & (counts == 0) & ~is_closed
    unlocated = mission.day_start.unlocated

    metrics = {"sites_missed": missed.sum() + len(unlocated), "longest_gap_s": gaps_s.max()}
    columns = {"longest_gap_s": gaps_s}
    if problem.people:
        metrics["people_missed"] = problem.sizes @ missed + sum(unlocated)
        metrics["longest_gap_in_range_s"] = gaps_s.max(where=problem.reachable, initial=0)
        columns["people"] = problem.sizes
    if problem.people and problem.revisit_s < math.inf:
        limit_s = problem.revisit_s + 1e-3
        is_late = missed | (gaps_from(_avoidable_from_s(problem)) > limit_s)
        metrics["sites_late"] = np.sum(is_late & problem.reachable)
        columns["late_share"] = (gaps_s > limit_s).astype(int)
    if mission.day_start.clock_s is not None:
        # Columns are added up over the runs, and the first run's plans are the ones to fly.
        columns["last_visit_s"] = np.zeros(len(counts)) if mission.run else fleet.visited_s
    if missed.any():
        reasons = _reasons(mission, repeats=len(visits) - int(np.count_nonzero(counts)))
        for reason in sorted(set(reasons[missed])):
            columns[_REASON + reason] = (missed & (reasons == reason)).astype(int)
    if is_closed.any():
        columns[_REASON + "closed"] = is_closed.astype(int)
    return metrics, columns


def longest_gaps_s(
    clusters: Array,
    times_s: Array,
    starts_s: Array,
    end_s: float,
    closures: Sequence[tuple[int, float, float]] = (),
) -> Array:
    """For each cluster: the longest time that it was open without a visit, up to `end_s`."""
    everywhere = np.arange(len(starts_s))
    clusters = np.concatenate([everywhere, clusters, everywhere])
    times_s = np.concatenate([starts_s, times_s, np.full(len(starts_s), end_s)])
    open_s = times_s.copy()
    for cluster, from_s, until_s in closures:
        open_s -= (clusters == cluster) * (times_s.clip(from_s, until_s) - from_s)
    order = clusters.argsort(kind="stable")
    firsts = clusters[order].searchsorted(everywhere)
    return np.maximum.reduceat(np.diff(open_s[order]), firsts)


def _avoidable_from_s(problem: PlanningProblem) -> Array:
    """The last visits, but 0 for a site that is due before even a direct flight could be there."""
    if not problem.start.last_visit_s:
        return problem.last_visit_s
    flights = problem.flights
    direct_s = flights.climb.seconds + flights.legs(flights.base, flights.graph.xy).seconds
    return np.asarray(problem.last_visit_s * (direct_s - problem.last_visit_s < problem.revisit_s))


def _has_people(mission: Mission) -> Array:
    problem = mission.fleet.problem
    if problem.people or mission.residents.fewest > 0:
        return problem.sizes > 0
    return np.array([mission.demand.survivors.people(cluster) > 0 for cluster in mission.graph])


def _reasons(mission: Mission, repeats: int) -> Array:
    """The likely reason for missing each cluster. A later line overrides an earlier one."""
    problem = mission.fleet.problem
    base = problem.flights.base
    lone_s, lone_j = map(np.array, problem.lone_visits(base, base))
    detours_s = [
        take_off(problem, pad).seconds for pad in problem.usable_pads if pad != problem.hub
    ]
    lone_s[lone_j > problem.usable_j] += min(detours_s, default=0.0)  # such a site needs a pad
    stations = [mission.fleet.stations[pad] for pad in problem.usable_pads]
    ready_s = [one.stock.ready_s(mission.last_active_s) for one in stations if one.stops >= 1]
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


def _energy(mission: Mission) -> dict[str, float]:
    used_j = Counter[str]()
    for uav in mission.uavs:
        used_j.update(uav.meter.ledger.used_j)
    parts = _ENERGY_PARTS if mission.flights.climb.seconds else _ENERGY_PARTS[:4]
    return {"energy_j": math.fsum(used_j.values())} | {f"{p}_j": float(used_j[p]) for p in parts}


def _waits(account: Table, visits: Sequence[Visit]) -> dict[str, float]:
    cleared = sum(visit.service.requests for visit in visits)
    counts = {name: account[name].sum() for name in ("raised", "expired", "still_waiting")}
    return counts | {
        "mean_wait_all_s": _ratio(account["waited_all_s"].sum(), counts["raised"]),
        "mean_wait_s": _ratio(account["waited_s"].sum(), cleared),
    }


def _sorties(mission: Mission) -> dict[str, float]:
    sorties = mission.sorties
    landings_j = [sortie.charge_left_j for sortie in sorties if not math.isnan(sortie.landing_s)]
    metrics = {"sorties": len(sorties), "lowest_landing_j": min(landings_j, default=math.nan)}
    bays = [station for station in mission.stations if isinstance(station, SwapBay)]
    if bays:
        drones = sum(bool(uav.sorties) for uav in mission.uavs)
        metrics["batteries"] = drones + sum(bay.spares_needed for bay in bays)
        metrics["chargers_used"] = sum(bay.chargers_needed for bay in bays)
    return metrics


def _notes(mission: Mission) -> list[str]:
    notes = []
    policy = mission.env.policy
    if mission.visits and not any(uav.dispatcher.was_asked for uav in mission.uavs):
        notes.append(f"policy {policy!r} was never asked in some runs: its first pass did not end")
    for uav in mission.uavs:
        least_j = uav.battery.reserve_j - 1e-9 * uav.battery.capacity_j
        is_low = any(sortie.charge_left_j < least_j for sortie in uav.sorties)
        if is_low or uav.health == "empty":
            notes.append(f"RESERVE BROKEN: with {policy!r}, {uav.name!r} ran below its reserve")
    return notes


def _people_reached(visits: Sequence[Visit]) -> int:
    by_cluster = defaultdict[int, list[Array]](list)
    for visit in visits:
        if visit.served:
            by_cluster[visit.cluster].append(visit.service.residents)
    counts = (np.bincount(np.concatenate(served)) for served in by_cluster.values())
    return sum(int(np.count_nonzero(by_resident)) for by_resident in counts)


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan
