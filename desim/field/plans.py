"""A field mission's traced sorties as flight plans, routes and a sheet for the pilot."""

from datetime import datetime, timedelta
from functools import lru_cache
from itertools import product

import jinja2
import numpy as np
import pandas as pd

from desim.core.errors import InputError
from desim.core.records import Table, table
from desim.experiments.results import ResultTables
from desim.field.sortie_plan import Files, Operation, SortiePlan
from desim.flight.airspace import Airspace
from desim.flight.drones import Multirotor
from desim.flight.graph import ClusterGraph
from desim.flight.traffic import APART_M, SLACK_S, Traffic
from desim.formats import flight_plans as plans
from desim.kernel.trace import Trace
from desim.missions.mission import Mission
from desim.models.places.geodesy import LocalMap
from desim.report.plan_paths import plan_folder

_NO_GROUND = (
    "no flight plans, as the ground is not known; "
    "set elevation=FILE, or elevation=flat if it is level"
)
_NO_AIRSPACE = "no flight plans; give the mission an airspace, and call desim.export_flight_plans"
_PARAMETERS = {12: "px4.params", 3: "ardupilot.param"}  # templates, by MAVLink's MAV_AUTOPILOT
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("desim.field"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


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
    frame = drone.airframe
    if frame.caveat:
        mission.notes.append(frame.caveat)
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
        "batteries_per_pack": frame.batteries_per_pack,
        "wpml_type": frame.wpml_type or 0,
        "firmware": drone.autopilot.firmware,
        "mission_items": drone.autopilot.mission_items,
        "fence_points": drone.autopilot.fence_points,
        "model": frame.model,
        "caveat": frame.caveat,
        "height_limit_m": frame.height_limit_m,
        "ground_speed_m_s": limit_m_s,
        "airspeed_m_s": drone.airspeed_m_s,
        **drone.rates._asdict(),
    }
    mission.tables["base"] = table(["lat", "lon"], [(land.lat, land.lon)])
    mission.tables["flying"] = table(list(flying), [list(flying.values())])
    mission.tables |= _map_tables(airspace, mission.graph)
    mission.export = flight_plans


def flight_plans(results: ResultTables) -> Files:
    """`routes.geojson` and, where the ground is known, `plans/` for each traced run."""
    if not results.has("waypoints"):
        return {}
    notes = results.manifest["notes"] = list(results.manifest["notes"])
    if not results.has("flying"):
        notes.append(_NO_AIRSPACE)
    files: Files = {}
    routes = []
    for case in results.cases:
        operation = Operation(results, case)
        for policy, run in product(results.policies, results.manifest["traced"]):
            sorties = _landed_sorties(operation, results.trace(policy, run, **case))
            for plan in sorties:
                known = {name: value for name, value in plan.row.items() if not pd.isna(value)}
                routes.append((plan.sortie, case | {"policy": policy, "run": run} | known))
            # Results of 0.2.0 lack what it takes to check a sortie, and the drone's `model`.
            if sorties and "model" in operation.flying and operation.flying["ground"] != "unknown":
                folder = plan_folder(results, policy, run, case)
                title = ", ".join([policy, f"run {run}", *(f"{k}={v}" for k, v in case.items())])
                for name, content in _folder_files(title, operation, sorties).items():
                    files[f"{folder}/{name}"] = content
                if count := sum(bool(plan.remarks) for plan in sorties):
                    note = (
                        f"{count} of {len(sorties)} sorties lack a plan, a .kmz or part of a fence"
                    )
                    notes.append(f"{note}; see {folder}/pilot.html")
    return files | {"routes.geojson": plans.routes_geojson(routes)}


@lru_cache(4)  # every run builds its mission anew
def _map_tables(airspace: Airspace, graph: ClusterGraph) -> dict[str, Table]:
    return airspace.tables(*np.column_stack([graph.xy, (0, 0)]))


def _landed_sorties(operation: Operation, trace: Trace) -> list[SortiePlan]:
    waypoints = dict(iter(trace.table("waypoints").groupby(["node", "sortie"])))
    return [
        SortiePlan(operation, row, waypoints[row["node"], row["sortie"]])
        for row in trace.table("sorties").dropna(subset="landing_s").to_dict("records")
    ]


def _folder_files(title: str, operation: Operation, sorties: list[SortiePlan]) -> Files:
    """One run's plans, the autopilot's parameters and the pilot's sheet."""
    files: Files = {}
    drones = list(dict.fromkeys(plan.row["node"] for plan in sorties))
    traffic = Traffic(len(drones), APART_M)
    sorties = sorted(sorties, key=lambda plan: plan.row["takeoff_s"])
    for plan in sorties:
        drone = drones.index(plan.row["node"])
        plan.make_files(traffic.is_clear(drone, plan.reservation))
        if plan.files:
            traffic.reserve(drone, plan.reservation)
        files |= plan.files
    if parameters := _PARAMETERS.get(operation.flying["firmware"]):
        files[parameters] = _TEMPLATES.get_template(parameters).render(operation.flying)
    start = datetime.strptime(operation.settings.get("first_takeoff", "08:00"), "%H:%M")
    files["pilot.html"] = _TEMPLATES.get_template("pilot.html").render(
        vars(operation),
        title=title,
        plans=sorties,
        drones=drones,
        parameters=parameters,
        slack_s=SLACK_S,
        clock=lambda time_s: start + timedelta(seconds=round(time_s)),
    )
    return files
