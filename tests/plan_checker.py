"""Flies exported plans again, from their files, the raster and the zones alone.

Nothing here comes from desim. pymavlink reads the missions, the fences and the parameters.
The drone is a Matrice 350 with 0.5 kg, as the manual gives it.
"""

import re
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import shapely
from pymavlink import mavparm, mavwp
from pymavlink.dialects.v20 import common as mav
from pyproj import Transformer
from scipy.ndimage import map_coordinates

CAPACITY_J = 526 * 3600
RESERVE = 0.2
STEP_M = 2.0
STOCK = {  # the defaults in the autopilots' sources
    "px4.params": {
        "COM_RCL_EXCEPT": 0,
        "NAV_DLL_ACT": 0,
        "COM_FLTT_LOW_ACT": 3,
        "COM_LOW_BAT_ACT": 0,
        "BAT_CRIT_THR": 0.07,
        "GF_ACTION": 2,
        "MPC_XY_VEL_MAX": 12,
        "MPC_XY_CRUISE": 5,
        "MPC_Z_V_AUTO_UP": 3,
        "MPC_Z_V_AUTO_DN": 1.5,
        "MPC_ACC_HOR": 3,
    },
    "ardupilot.param": {
        "FS_THR_ENABLE": 1,
        "FS_GCS_ENABLE": 0,
        "FS_OPTIONS": 16,
        "BATT_FS_LOW_ACT": 0,
        "FENCE_ENABLE": 0,
        "FENCE_TYPE": 7,
        "WPNAV_SPEED": 1000,
        "WPNAV_SPEED_UP": 250,
        "WPNAV_SPEED_DN": 150,
        "WPNAV_ACCEL": 250,
    },
}


class Flight(NamedTuple):
    name: str
    time_s: np.ndarray
    place: np.ndarray  # east + north·j, in the checker's own map
    sea_m: np.ndarray  # height above the sea
    is_cruising: np.ndarray  # between the take-off and the landing


def read_items(path):
    loader = mavwp.MAVWPLoader()
    loader.load(str(path))
    return loader.wpoints


def read_parameters(path):
    """pymavlink reads names and values, so QGroundControl's other three columns are cut off."""
    lines = [line for line in path.read_text("ascii").splitlines() if not line.startswith("#")]
    if path.suffix == ".params":
        rows = [line.split("\t") for line in lines]
        for _, component, _, value, kind in rows:
            assert int(component) == mav.MAV_COMP_ID_AUTOPILOT1
            {mav.MAV_PARAM_TYPE_INT32: int, mav.MAV_PARAM_TYPE_REAL32: float}[int(kind)](value)
        lines = [" ".join(row[2:4]) for row in rows]
    parameters = mavparm.MAVParmDict()
    with TemporaryDirectory() as folder:
        Path(folder, "plain").write_text("\n".join(lines))
        parameters.load(Path(folder, "plain"))
    assert len(parameters) == len(lines) and max(map(len, parameters)) <= 16
    return dict(parameters)


class Autopilot:
    """What PX4 or ArduCopter does with a folder's parameters, or else with its stock ones."""

    def __init__(self, folder, is_stock=False):
        (path,) = folder.glob("*.param*")
        p = STOCK[path.name] | ({} if is_stock else read_parameters(path))
        if path.name == "px4.params":
            self.flies_on = int(p["COM_RCL_EXCEPT"]) & 1 and not p["NAV_DLL_ACT"]
            self.returns_for_battery = 3 in (p["COM_FLTT_LOW_ACT"], p["COM_LOW_BAT_ACT"])
            self.fence_type = 4 * (p["GF_ACTION"] > 1)
            self.top_m_s, self.home_m_s = p["MPC_XY_VEL_MAX"], p["MPC_XY_CRUISE"]
            rates = p["MPC_Z_V_AUTO_UP"], p["MPC_Z_V_AUTO_DN"], p["MPC_ACC_HOR"]
            self.landing_m_s = 0.84
        else:
            needed = bool(p["FS_THR_ENABLE"]) + 2 * bool(p["FS_GCS_ENABLE"])
            self.flies_on = int(p["FS_OPTIONS"]) & needed == needed
            self.returns_for_battery = p["BATT_FS_LOW_ACT"] > 1
            self.fence_type = int(p["FENCE_ENABLE"] * p["FENCE_TYPE"])
            self.top_m_s, self.home_m_s = 20, p["WPNAV_SPEED"] / 100
            rates = [p[f"WPNAV_{name}"] / 100 for name in ("SPEED_UP", "SPEED_DN", "ACCEL")]
            self.landing_m_s = 0.5
        self.up_m_s, self.down_m_s, self.acceleration_m_s2 = rates


