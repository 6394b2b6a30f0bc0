"""Where things were in one run: the map of the ground, and the satellites in the sky."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch, PathPatch
from matplotlib.path import Path

from desim.core.units import Array
from desim.report.figures.drawing import NUMBERS_NOTE, Key, add_key, add_titles, scale_axis
from desim.report.figures.lettering import MOST_LABELS, add_labels, all_fit
from desim.report.figures.timeline import MOST_VECTOR_SHAPES, add_boxes, time_axis
from desim.report.scene.area import STAGES, Area
from desim.report.scene.scene import MOST_MAP_NODES, MOST_USER_LANES, Scene
from desim.report.scene.series import message_path
from desim.report.scene.tracks import map_coverage, sky_arc
from desim.report.style import (
    ALERT,
    BLUE,
    COVERAGE_TINTS,
    FAINT,
    GREEN,
    GREY,
    INK,
    NO_SERVICE,
    ORANGE,
    RED,
    RELIEF_TINTS,
    SKY,
    policy_look,
)
from desim.report.words import number

_ROLES = {  # the name in the key, the colour and the marker
    "user": ("user", RED, "o"),
    "mover": ("moving node", BLUE, "^"),
    "fixed": ("fixed node", INK, "s"),
}
_ZONE: dict[str, Any] = {"facecolor": (ALERT, 0.18), "edgecolor": ALERT, "linewidth": 0.5}
_MOST_NAMED_PASSES = 16
_COMPASS = {"N": (0, 1), "E": (1, 0), "S": (0, -1), "W": (-1, 0)}


def draw_message(ax: Axes, scene: Scene, message: int) -> None:
    """The map, with the hops of one message."""
    draw_map(ax, scene)
    (path,) = ax.plot(*message_path(scene, message).T, ".-", color=ORANGE, zorder=4)
    add_key(ax, {f"message {message}": path})


def draw_map(ax: Axes, scene: Scene, stage: str = "restored") -> None:
    """The ground, the places, the routes and the nodes where they start; or else the sky.

    With towers down, it shows who has no service at one of the `STAGES`.
    """
    if scene.passes and not scene.has_map:
        draw_dial(ax, scene)
        return
    nodes = [n for n in scene.on_ground if scene.only in (None, n) or scene.roles[n] == "fixed"]
    if scene.area.coverage:  # the new cells are drawn at their spots, and only once they are there
        nodes = list(scene.area.table("towers", "name")["name"])
    nodes = nodes[:MOST_MAP_NODES]
    visits = scene.choices["choice"][scene.choices["node"].isin(nodes)].value_counts()
    places = scene.area.places
    places = places.assign(visits=visits.reindex(places["place"], fill_value=0).to_numpy())

    key = _draw_service(ax, scene, stage) if scene.area.coverage else _draw_places(ax, places)
    key |= _draw_routes(ax, scene, nodes) | _draw_nodes(ax, scene, nodes)
    key |= _draw_area(ax, scene.area) | _draw_coverage(ax, scene)
    near = places[scene.area.is_near]
    if len(near) < len(places):
        key[f"Sites out of range and off the map: {len(places) - len(near):,}."] = None
    sites_m = near[["x_m", "y_m"]].to_numpy(float)
    _frame(ax, np.vstack([sites_m, *(scene.tracks[name].points for name in nodes)]))
    key |= _name_all(ax, scene, nodes, near)
    add_titles(ax, STAGES[stage] if scene.area.coverage else scene.title)
    add_key(ax, key)


def _draw_service(ax: Axes, scene: Scene, stage: str) -> Key:
    rgba, extent_m = scene.area.coverage[stage]
    ax.imshow(rgba, extent=extent_m, zorder=0.5)
    sites_m = scene.area.places[["x_m", "y_m"]].to_numpy(float)
    is_served = scene.table("service")[f"covered_{stage}"].to_numpy(bool)
    key: Key = {
        "no service": Patch(color=NO_SERVICE, linewidth=0),
        "site with service": _dots(ax, sites_m[is_served], "o", GREEN),
        "site without": _dots(ax, sites_m[~is_served], "X", ALERT),
    }
    if stage == "restored":
        spots_m = scene.area.table("placement", "x_m", "y_m").to_numpy(float)
        key["new cell"] = _dots(ax, spots_m, "^", BLUE)
    return key


def _dots(ax: Axes, points_m: Array, marker: str, colour: str) -> Line2D:
    return ax.plot(*points_m.T, marker, color=colour, markersize=4.5, mew=0, zorder=3.5)[0]


def _draw_area(ax: Axes, area: Area) -> Key:
    key: Key = {}
    if relief := area.relief:
        ax.imshow(
            relief.image.rgba, extent=relief.image.extent_m, interpolation="bilinear", zorder=0
        )
        for height_m, tint in (relief.lowest_m, 0), (relief.highest_m, -1):
            key[f"ground at {number(round(height_m))} m"] = Patch(color=RELIEF_TINTS[tint])
    if rings := [ring for zone in area.zones for ring in zone.rings]:
        outlines = [Path(np.vstack([ring, ring[:1]]), closed=True) for ring in rings]
        ax.add_patch(PathPatch(Path.make_compound_path(*outlines), **_ZONE))
        key["no-fly zone"] = Patch(**_ZONE)
    return key


def _draw_coverage(ax: Axes, scene: Scene) -> Key:
    if scene.user_slots.empty:
        return {}
    cell_m, cells = map_coverage(scene.user_slots, scene.tracks)
    tint = LinearSegmentedColormap.from_list("coverage", COVERAGE_TINTS)
    west_m, south_m = cells[["x_m", "y_m"]].to_numpy().T - cell_m / 2
    sides_m = west_m, west_m + cell_m, south_m, south_m + cell_m
    add_boxes(ax, *sides_m, facecolor=tint(cells["share"].to_numpy()), zorder=0.6)
    return {f"covered {100 * share:.0f} %": Patch(color=tint(share)) for share in (0.0, 0.5, 1.0)}


def _draw_places(ax: Axes, places: pd.DataFrame) -> Key:
    visits = places["visits"].to_numpy(int)
    in_range = places["reachable"].to_numpy(bool)
    area_pt = (7 if len(places) < 300 else 1) + 45 * visits / max(visits.max(initial=0), 12)
    kinds: dict[str, tuple[Array, dict[str, Any]]] = {
        "visited (area: visits)": (visits > 0, {"facecolor": SKY, "edgecolor": BLUE}),
        "not visited": (in_range & (visits == 0), {"facecolor": "white", "edgecolor": GREY}),
        "out of range": (~in_range, {"color": ALERT, "marker": "X"}),
    }
    key: Key = {}
    for name, (chosen, style) in kinds.items():
        if chosen.any():
            x_m, y_m = places[["x_m", "y_m"]].to_numpy(float)[chosen].T
            ax.scatter(x_m, y_m, area_pt[chosen], linewidth=0.4, zorder=2.5, **style)
            key[name] = ax.scatter([], [], 16, linewidth=0.4, **style)
    return key


def _draw_routes(ax: Axes, scene: Scene, nodes: list[str]) -> Key:
    """Each leg of the mission once, as wide as it was often flown."""
    flown = [scene.tracks[name].points for name in nodes if name in scene.mission_uavs]
    if not any(len(points) > 1 for points in flown):
        return {}
    legs = np.vstack([np.hstack([points[:-1], points[1:]]) for points in flown])
    legs, flights = np.unique(legs, axis=0, return_counts=True)
    colour = policy_look(scene.trace.policy).colour
    routes = LineCollection(
        list(legs.reshape(-1, 2, 2)),
        color=colour,
        linewidth=np.minimum(0.4 * flights**0.5, 2.5),
        alpha=np.clip(400 / len(legs), 0.2, 0.6),
        rasterized=len(legs) > MOST_VECTOR_SHAPES,
    )
    ax.add_collection(routes)
    return {"route (width: flights)": Line2D([], [], color=colour, alpha=0.6)}


def _draw_nodes(ax: Axes, scene: Scene, nodes: list[str]) -> Key:
    key: Key = {}
    for role, (meaning, colour, marker) in _ROLES.items():
        of_role = [
            name for name in nodes if scene.roles[name] == role and name not in scene.mission_uavs
        ]
        tracks = [scene.tracks[name] for name in of_role]
        if not tracks:
            continue
        starts_m = np.array([track.points[0] for track in tracks])
        size = 5 if len(tracks) < 20 else 3
        (key[meaning],) = ax.plot(
            *starts_m.T, marker, color=colour, mec="white", mew=0.4, markersize=size, zorder=3
        )
        followed = [scene.tracks[name] for name in of_role if name in scene.featured]
        if paths := [track.points for track in followed if track.moves]:
            line: dict[str, Any] = {"color": colour, "linewidth": 0.5, "alpha": 0.45}
            ax.add_collection(LineCollection(paths, **line))
            key[f"{meaning}'s path"] = Line2D([], [], **line)
    return key


def _name_all(ax: Axes, scene: Scene, nodes: list[str], places: pd.DataFrame) -> Key:
    """Name the nodes and the places. Places that cannot all be named get numbers, and a key."""
    nodes = [name for name in nodes if name in scene.featured and name not in scene.mission_uavs]
    if len(scene.with_role("user")) > MOST_USER_LANES:  # a crowd
        nodes = [name for name in nodes if scene.roles[name] != "user"]
    if len(places) > MOST_LABELS:
        places = places[:0]
    names = list(places["place"])
    sites_m = places[["x_m", "y_m"]].to_numpy(float)
    key: Key = {}
    if not all_fit(ax, names, sites_m):
        numbers = [str(row + 1) for row in places.index]
        key = {f"{row} {name}": None for row, name in zip(numbers, names, strict=True)}
        names = numbers
    points_m = np.vstack([sites_m, *(scene.tracks[name].points[0] for name in nodes)])
    add_labels(ax, names + nodes, points_m, names + scene.substitutes(nodes))
    return key if len(key) <= 40 else {NUMBERS_NOTE: None}


def _frame(ax: Axes, points_m: Array) -> None:
    """A square view of the points, with a scale bar."""
    if not len(points_m):
        points_m = np.zeros((1, 2))
    x_m, y_m = (points_m.min(axis=0) + points_m.max(axis=0)) / 2
    half_m = max(0.6 * np.ptp(points_m, axis=0).max(), 50)
    ax.set(xlim=(x_m - half_m, x_m + half_m), ylim=(y_m - half_m, y_m + half_m), aspect="equal")
    size, unit = (1000, "km") if half_m > 1000 else (1, "m")
    for axis, direction in ((ax.xaxis, "East"), (ax.yaxis, "North")):
        scale_axis(axis, size)
        axis.set_label_text(f"{direction} ({unit})")

    decade = 10 ** math.floor(math.log10(half_m / 2))
    bar_m = max(step * decade for step in (1, 2, 5) if step * decade <= half_m / 2)
    left_m = x_m - 0.94 * half_m
    bottom_m = y_m - 0.95 * half_m
    ax.plot([left_m, left_m + bar_m], [bottom_m] * 2, color=INK, lw=1.5, solid_capstyle="butt")
    words = f"{bar_m / size:g} {unit}"
    ax.text(left_m + bar_m + 0.02 * half_m, bottom_m, words, va="center", size=7)


def draw_passes(ax: Axes, scene: Scene) -> None:
    """Each satellite's elevation while it is available, and the one that the first lane uses."""
    names = [one.satellite for one in scene.passes]
    arcs = [sky_arc(one.track) for one in scene.passes]
    curves = [np.column_stack([arc.time_s, arc.elevation_deg]) for arc in arcs]
    ax.add_collection(LineCollection(curves, color=SKY, lw=0.7 if len(curves) < 99 else 0.4))
    key: Key = {"available": Line2D([], [], color=SKY)}

    _, bars = scene.gantt
    links = bars[bars["lane"] == 0].sort_values("start_s").groupby("place")[["start_s", "end_s"]]
    spells_s = {name: rows.to_numpy() for name, rows in links}
    in_use = [
        _within(curve, spells_s[name])
        for name, curve in zip(names, curves, strict=True)
        if name in spells_s
    ]
    if in_use:
        (key["in use"],) = ax.plot(
            *np.vstack(in_use).T,
            color=policy_look(scene.trace.policy).colour,
            linewidth=1.4,
            solid_capstyle="butt",
            rasterized=len(bars) > MOST_VECTOR_SHAPES,
        )
    ends = np.array([curve[[0, -1]] for curve in curves]).reshape(-1, 2)
    cut = ends[(ends[:, 0] <= 0) | (ends[:, 0] >= scene.end_s)]
    if len(cut):
        (key["cut off by the run"],) = ax.plot(*cut.T, "x", color=INK, mew=0.6, clip_on=False)

    ax.set(ylim=(0, 98), yticks=range(0, 91, 30))
    ax.grid(axis="y")
    time_axis(ax, scene.end_s)
    add_titles(ax, scene.title, y="Elevation (°)")
    if len(curves) <= _MOST_NAMED_PASSES:
        peaks = np.array([curve[curve[:, 1].argmax()] for curve in curves]).reshape(-1, 2)
        add_labels(ax, names, peaks, scene.substitutes(names))
    add_key(ax, key)


