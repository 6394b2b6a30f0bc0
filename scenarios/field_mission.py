"""A real drone serves a list of sites through a day of sorties, in wind, with battery swaps."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from shapely import Polygon

import desim
from desim import setting
from desim.core.units import Array

SAMPLE = [  # an invented district: name, latitude, longitude, people
    ("Town hall", 37.050, 136.960, 210),
    ("North school", 37.078, 136.951, 160),
    ("Harbour shed", 37.061, 136.992, 45),
    ("East gym", 37.043, 137.011, 130),
    ("Hill temple", 37.021, 136.984, 25),
    ("South clinic", 37.012, 136.955, 90),
    ("River camp", 37.030, 136.921, 70),
    ("West school", 37.057, 136.905, 180),
    ("Bridge depot", 37.086, 136.899, 35),
    ("Cape hall", 37.103, 136.998, 55),
    ("Station", 37.044, 136.948, 120),
    ("Upland farm", 36.992, 136.903, 15),
]
SAMPLE_HILLS = [  # latitude, longitude, height and half-width in metres
    (37.018, 136.990, 260, 1500),
    (36.998, 136.915, 320, 2200),
    (37.074, 136.922, 210, 1200),
    (37.085, 136.978, 150, 1000),
]
SAMPLE_ZONE = [(37.044, 136.978), (37.054, 136.980), (37.052, 136.993), (37.041, 136.990)]
FIELD_DEFAULTS = {
    "demand": "waiting",
    "request_interval_s": 14_400.0,
    "patience_s": 14_400.0,
    "power_dbm": 30.0,
    "bandwidth_mhz": 20.0,
    "rate_target_mbps": 1.0,
    "message_mbit": 10.0,
}


class Settings(desim.DaySettings, defaults=FIELD_DEFAULTS):
    """The base and its batteries, beside the settings of the sites, of flight and of service."""

    base_lat: float | None = setting(
        None, "the base; none: the site that reaches most people", -90, 90
    )
    base_lon: float | None = setting(None, "the base's longitude", -180, 180)
    site_radius_m: float = setting(50.0, "people are within this of their site", 0, 1e5)

    revisit_s: float | None = setting(
        None, "the longest that the planner leaves a site unvisited; none: patience_s", 1, 1e9
    )

    reserve: float = setting(0.2, "the share of the battery left at each landing", 0, 0.95)
    swap_s: float = setting(300.0, "the time that a battery swap takes", 0, 1e6)
    swap_bays: int = setting(1, "how many UAVs can swap at once", 1, 200)
    recharge_s: float = setting(3600.0, "until a used battery is full again", 0, 1e9)
    spare_batteries: int | None = setting(
        None, "packs besides each UAV's own; none: no limit", 0, 10_000
    )
    chargers: int | None = setting(None, "each takes one pack; none: no limit", 0, 10_000)
    failure_s: float | None = setting(
        None, "one UAV fails for good, so many seconds after the first take-off", 0, 1e8
    )

    carrier_ghz: float = setting(2.0, "carrier", 0.001, 1000)
    terrain: Literal["suburban", "urban", "dense_urban", "high_rise"] = setting(
        "suburban", "what blocks the link; for the ground's heights, see elevation"
    )

    @classmethod
    def valid_values(cls, name: str) -> str:
        hint = "; a file of the ground's heights goes in elevation" if name == "terrain" else ""
        return super().valid_values(name) + hint


class Area(NamedTuple):
    """The place where a mission flies."""

    sites: desim.SiteList
    land: desim.LocalMap  # centred on the base
    graph: desim.ClusterGraph
    airspace: desim.Airspace


def build(s: Settings) -> desim.Mission:
    """A day's mission over the site list."""
    area = read_area(s)
    return equip(desim.Mission(area.graph, **parts(s, area)), s, area)


def parts(s: Settings, area: Area) -> dict[str, Any]:
    """What a mission is made of."""
    drone = s.make_drone()
    link = desim.from_dbm(s.power_dbm), s.carrier_ghz, s.bandwidth_mhz, desim.TERRAINS[s.terrain]
    capacity_j = drone.airframe.battery_wh * 3600
    return {
        "residents": desim.Residents(s.site_radius_m, counts=area.sites.people.tolist()),
        "demand": s.make_demand(),
        "radio": s.make_radio(desim.AirToGround(*link)),
        "drone": drone,
        "airspace": area.airspace,
        "battery": desim.Battery(capacity_j, reserve_j=s.reserve * capacity_j),
        "hover_s": s.hover_s,
        "deadline_s": s.deadline_s,
        "uavs": s.uavs,
        "revisit_s": s.revisit_s or s.patience_s,
        "priority": area.sites.priority.tolist(),
        "day_start": s.make_day_start(area.sites),
    }


def equip(mission: desim.Mission, s: Settings, area: Area) -> desim.Mission:
    """Add the base, the policies, the flight plans and the answers."""
    stock = {"recharge_s": s.recharge_s, "spares": s.spare_batteries, "chargers": s.chargers}
    mission.add(desim.SwapBay("base", service_s=s.swap_s, bays=s.swap_bays, **stock))
    if s.failure_s is not None:
        mission.at(s.failure_s, lambda: mission.uavs[0].fail(), label="failure_s")
    mission.add_policies(desim.mission_policies(mission.usual_visit.joules), compared=False)
    mission.add_policies(desim.planning_policies(), compared=False)
    mission.compared = ["planner"]
    mission.answer = partial(answer, mission, s, area)

    refuse_if_none_in_range(mission)
    mission.notes += [*area.sites.notes, *area.airspace.notes]
    desim.export_flight_plans(mission, area.land, is_invented=s.sites is None)
    # A script may yet add a pad, which brings more sites into range.
    mission.checks.append(partial(list_sites, mission, s, area))
    return mission


