"""One traced sortie as a flight plan: its waypoints, its geofence and its files."""

import math
from dataclasses import replace
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import pandas as pd
import shapely

from desim.experiments.results import ResultTables
from desim.flight.fences import fence_round
from desim.formats import flight_plans as plans
from desim.formats.flight_plans import Fence, FenceCircle, Sortie, Stop
from desim.formats.wpml import wpml_archive
from desim.models.places.geodesy import LocalMap
from desim.models.places.zones import Zone
from desim.report.plan_paths import file_stem

type Files = dict[str, str | bytes]
type Row = dict[Any, Any]

_NOT_FOR_FLIGHT = "NOT-FOR-FLIGHT"
_BEYOND_RADIUS_M = 25.0  # a fence right on a site would be set off there
_LONGEST_HOLD_S = 65_535  # ArduPilot keeps it in 16 bits


class Operation:
    """What all the sorties of one case share, from the tables `base`, `flying` and `zones`."""

    def __init__(self, results: ResultTables, case: Row) -> None:
        self.flying = results.table("base", **case).to_dict("records")[0]
        if results.has("flying"):
            self.flying |= results.table("flying", **case).to_dict("records")[0]
        self.zones = _zones(results.table("zones", **case)) if results.has("zones") else []
        self.lat_lon = LocalMap(self.flying["lat"], self.flying["lon"]).to_lat_lon


class SortiePlan:
    """A sortie's `row` of the table `sorties`, and its `steps` from the table `waypoints`."""

    def __init__(self, operation: Operation, row: Row, steps: list[Row]) -> None:
        self._operation = operation
        self._flying = operation.flying
        self.row = row
        self.steps = steps
        self.sortie = self._sortie()
        self.stem = ""  # of the names of its files, once it has some
        self.remarks: list[str] = []  # for the pilot's sheet

    @property
    def visits(self) -> list[str]:
        """Each site in turn, with how long the drone hovers there."""
        hovers = [
            (step["place"], step["time_s"] - before["time_s"])
            for before, step in pairwise(self.steps)
            if step["activity"] == "hover"
        ]
        return [
            f"{site} ({math.ceil(round(sum(seconds for _, seconds in stay)) / 60)} min)"
            for site, stay in groupby(hovers, key=lambda hover: hover[0])
        ]

    def make_files(self) -> Files:
        """The files by name. If the sortie cannot be flown from a file, a remark says why."""
        if flaw := self._flaw():
            self.remarks.append(f"No plan: {flaw}.")
            return {}
        flying = self._flying
        sortie = replace(self.sortie, fence=self._fence())
        self.stem = file_stem(self.row["node"], self.row["sortie"])
        author = "desim"
        if flying["is_invented"]:
            self.stem += f"-{_NOT_FOR_FLIGHT}"
            author += f": invented, {_NOT_FOR_FLIGHT}"
        files: Files = {
            f"{self.stem}.plan": plans.qgc_plan(sortie, flying["firmware"], author),
            f"{self.stem}.waypoints": plans.waypoint_file(sortie),
        }
        if sortie.fence.polygons or sortie.fence.circles:
            files[f"{self.stem}.fence.txt"] = plans.fence_file(sortie.fence)
        if flying["wpml_type"]:
            files[f"{self.stem}.kmz"] = wpml_archive(sortie, flying["wpml_type"], author)
        return files

    def _sortie(self) -> Sortie:
        """The first step is the take-off's start, and the last is the landing's end."""
        pad, *airborne, ground = self.steps
        lat_lon = self._operation.lat_lon
        stops = []
        late_s = 0.0
        speed_m_s = next((step["speed_m_s"] for step in self.steps if step["speed_m_s"]), 1.0)
        # All that is done in one place makes one waypoint, however many visits that is.
        for (x_m, y_m, z_m), group in groupby(airborne, itemgetter("x_m", "y_m", "z_m")):
            arrival, *held = group
            speed_m_s = arrival["speed_m_s"] or speed_m_s
            held_s = (held or [arrival])[-1]["time_s"] - arrival["time_s"]
            # ArduPilot holds for whole seconds. What one hold gains, the next gives back.
            hold_s = max(round(held_s - late_s), 1) if held else 0
            late_s += hold_s - held_s
            height_m = z_m - pad["z_m"]
            stops.append(Stop(arrival["place"], *lat_lon(x_m, y_m), hold_s, speed_m_s, height_m))
        return Sortie(
            *lat_lon(pad["x_m"], pad["y_m"]),
            altitude_m=self.steps[1]["z_m"] - pad["z_m"],
            stops=stops,
            return_speed_m_s=speed_m_s,
            landing=lat_lon(ground["x_m"], ground["y_m"]),
            landing_m=ground["z_m"] - pad["z_m"],
            home_m=self._flying.get("elevation_m", 0.0) + pad["z_m"],
        )

    def _flaw(self) -> str:
        """Why the sortie cannot be flown from a file, or nothing if it can."""
        most_items = self._flying["mission_items"]
        if self.row["upset"]:
            return str(self.row["upset"])
        if self.row["charge_left_j"] < self._flying["reserve_j"] - 1e-3:
            return "it lands below the reserve"
        if self.sortie.mission_items > most_items:
            return f"it has more than the autopilot's {most_items} items"
        if any(stop.hold_s > _LONGEST_HOLD_S for stop in self.sortie.stops):
            return "it holds for longer than an autopilot can count"
        return ""

    def _fence(self) -> Fence:
        """The geofence. A remark names the zones that it has no room for."""
        flying = self._flying
        lat_lon = self._operation.lat_lon
        circles = []
        if math.isfinite(flying["radius_m"]):
            radius_m = flying["radius_m"] + _BEYOND_RADIUS_M
            circles.append(FenceCircle(flying["lat"], flying["lon"], radius_m, stay_in=True))
        route = shapely.LineString([(step["x_m"], step["y_m"]) for step in self.steps])
        parts = fence_round(self._operation.zones, route, flying["fence_points"] - len(circles))
        if names := parts.left_out:
            more = f" and {len(names) - 3} further zones" if len(names) > 3 else ""
            self.remarks.append(f"The geofence has no room for {', '.join(names[:3])}{more}.")
        circles += [FenceCircle(*lat_lon(x_m, y_m), size_m) for x_m, y_m, size_m in parts.circles]
        polygons = [[lat_lon(*corner) for corner in corners] for corners in parts.polygons]
        return Fence(polygons, circles)


def _zones(corners: pd.DataFrame) -> list[Zone]:
    """From the table `zones`, in which each outline is followed by its holes."""
    if corners.empty:
        return []
    rings: Any = shapely.linearrings(corners[["x_m", "y_m"]], indices=corners["ring"].astype(int))
    firsts = corners.drop_duplicates("ring")
    is_outline = ~firsts["hole"].astype(bool)
    outlines: Any = shapely.polygons(rings, indices=is_outline.cumsum() - 1)
    return list(map(Zone, firsts["zone"][is_outline], outlines, strict=True))