def draw_dial(ax: Axes, scene: Scene) -> None:
    """Azimuth and elevation: north is up, the zenith is the centre and the rim is the horizon."""
    for degrees in (0, 30, 60):
        colour = FAINT if degrees else GREY
        ax.add_patch(Circle((0, 0), 90 - degrees, fill=False, color=colour, linewidth=0.6))
        ax.text(1, degrees - 89, f"{degrees}°", size=7, color=GREY, va="bottom")
    for letter, (east, north) in _COMPASS.items():
        ax.text(97 * east, 97 * north, letter, ha="center", va="center", size=8, color=GREY)
    paths = []
    for one in scene.passes:
        arc = sky_arc(one.track)
        direction = np.column_stack([np.sin(arc.azimuth_rad), np.cos(arc.azimuth_rad)])
        paths.append((90 - arc.elevation_deg.clip(0))[:, None] * direction)
    is_crowded = len(paths) > _MOST_NAMED_PASSES
    ax.add_collection(LineCollection(paths, color=SKY, linewidth=0.4 if is_crowded else 1))
    starts = np.array([path[0] for path in paths])
    (dots,) = ax.plot(*starts.T, "o", color=BLUE, markersize=1.2 if is_crowded else 3)
    ax.set(xlim=(-104, 104), ylim=(-104, 104), aspect="equal")
    ax.set_axis_off()
    if not is_crowded:
        names = [one.satellite for one in scene.passes]
        add_labels(ax, names, starts, scene.substitutes(names))
    add_titles(ax, scene.title)
    add_key(ax, {"pass": Line2D([], [], color=SKY), "its start": dots})


def _within(curve: Array, spells_s: Array) -> Array:
    """The stretches of a curve against time that lie within the spells, with NaN between them."""
    curve_s, degrees = curve.T
    spells_s = spells_s[(spells_s[:, 1] > curve_s[0]) & (spells_s[:, 0] < curve_s[-1])]
    from_s, to_s = spells_s.T
    is_within = from_s.searchsorted(curve_s) > to_s.searchsorted(curve_s, "right")
    times_s = np.r_[curve_s[is_within], spells_s.ravel()]
    points = np.column_stack([times_s, np.interp(times_s, curve_s, degrees)])
    breaks = np.column_stack([to_s, np.full(len(to_s), np.nan)])
    both = np.vstack([points, breaks])
    return both[both[:, 0].argsort(kind="stable")]