def list_sites(mission: desim.Mission, s: Settings, area: Area) -> None:
    """Make the tables of the sites, of those that the file leaves out, and of the fleet's size."""
    sites = area.sites
    reasons = np.array(why_unreachable(mission), object)
    if any(reasons):
        mission.key_metrics.append("longest_gap_in_range_s")
    mission.tables["sites"] = {
        "name": np.array(sites.names, object),
        "lat": sites.lat,
        "lon": sites.lon,
        "people": sites.people,
        "reachable": reasons == "",
        "reason": reasons,
    }
    if sites.last_visit_s is not None:
        mission.tables["sites"]["overdue"] = mission.problem().is_overdue
    if sites.left_out:
        mission.tables["left_out"] = sites.left_out_table()
    if s.fleet_sizes:
        mission.tables["fleet_sizes"] = s.fleet_sizes


def answer(mission: desim.Mission, s: Settings, area: Area, result: desim.Result) -> list[str]:
    """The sentences on top of the report."""
    on_base = survey(s, area).advice(mission.reachable(), area.land)
    varied = result.manifest["varied"]
    has_moved = len(result.base[["lat", "lon"]].drop_duplicates()) > 1
    if has_moved or result.sites.groupby(["name", "lat", "lon"])["reachable"].nunique().max() > 1:
        first_case = ", ".join(f"{name}={values[0]}" for name, values in varied.items())
        on_base = [f"With {first_case}: {' '.join(on_base)}"]
    if has_moved and s.base_lat is None:
        on_base.append("The base differs from case to case; base_lat and base_lon would hold it.")
    return desim.field_answers(result, on_base)


def why_unreachable(mission: desim.Mission) -> list[str]:
    """For each site, in words; blank for those that one sortie can visit."""
    pairs = zip(mission.reachable(), mission.flights.obstacles, strict=True)
    return ["" if is_reachable else obstacle or "out of range" for is_reachable, obstacle in pairs]


def refuse_if_none_in_range(mission: desim.Mission) -> None:
    """Say what keeps the drone from the nearest site."""
    reasons = why_unreachable(mission)
    if all(reasons):
        distances_km = np.hypot(*mission.graph.xy) / 1000
        nearest = int(distances_km.argmin())
        raise desim.InputError(
            f"no site can be visited on one battery (the nearest, {distances_km[nearest]:.1f} km "
            f"from the base, is {reasons[nearest]}); check base_lat, base_lon, drone, payload_kg, "
            "hover_s and reserve"
        )


def read_area(s: Settings) -> Area:
    """The sites, the ground and the zones, on a map round the base."""
    if (s.base_lat is None) != (s.base_lon is None):
        raise desim.InputError("give both base_lat and base_lon, or neither")
    sites = s.read_sites() if s.sites else _sample_sites()
    if s.base_lat is not None and s.base_lon is not None:
        return area_round(s, sites, s.base_lat, s.base_lon)
    centre = desim.central_site(sites.lat, sites.lon)
    # The base is chosen over level ground first, and then again over the real ground round it.
    area = area_round(
        s.model_copy(update={"elevation": "flat"}), sites, sites.lat[centre], sites.lon[centre]
    )
    for _ in range(2):
        base = survey(s, area).best_base()
        area = area_round(s, sites, sites.lat[base], sites.lon[base])
        if not area.airspace.ground:
            break
    return area


def survey(s: Settings, area: Area) -> desim.Survey:
    """What each site would reach as the base."""
    return desim.Survey(area.graph, **parts(s, area))


def area_round(s: Settings, sites: desim.SiteList, lat: float, lon: float) -> Area:
    """The same, for a given base."""
    land, graph = _map(sites, lat, lon)
    airspace = s.make_airspace(land, graph.xy)
    if s.sites is None and s.elevation is None:
        airspace = _with_sample_hills(airspace, land)
    return Area(sites, land, graph, airspace)


@lru_cache(1)  # every run builds its mission anew
def _sample_sites() -> desim.SiteList:
    names, lats, lons, people = zip(*SAMPLE, strict=True)
    note = "the sites are an invented sample; give yours with --set sites=FILE"
    return desim.SiteList(names, np.array(lats), np.array(lons), np.array(people), (note,))


@lru_cache(8)
def _map(
    sites: desim.SiteList, lat: float, lon: float
) -> tuple[desim.LocalMap, desim.ClusterGraph]:
    land = desim.LocalMap(lat, lon)
    xy = np.round(land.to_xy(sites.lat, sites.lon), 3) + 0.0
    return land, desim.ClusterGraph.of(sites.names, xy.T)


@lru_cache(8)
def _with_sample_hills(airspace: desim.Airspace, land: desim.LocalMap) -> desim.Airspace:
    def height_m(x_m: Array, y_m: Array) -> Array:
        total_m = np.full(x_m.shape, 10.0)
        for lat, lon, top_m, width_m in SAMPLE_HILLS:
            east_m, north_m = land.to_xy(lat, lon)
            total_m += top_m * np.exp(-((x_m - east_m) ** 2 + (y_m - north_m) ** 2) / width_m**2)
        return total_m

    hills = desim.Elevation.of(height_m, (-20e3, -20e3, 20e3, 20e3), cell_m=80)
    zone = desim.Zone("Heliport", Polygon([land.to_xy(*corner) for corner in SAMPLE_ZONE]))
    return replace(airspace, elevation=hills, zones=airspace.zones or [zone])


scenario = desim.Scenario(Settings, build, runs=10)

if __name__ == "__main__":
    desim.main(scenario)
