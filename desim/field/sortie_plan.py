"""One traced sortie as a flight plan: its waypoints, its geofence and its files."""

import math
from dataclasses import replace
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
import shapely

from desim.core.errors import InputError
from desim.experiments.results import ResultTables
from desim.flight.fences import fence_round
from desim.flight.traffic import Reservation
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
_BEYOND_ROUTE_M = 500.0  # where no radius is set
_SAME_PLACE_M = 1.0  # DJI refuses waypoints that are much nearer to each other
_position = itemgetter("x_m", "y_m", "z_m")
_LONGEST_HOLD_S = 65_535  # ArduPilot keeps it in 16 bits


class Operation:
    """What all the sorties of one case share, from the results' tables and settings."""

    def __init__(self, results: ResultTables, case: Row) -> None:
        def rows(name: str) -> list[Row]:
            return results.table(name, **case).to_dict("records") if results.has(name) else []

        self.flying = rows("base")[0] | next(iter(rows("flying")), {})
        self.places = [
            site | {"away_m": math.hypot(site["x_m"], site["y_m"])} for site in rows("places")
        ]
        sites = rows("sites") + rows("left_out")
        self.reasons = {site.get("name"): site.get("reason") for site in sites}
        self.settings = results.manifest["settings"] | case
        self.zones = _zones(results.table("zones", **case)) if results.has("zones") else []
        self.lat_lon = LocalMap(self.flying["lat"], self.flying["lon"]).to_lat_lon


