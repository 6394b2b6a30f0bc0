"""Turns a finished mission's visits and ledgers into metrics, curves and tables."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from desim.core.records import Record, Table, table
from desim.core.units import Array
from desim.missions.coverage import coverage
from desim.missions.dispatcher import Visit
from desim.missions.station import SwapBay

if TYPE_CHECKING:
    from desim.missions.mission import Mission

KEY_METRICS = "sites_missed", "longest_gap_s", "expired", "mean_wait_all_s", "visits", "batteries"
_ENERGY_PARTS = "turn", "fly", "hover", "transmit", "climb", "descend"
LOWER_IS_BETTER = (
    *("sites_missed", "people_missed", "longest_gap_s", "longest_gap_in_range_s"),
    "mean_wait_all_s",
    *("expired", "still_waiting", "mean_wait_s", "joules_per_request", "batteries", "energy_j"),
    *(f"{part}_j" for part in _ENERGY_PARTS),
)


def debrief(mission: Mission) -> Record:
    """One run's record."""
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
    covered, gaps = coverage(mission)
    metrics = {
        "served": served.sum(),
        **covered,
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
    sorties = [sortie for uav in mission.uavs for sortie in uav.sorties]
    landings_j = [sortie.charge_left_j for sortie in sorties if not math.isnan(sortie.landing_s)]
    metrics = {"sorties": len(sorties), "lowest_landing_j": min(landings_j, default=math.nan)}
    bays = [station for station in mission.stations if isinstance(station, SwapBay)]
    if bays:
        drones = sum(bool(uav.sorties) for uav in mission.uavs)
        metrics["batteries"] = drones + sum(bay.spares_needed for bay in bays)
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