class Checker:
    """`tile` is an SRTM file or None for level ground; `zones` is a GeoJSON file or None."""

    def __init__(self, folder, tile=None, zones=None, is_stock=False):
        self.tile = tile and Path(tile)
        if tile:  # the sea covers all that is lower, and the voids
            self.heights_m = np.fromfile(tile, ">i2").reshape(1201, 1201).clip(0).astype(float)
        self.autopilot = Autopilot(folder, is_stock)
        missions = {path.stem: read_items(path) for path in sorted(folder.glob("*.waypoints"))}
        home = next(iter(missions.values()))[0]
        local = f"+proj=tmerc +lat_0={home.x} +lon_0={home.y} +ellps=WGS84"
        self.map = Transformer.from_crs("EPSG:4326", local, always_xy=True)
        sheet = (folder / "pilot.html").read_text("utf-8")
        self.flights = [self.fly_mission(name, items, sheet) for name, items in missions.items()]
        self.fences = {name: self.fence(folder / f"{name}.fence.txt") for name in missions}
        self.zones = shapely.Polygon()
        if zones:
            outlines = shapely.from_geojson(Path(zones).read_text())
            self.zones = shapely.union_all(shapely.transform(outlines, self.project))

    def project(self, lon_lat):
        return np.column_stack(self.map.transform(*np.transpose(lon_lat)))

    def ground_m(self, place, order=0):
        """The nearest pixel's height, or with `order=1` the interpolated one."""
        if not self.tile:
            return np.zeros(len(place))
        lon, lat = self.map.transform(place.real, place.imag, direction="INVERSE")
        south, west = int(self.tile.name[1:3]), -int(self.tile.name[4:7])
        pixels = [(south + 1 - lat) * 1200, (lon - west) * 1200]
        return map_coordinates(self.heights_m, pixels, order=order, cval=np.nan)

    def fence(self, path):
        """Where the autopilot lets the drone be."""
        items = read_items(path)
        allowed = shapely.box(-1e6, -1e6, 1e6, 1e6)
        while items:
            first = items[0]
            if first.command == mav.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_EXCLUSION:
                count = int(first.param1)
                allowed -= shapely.Polygon(self.project([(i.y, i.x) for i in items[:count]]))
            else:
                count = 1
                disc = shapely.Point(self.map.transform(first.y, first.x)).buffer(first.param1, 64)
                is_inclusion = first.command == mav.MAV_CMD_NAV_FENCE_CIRCLE_INCLUSION
                allowed = allowed & disc if is_inclusion else allowed - disc
            items = items[count:]
        return allowed

    def fly_mission(self, name, items, sheet):
        line = next(row for row in sheet.split("<tr") if f">{name}<" in row)
        clock = np.array(re.search(r"(\d\d):(\d\d):(\d\d)", line).groups(), int)
        speed_m_s = self.autopilot.home_m_s
        points = [(complex(*self.map.transform(items[0].y, items[0].x)), 0.0, 0, 0)]
        for item in items[1:]:
            if item.command == mav.MAV_CMD_DO_CHANGE_SPEED:
                speed_m_s = min(item.param2, self.autopilot.top_m_s)
            else:
                place = complex(*self.map.transform(item.y, item.x))
                points.append((place, item.z, speed_m_s, item.param1))
        assert items[-1].command == mav.MAV_CMD_NAV_LAND
        pad_m = self.ground_m(np.array([points[0][0]]))
        return self.fly(name, clock @ (3600, 60, 1), points, pad_m)

    def after_a_loss(self, flight, step):
        """The whole flight, if the remote and the ground station are lost at this step."""
        if self.autopilot.flies_on:
            return flight
        here, home = flight.place[[step, 0]]
        now_m = flight.sea_m[step] - flight.sea_m[0]
        return_m = max(now_m, 30)
        corners = (here, now_m), (here, return_m), (home, return_m), (home, 0)
        points = [(*corner, self.autopilot.home_m_s, 0) for corner in corners]
        back = self.fly(flight.name, flight.time_s[step], points, flight.sea_m[0])
        parts = zip(flight[1:], back[1:], strict=True)
        return Flight(flight.name, *(np.append(before[:step], after) for before, after in parts))

    def faults_after_a_loss(self, wind_m_s=0, wind_from_deg=0, points=25):
        """What goes wrong, as (fault, sortie), for a loss at so many points along each sortie."""
        faults = set()
        pads = np.array([flight.place[0] for flight in self.flights])
        for planned in self.flights:
            steps = np.linspace(0, len(planned.place) - 1, points + 2, dtype=int)[1:-1]
            outcomes = [self.after_a_loss(planned, step) for step in steps]
            for flight in {id(flight): flight for flight in outcomes}.values():
                route = route_of(flight)
                others = [other for other in self.flights if other is not planned]
                is_over_pad = abs(flight.place[-1] - pads).min() < 2
                checks = {
                    "pad": is_over_pad and abs(self.above_ground_m(flight)[0, -1]) < 10,
                    "ground": (self.above_ground_m(flight)[:, flight.is_cruising] >= 30).all(),
                    "zone": not route.intersects(self.zones),
                    "fence": self.autopilot.fence_type == 4
                    and self.fences[flight.name].contains(route),
                    "traffic": not any(come_close(flight, other) for other in others),
                    "reserve": charge_left(flight, wind_m_s, wind_from_deg) >= RESERVE,
                    "battery failsafe": not self.autopilot.returns_for_battery,
                }
                faults |= {(name, flight.name) for name, is_met in checks.items() if not is_met}
        return faults

    def fly(self, name, start_s, points, pad_m):
        """Step along points of place, height, speed and hold, as the autopilot would."""
        autopilot = self.autopilot
        # Cut the way into short steps, each with its speed limit along the way.
        places, heights_m, limits_m_s, holds_s = [points[0][0]], [points[0][1]], [0.0], [0.0]
        for (start, from_m, _, _), (end, to_m, speed_m_s, hold_s) in pairwise(points):
            across_m, rise_m = abs(end - start), to_m - from_m
            length_m = np.hypot(across_m, rise_m)
            if length_m < 0.01:
                holds_s[-1] += hold_s
                continue
            least_s = max(
                across_m / speed_m_s, rise_m / autopilot.up_m_s, -rise_m / autopilot.down_m_s
            )
            count = int(length_m / STEP_M) + 2
            places += list(np.linspace(start, end, count + 1)[1:])
            heights_m += list(np.linspace(from_m, to_m, count + 1)[1:])
            limits_m_s += [length_m / least_s] * count
            holds_s += [0.0] * (count - 1) + [hold_s]
        places, heights_m, limits_m_s, holds_s = map(
            np.array, (places, heights_m, limits_m_s, holds_s)
        )
        is_level = np.append(False, abs(np.diff(places)) > 1e-4)
        last_level = np.flatnonzero(is_level).max(initial=heights_m.argmax())
        is_last = (np.arange(len(places)) > last_level) & (heights_m < heights_m[-1] + 10)
        limits_m_s[is_last] = autopilot.landing_m_s
        along_m = np.append(0, np.hypot(abs(np.diff(places)), np.diff(heights_m)).cumsum())
        squares = np.minimum(limits_m_s, np.roll(limits_m_s, -1)) ** 2 * (holds_s == 0)
        gain = 2 * autopilot.acceleration_m_s2 * along_m
        squares = gain + np.minimum.accumulate(squares - gain)
        squares = np.minimum.accumulate((squares + gain)[::-1])[::-1] - gain
        speeds_m_s = np.sqrt(squares.clip(0))
        steps_s = np.append(0, 2 * np.diff(along_m) / (speeds_m_s[1:] + speeds_m_s[:-1]))
        time_s = start_s + np.column_stack([steps_s, holds_s]).cumsum()
        is_cruising = np.maximum.accumulate(is_level) & (np.arange(len(places)) <= last_level)
        sea_m = heights_m + pad_m
        return Flight(name, time_s, *(np.repeat(v, 2) for v in (places, sea_m, is_cruising)))

    def above_ground_m(self, flight):
        """A row for each way of reading the raster."""
        return np.array([flight.sea_m - self.ground_m(flight.place, order) for order in (0, 1)])

    def heights_above_ground_m(self):
        """In cruise."""
        return np.hstack([self.above_ground_m(f)[:, f.is_cruising] for f in self.flights])

    def least_distance_to_a_zone_m(self):
        return min(route_of(flight).distance(self.zones) for flight in self.flights)