class SortiePlan:
    """A sortie's `row` of the table `sorties`, and its rows of the table `waypoints`."""

    def __init__(self, operation: Operation, row: Row, waypoints: pd.DataFrame) -> None:
        self._operation = operation
        self._flying = operation.flying
        self.row = row
        self.steps = waypoints.to_dict("records")
        self.sortie = self._sortie()
        positions = waypoints[["x_m", "y_m", "z_m"]].to_numpy()
        self.reservation = Reservation.of(waypoints["time_s"].to_numpy(), positions)
        self.furthest_m = np.hypot(*positions.T[:2]).max()  # from the pilot
        self.highest_m = positions[:, 2].max() - positions[0, 2]  # above the pad
        self._route = shapely.LineString(positions[:, :2])
        self.files: Files = {}
        self.remarks: list[str] = []  # for the pilot's sheet

    @property
    def visits(self) -> list[tuple[str, float]]:
        """Each site in turn, with the seconds that the drone hovers there."""
        hovers = [
            (step["place"], step["time_s"] - before["time_s"])
            for before, step in pairwise(self.steps)
            if step["activity"] == "hover"
        ]
        return [
            (site, sum(seconds for _, seconds in stay))
            for site, stay in groupby(hovers, itemgetter(0))
        ]

    def make_files(self, is_clear: bool) -> None:
        """Fill `files`, or say in `remarks` why not. `is_clear` of the other drones' plans."""
        if flaw := self._flaw(is_clear):
            self.remarks.append(f"No plan: {flaw}.")
            return
        flying = self._flying
        sortie = replace(self.sortie, fence=self._fence())
        stem = file_stem(self.row["node"], self.row["sortie"])
        author = "desim"
        if flying["is_invented"]:
            stem += f"-{_NOT_FOR_FLIGHT}"
            author += f": invented, {_NOT_FOR_FLIGHT}"
        self.files = {
            f"{stem}.plan": plans.qgc_plan(sortie, flying["firmware"], author),
            f"{stem}.waypoints": plans.waypoint_file(sortie),
            f"{stem}.fence.txt": plans.fence_file(sortie.fence),
        }
        if flying["wpml_type"]:
            try:
                self.files[f"{stem}.kmz"] = wpml_archive(sortie, flying["wpml_type"], author)
            except InputError as error:
                self.remarks.append(f"No .kmz: {error}.")

    def _sortie(self) -> Sortie:
        """The first step is the take-off's start, and the last is the landing's end."""
        pad, *airborne, ground = self.steps
        lat_lon = self._operation.lat_lon
        # All that is done in one place makes one waypoint, however many visits or sites that is.
        stays: list[list[Row]] = []
        for step in airborne:
            if not stays or math.dist(_position(stays[-1][0]), _position(step)) > _SAME_PLACE_M:
                stays.append([])
            stays[-1].append(step)
        stops = []
        late_s = 0.0
        speed_m_s = max(1.0, *(step["speed_m_s"] for step in self.steps))
        place = _position(pad)[:2]
        for arrival, *held in stays:
            if math.dist(place, _position(arrival)[:2]) > _SAME_PLACE_M:  # else it is vertical
                place = _position(arrival)[:2]
                speed_m_s = arrival["speed_m_s"] or speed_m_s
            held_s = (held or [arrival])[-1]["time_s"] - arrival["time_s"]
            # ArduPilot holds for whole seconds. What one hold gains, the next gives back.
            hold_s = max(round(held_s - late_s), 1) if held else 0
            late_s += hold_s - held_s
            height_m = arrival["z_m"] - pad["z_m"]
            stops.append(Stop(arrival["place"], *lat_lon(*place), hold_s, speed_m_s, height_m))
        return Sortie(
            *lat_lon(pad["x_m"], pad["y_m"]),
            altitude_m=self.steps[1]["z_m"] - pad["z_m"],
            stops=stops,
            return_speed_m_s=speed_m_s,
            landing=lat_lon(*place),
            landing_m=ground["z_m"] - pad["z_m"],
            home_m=self._flying.get("elevation_m", 0.0) + pad["z_m"],
        )

    def _flaw(self, is_clear: bool) -> str:
        """Why the sortie cannot be flown from a file, or nothing if it can.

        The parameter file has a drone fly on when its signal is lost. What follows a loss at any
        point is thus the rest of the sortie, so all of it must be safe with no help from the pilot.
        """
        flying = self._flying
        row = self.row
        most_items = flying["mission_items"]
        outlines = [zone.outline for zone in self._operation.zones]
        if row["upset"]:
            return str(row["upset"])
        if row["charge_left_j"] - row["wind_margin_j"] < flying["reserve_j"] - 1e-3:
            return "it may land below the reserve"
        if not row["least_clearance_m"] >= math.floor(flying["clearance_m"]):
            return "it does not keep clear of the ground"
        if self._route.intersects(outlines).any() or self.furthest_m > flying["radius_m"] + 1:
            return "it would set off the geofence"
        if not is_clear:
            return "it comes too near another drone"
        if self.highest_m > flying["height_limit_m"]:
            return f"it climbs {self.highest_m:.0f} m above its pad, which is past height_limit_m"
        if self.sortie.mission_items > most_items:
            return f"it has more than the autopilot's {most_items} items"
        if any(stop.hold_s > _LONGEST_HOLD_S for stop in self.sortie.stops):
            return "it holds for longer than an autopilot can count"
        return ""

    def _fence(self) -> Fence:
        """The geofence. A remark names the zones that it has no room for."""
        flying = self._flying
        lat_lon = self._operation.lat_lon
        # ArduCopter will not arm with its fence on but empty, so there is always a circle.
        radius_m = flying["radius_m"] + _BEYOND_RADIUS_M
        if radius_m == math.inf:
            radius_m = math.ceil(self.furthest_m) + _BEYOND_ROUTE_M
        parts = fence_round(self._operation.zones, self._route, flying["fence_points"] - 1)
        if names := parts.left_out:
            more = f" and {len(names) - 3} further zones" if len(names) > 3 else ""
            self.remarks.append(f"The geofence has no room for {', '.join(names[:3])}{more}.")
        circles = [FenceCircle(flying["lat"], flying["lon"], radius_m, stay_in=True)]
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
