"""A field mission's traced sorties as flight plans, routes and a sheet for the pilot."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd

from desim.core.errors import InputError
from desim.core.records import Table, table
from desim.experiments.results import ResultTables
from desim.field.hand_over import (
    Files,
    PlanSetting,
    Row,
    hand_over,
    read_scene,
    sortie_of,
)
from desim.field.pilot_sheet import pilot_sheet
from desim.flight.airspace import Airspace
from desim.flight.drones import Multirotor
from desim.flight.graph import ClusterGraph
from desim.formats import flight_plans as plans
from desim.formats.flight_plans import Sortie
from desim.kernel.trace import Trace
from desim.missions.mission import Mission
from desim.models.places.geodesy import LocalMap
from desim.report.plan_paths import plan_folder

_NO_GROUND = (
    "no flight plans, as the ground is not known; "
    "set elevation=FILE, or elevation=flat if it is level"
)
_NO_AIRSPACE = "no flight plans; give the mission an airspace, and call desim.export_flight_plans"


def export_flight_plans(mission: Mission, land: LocalMap, is_invented: bool = False) -> None:
    """Have a mission write its sorties as plans. `land` puts its map on the Earth."""
    drone = mission.drone
    airspace = mission.airspace or Airspace()
    if not isinstance(drone, Multirotor):
        raise InputError("flight plans need a real drone: give the mission a desim.Multirotor")
    if airspace.elevation is None:
        mission.notes.append(_NO_GROUND)
    elif is_invented:
        mission.notes.append("the sample's flight plans are invented, and not for flight")
    if drone.airspeed_m_s > (limit_m_s := drone.autopilot.ground_speed_m_s):
        mission.notes.append(
            f"the autopilot holds the drone to {limit_m_s:g} m/s over the ground, so a higher "
            "airspeed_m_s helps only against the wind; see the setting stock_autopilot"
        )
    flying = {
        "ground": "surveyed" if airspace.ground else airspace.elevation or "unknown",
        "is_invented": is_invented,
        "elevation_m": airspace.ground.datum_m if airspace.ground else 0.0,
        "clearance_m": airspace.clearance_m,
        "ceiling_m": airspace.ceiling_m,
        "radius_m": airspace.radius_m,
        "payload_kg": drone.load_kg,
        "wind_margin_m_s": drone.wind_margin_m_s,
        "capacity_j": mission.battery.capacity_j,
        "reserve_j": mission.battery.reserve_j,
        "batteries_per_pack": drone.airframe.batteries_per_pack,
        "wpml_type": drone.airframe.wpml_type or 0,
        "firmware": drone.autopilot.firmware,
        "mission_items": drone.autopilot.mission_items,
        "fence_points": drone.autopilot.fence_points,
    }
    mission.tables["base"] = table(["lat", "lon"], [(land.lat, land.lon)])
    mission.tables["flying"] = table(list(flying), [list(flying.values())])
    mission.tables |= _scenery(airspace, mission.graph)
    mission.export = flight_plans


def flight_plans(results: ResultTables) -> Files:
    """`routes.geojson` and, where the ground is known, `plans/` for each traced run."""
    if not results.has("waypoints"):
        return {}
    if not results.has("flying"):
        results.manifest["notes"] = [*results.manifest["notes"], _NO_AIRSPACE]
    files: Files = {}
    routes = []
    for case in results.cases:
        scene = read_scene(results, case)
        for policy, run in product(results.policies, results.manifest["traced"]):
            about = case | {"policy": policy, "run": run}
            flown = list(_flown(scene, results.trace(policy, run, **case)))
            routes += [(sortie, about | _known(row)) for sortie, row, _ in flown]
            if flown and scene.is_flyable:
                title = ", ".join([policy, f"run {run}", *(f"{k}={v}" for k, v in case.items())])
                folder = plan_folder(results, policy, run, case)
                for name, content in _folder_files(scene, title, flown).items():
                    files[f"{folder}/{name}"] = content
    return files | {"routes.geojson": plans.routes_geojson(routes)}


@lru_cache(4)  # every run builds its mission anew
def _scenery(airspace: Airspace, graph: ClusterGraph) -> dict[str, Table]:
    return airspace.tables(*np.column_stack([graph.xy, (0, 0)]))


def _flown(scene: PlanSetting, trace: Trace) -> Iterator[tuple[Sortie, Row, list[Row]]]:
    """Each sortie that has landed, with its row of `sorties` and its rows of `waypoints`."""
    waypoints = dict(iter(trace.table("waypoints").groupby(["node", "sortie"])))
    for row in trace.table("sorties").dropna(subset="landing_s").to_dict("records"):
        steps = waypoints[row["node"], row["sortie"]].to_dict("records")
        yield sortie_of(scene, steps), row, steps


def _folder_files(
    scene: PlanSetting, title: str, flown: list[tuple[Sortie, Row, list[Row]]]
) -> Files:
    """One run's plans, and its sheet."""
    files: Files = {}
    lines = []
    for sortie, row, steps in flown:
        line, by_suffix = hand_over(scene, sortie, row, steps)
        files |= {line.file + suffix: content for suffix, content in by_suffix.items()}
        lines.append(line)
    return files | {"pilot.html": pilot_sheet(title, scene.base, lines, bool(scene.zones))}


def _known(row: Row) -> Row:
    return {name: value for name, value in row.items() if not pd.isna(value)}