def route_of(flight):
    return shapely.LineString(np.column_stack([flight.place.real, flight.place.imag])).simplify(
        0.01
    )


def come_close(one, other):
    """Whether they come within both 30 m over the ground and 10 m in height."""
    start_s, end_s = max(one.time_s[0], other.time_s[0]), min(one.time_s[-1], other.time_s[-1])
    both_s = np.arange(start_s, end_s, 0.2)
    place, other_place = (np.interp(both_s, f.time_s, f.place) for f in (one, other))
    sea_m, other_sea_m = (np.interp(both_s, f.time_s, f.sea_m) for f in (one, other))
    return ((abs(place - other_place) < 30) & (abs(sea_m - other_sea_m) < 10)).any()


def charge_left(flight, wind_m_s, wind_from_deg, off_m_s=3):
    """The least share of a full battery, with the wind off from each side in turn."""
    forecast = -wind_m_s * 1j * np.exp(-1j * np.radians(wind_from_deg))
    winds = forecast + off_m_s * np.exp(1j * np.radians(range(0, 360, 15)))[:, None]
    moves = np.diff(flight.time_s) > 0
    seconds, across, rise_m = (np.diff(values)[moves] for values in flight[1:4])
    lift_j = power_w(abs(winds)) * rise_m * np.where(rise_m > 0, 0.0587, 0.0289)
    used_j = (power_w(abs(across / seconds - winds)) * seconds + lift_j).sum(axis=1)
    return 1 - used_j.max() / CAPACITY_J


def power_w(airspeed_m_s):
    share = airspeed_m_s / 8
    return (598 - 24 * (3 * share**2 - 2 * share**3)) * (6.97 / 6.47) ** 1.5
