"""One traced sortie as a flight plan: its waypoints, its geofence, its files and its line."""

import math
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import pandas as pd
import shapely

from desim.experiments.results import ResultTables
from desim.field.pilot_sheet import SheetLine
from desim.flight.fences import fence_round
from desim.formats import flight_plans as plans
from desim.formats.flight_plans import Fence, FenceCircle, Sortie, Stop
from desim.formats.wpml import wpml_archive
from desim.models.places.geodesy import LocalMap
from desim.models.places.zones import Zone
from desim.report.plan_paths import file_stem

Files = dict[str, str | bytes]
Row = dict[Any, Any]

_NOT_FOR_FLIGHT = "NOT-FOR-FLIGHT"
_BEYOND_RADIUS_M = 25.0  # a fence right on a site would be set off there
_LONGEST_HOLD_S = 65_535  # ArduPilot keeps it in 16 bits


@dataclass(frozen=True)
class PlanSetting:
    """What all the sorties of one case share."""

    base: Row
    land: LocalMap
    zones: list[Zone]

    @property
    def is_flyable(self) -> bool:
        """Whether the ground is known."""
        return self.base.get("ground") in ("flat", "surveyed")

    def lat_lon(self, x_m: float, y_m: float) -> tuple[float, float]:
        """Where a point of the map is."""
        lat, lon = self.land.to_lat_lon(x_m, y_m)
        return float(lat), float(lon)


def read_scene(results: ResultTables, case: Row) -> PlanSetting:
    """From the tables `base`, `flying` and `zones`."""
    base = results.table("base", **case).to_dict("records")[0]
    if results.has("flying"):
        base |= results.table("flying", **case).to_dict("records")[0]
    zones = _zones(results.table("zones", **case)) if results.has("zones") else []
    return PlanSetting(base, LocalMap(base["lat"], base["lon"]), zones)


def _zones(outlines: pd.DataFrame) -> list[Zone]:
    zones: list[Zone] = []
    for _, corners in outlines.groupby("ring"):
        ring = shapely.LinearRing(corners[["x_m", "y_m"]].to_numpy())
        if corners["hole"].iloc[0]:
            outline = zones[-1].outline
            zones[-1] = replace(
                zones[-1], outline=shapely.Polygon(outline.exterior, [*outline.interiors, ring])
            )
        else:
            zones.append(Zone(corners["zone"].iloc[0], shapely.Polygon(ring)))
    return zones


def sortie_of(scene: PlanSetting, steps: list[Row]) -> Sortie:
    """The first step is the take-off's start, and the last is the landing's end."""
    pad, *airborne, ground = steps
    stops = []
    late_s = 0.0
    speed_m_s = next((step["speed_m_s"] for step in steps if step["speed_m_s"]), 1.0)
    # All that is done in one place makes one waypoint, however many visits that is.
    for (x_m, y_m, z_m), group in groupby(airborne, lambda s: (s["x_m"], s["y_m"], s["z_m"])):
        arrival, *held = group
        speed_m_s = arrival["speed_m_s"] or speed_m_s
        held_s = (held or [arrival])[-1]["time_s"] - arrival["time_s"]
        # ArduPilot holds for whole seconds. What one hold gains, the next gives back.
        hold_s = max(round(held_s - late_s), 1) if held else 0
        late_s += hold_s - held_s
        place = scene.lat_lon(x_m, y_m)
        stops.append(Stop(arrival["place"], *place, hold_s, speed_m_s, z_m - pad["z_m"]))
    return Sortie(
        *scene.lat_lon(pad["x_m"], pad["y_m"]),
        altitude_m=(airborne or [ground])[0]["z_m"] - pad["z_m"],
        stops=stops,
        return_speed_m_s=speed_m_s,
        landing=scene.lat_lon(ground["x_m"], ground["y_m"]),
        landing_m=ground["z_m"] - pad["z_m"],
        home_m=scene.base.get("elevation_m", 0.0) + pad["z_m"],
    )


def _stays(steps: list[Row]) -> list[str]:
    """Each site in turn, with how long the drone hovers there."""
    hovers = [
        (step["place"], step["time_s"] - before["time_s"])
        for before, step in pairwise(steps)
        if step["activity"] == "hover"
    ]
    return [
        f"{site} ({math.ceil(round(sum(seconds for _, seconds in stay)) / 60)} min)"
        for site, stay in groupby(hovers, key=lambda hover: hover[0])
    ]


def hand_over(
    scene: PlanSetting, sortie: Sortie, row: Row, steps: list[Row]
) -> tuple[SheetLine, Files]:
    """A sortie's line on the sheet, and its files by suffix."""
    base = scene.base
    stem = file_stem(row["node"], row["sortie"])
    files: Files = {}
    remarks = []
    if flaw := _flaw(sortie, row, base):
        stem = ""
        remarks.append(f"No plan: {flaw}.")
    else:
        fence, left_out = _fence(scene, steps)
        files = _files(replace(sortie, fence=fence), base)
        stem += f"-{_NOT_FOR_FLIGHT}" * base["is_invented"]
        if left_out:
            more = f" and {len(left_out) - 3} further zones" if len(left_out) > 3 else ""
            remarks.append(f"The geofence has no room for {', '.join(left_out[:3])}{more}.")
    line = SheetLine(
        drone=row["node"],
        pad=(sortie.home_lat, sortie.home_lon),
        pad_m=sortie.home_m if base["ground"] == "surveyed" else None,
        file=stem,
        remarks=remarks,
        sites=_stays(steps),
        destination=steps[-1]["place"],
        takeoff_s=row["takeoff_s"],
        landing_s=row["landing_s"],
        wind_m_s=row["wind_m_s"],
        wind_from_deg=row["wind_from_deg"],
        least_clearance_m=row["least_clearance_m"],
        takeoff_j=steps[0]["battery_j"],
        landing_j=row["charge_left_j"],
    )
    return line, files


def _flaw(sortie: Sortie, row: Row, base: Row) -> str:
    """Why a sortie cannot be flown from a file, if it cannot."""
    if row["upset"]:
        return str(row["upset"])
    if row["charge_left_j"] < base["reserve_j"] - 1e-3:
        return "it lands below the reserve"
    if sortie.mission_items > base["mission_items"]:
        return f"it has more than the autopilot's {base['mission_items']} items"
    if any(stop.hold_s > _LONGEST_HOLD_S for stop in sortie.stops):
        return "it holds for longer than an autopilot can count"
    return ""


def _files(sortie: Sortie, base: Row) -> Files:
    author = f"desim: invented, {_NOT_FOR_FLIGHT}" if base["is_invented"] else "desim"
    files: Files = {
        ".plan": plans.qgc_plan(sortie, base["firmware"], author),
        ".waypoints": plans.waypoint_file(sortie),
    }
    if sortie.fence.polygons or sortie.fence.circles:
        files[".fence.txt"] = plans.fence_file(sortie.fence)
    if base["wpml_type"]:
        files[".kmz"] = wpml_archive(sortie, base["wpml_type"], author)
    return files


def _fence(scene: PlanSetting, steps: list[Row]) -> tuple[Fence, list[str]]:
    """A sortie's geofence, and the zones that it has no room for."""
    base = scene.base
    circles = []
    if math.isfinite(base["radius_m"]):
        circles.append(
            FenceCircle(base["lat"], base["lon"], base["radius_m"] + _BEYOND_RADIUS_M, True)
        )
    route = shapely.LineString([(step["x_m"], step["y_m"]) for step in steps])
    parts = fence_round(scene.zones, route, base["fence_points"] - len(circles))
    circles += [
        FenceCircle(*scene.lat_lon(x_m, y_m), radius_m) for x_m, y_m, radius_m in parts.circles
    ]
    polygons = [[scene.lat_lon(*corner) for corner in corners] for corners in parts.polygons]
    return Fence(polygons, circles), parts.left_out
