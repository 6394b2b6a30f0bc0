"""One traced run, as the page's player needs it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from PIL import Image

from desim.core.units import Array
from desim.report.page.packing import pack_numbers, pack_table, pack_times
from desim.report.pictures import data_uri
from desim.report.scene.area import Area, Raster
from desim.report.scene.decisions import Decisions
from desim.report.scene.lanes import arrange
from desim.report.scene.scene import MOST_MAP_NODES, Scene, power_columns
from desim.report.scene.series import MOST_SERIES, time_series
from desim.report.scene.tracks import TracedPath, map_coverage, uncovered_spells
from desim.report.style import COVERAGE_TINTS, RELIEF_TINTS, policy_look
from desim.report.words import duration, label

MOST_ROWS = 30_000
MOST_TRACK_POINTS = 60_000
MOST_CROWD_ROWS = 120_000  # of activities, of positions and of series, for nodes without a lane
MOST_MESSAGES = 2_000  # of each fate
_SORTIE_COLUMNS = [
    "node",
    "sortie",
    "takeoff_s",
    "landing_s",
    "route",
    "least_clearance_m",
    "least_clearance_s",
]
_CHOICE_COLUMNS = "node", "choice", "row", "start_s", "end_s"  # all others are read in its tip


def pack_area(area: Area) -> dict[str, object]:
    """The places, the zones and the relief of one case."""
    places = area.places.assign(distance_m=area.distances_m, is_near=area.is_near)
    zones = [
        {"name": name, "rings": [ring.round().tolist() for ring in rings]}
        for name, rings in area.zones
    ]
    relief = area.relief
    return {
        "places": pack_table(places),
        "zones": zones,
        "relief": relief and relief._asdict() | _raster(relief.image) | {"tints": RELIEF_TINTS},
        "coverage": {stage: _raster(image) for stage, image in area.coverage.items()},
        "placement": pack_table(area.table("placement", "name", "x_m", "y_m")),
        "profiles": pack_table(area.profiles, digits=5),
    }


def _raster(image: Raster) -> dict[str, object]:
    return {"image": data_uri(Image.fromarray(image.rgba)), "extent_m": image.extent_m}


def pack_replay(scene: Scene) -> dict[str, object]:
    """The parts of a replay. What is too long for the page is cut, and `left_out` says so."""
    mapped = scene.on_ground[:MOST_MAP_NODES]
    end_s = _replay_end_s(scene)
    notes = _left_out(scene, end_s)
    lanes, bars = scene.gantt
    settings = {**scene.results.manifest["settings"], **scene.case}
    passes = [
        _track(name, track.until(end_s), decimals=-2)
        for name, track in scene.passes
        if track.time_s[0] < end_s
    ]
    sorties = scene.table("sorties").reindex(columns=_SORTIE_COLUMNS)
    parts = {
        "schedule": pack_table(_until(bars, end_s)),
        "crowd": _crowd(scene, end_s, notes),
        "decisions": [_decisions(scene, decisions, end_s) for decisions in scene.decisions],
        "outages": pack_table(_until(scene.table("outages"), end_s)),
        "ground": list(_ground(scene, mapped, end_s, notes)),
        "passes": passes,
        "energy": [_energy(scene, name, end_s) for name in scene.powered],
        "coverage": _coverage(scene, mapped, end_s),
        "series": list(_series(scene, notes)),
        "messages": _messages(scene),
        "sorties": pack_table(sorties, digits=10),
    }
    return parts | {
        "about": {
            "end_s": end_s,
            "colour": policy_look(scene.trace.policy).colour,
            "colours": scene.colours,
            "lanes": [lane._asdict() for lane in lanes],
            "has_map": scene.has_map,
            "events": [moment for moment in scene.events.moments().items() if moment[0] <= end_s],
            "failure_s": scene.events.first_failure_s,
            "left_out": list(dict.fromkeys(notes)),
            "heights_m": {name: settings.get(f"{name}_m") for name in ("clearance", "ceiling")},
            "users": pack_table(scene.users.reset_index(names="user")),
            "labels": {name: label(str(name)) for name in scene.users},
        }
    }


def _replay_end_s(scene: Scene) -> float:
    """When the nodes that have lanes reach the first of the page's limits."""
    tracks = [scene.tracks[name] for name in scene.on_ground if name in scene.featured]
    tracks += [one.track for one in scene.passes]
    _, bars = scene.gantt
    starts = [bars, *(decisions.choices for decisions in scene.decisions)]
    return min(
        scene.end_s,
        _time_of_row(np.concatenate([[], *(one.time_s for one in tracks)]), MOST_TRACK_POINTS),
        *(_time_of_row(rows["start_s"].to_numpy(float), MOST_ROWS) for rows in starts),
    )


def _crowd(scene: Scene, end_s: float, notes: list[str]) -> dict[str, object]:
    """The lanes that the page shows only for a picked node. The worst off have room first."""
    nodes = scene.worst_first([name for name in scene.on_ground if name not in scene.featured])
    schedule = _until(scene.trace.schedule(), end_s)
    counts = schedule["node"].value_counts().reindex(nodes, fill_value=0)
    kept = list(counts.index[counts.cumsum() <= MOST_CROWD_ROWS])
    if len(kept) < len(nodes):
        notes.append(f"{len(nodes) - len(kept):,} of the nodes have no lane, even when picked.")
    lanes, bars = arrange(schedule, kept, [])
    return {"lanes": [lane._asdict() for lane in lanes], "bars": pack_table(bars, digits=4)}


def _ground(scene: Scene, nodes: list[str], end_s: float, notes: list[str]) -> Iterator[object]:
    most_points = MOST_CROWD_ROWS // max(len(nodes), 1)
    for name in nodes:
        track = scene.tracks[name].until(end_s)
        if len(track.time_s) > most_points and name not in scene.featured:
            track = track.at(np.linspace(0, end_s, most_points))
            notes.append(f"Nodes without a lane are placed every {duration(track.time_s[1])}.")
        about = {"role": scene.roles[name], "is_pilot": name in scene.mission_uavs}
        yield _track(name, track, decimals=1) | about


def _series(scene: Scene, notes: list[str]) -> Iterator[object]:
    charts = time_series(scene)
    if len(charts) > MOST_SERIES:
        notes.append(f"{MOST_SERIES} of the {len(charts):,} series are drawn.")
    most_rows = MOST_CROWD_ROWS / len(charts or [0])
    for name, rows in list(charts.items())[:MOST_SERIES]:
        if len(rows) > most_rows:
            step_s = scene.end_s * rows["node"].nunique() / most_rows
            lasts = rows.groupby(["node", rows["time_s"] // step_s]).tail(1).index
            peaks = rows.dropna().groupby("node")["value"].idxmax()
            rows = rows.loc[sorted({*lasts, *peaks})]
            notes.append(
                f"{label(name)} keeps its peaks, and one value in every {duration(step_s)}."
            )
        yield {"name": name, "title": label(name), "rows": pack_table(rows)}


def _messages(scene: Scene) -> dict[str, object] | None:
    """The count of each fate, and the worst messages of each with their hops."""
    if scene.messages.empty:
        return None
    listed = scene.messages.groupby("fate").head(MOST_MESSAGES)
    hops = scene.table("hops")
    return {
        "fates": scene.messages["fate"].value_counts().to_dict(),
        "rows": pack_table(listed),
        "hops": pack_table(hops[hops["message"].isin(listed["message"])]),
    }


def _time_of_row(times_s: Array, row: int) -> float:
    later_s = times_s[times_s > 0]
    return float(np.partition(later_s, row)[row]) if len(later_s) > row else np.inf


def _until(rows: pd.DataFrame, end_s: float) -> pd.DataFrame:
    return rows[rows["start_s"] < end_s].sort_values("start_s", kind="stable")


def _left_out(scene: Scene, end_s: float) -> list[str]:
    notes = []
    if end_s < scene.end_s:
        notes.append(
            f"The replay stops after {duration(end_s)} of the {duration(scene.end_s)} traced."
        )
    if len(scene.on_ground) > MOST_MAP_NODES:
        notes.append(f"The map shows {MOST_MAP_NODES:,} of {len(scene.on_ground):,} nodes.")
    links = scene.choices[scene.choices["agent"] == "link"]
    if len(links) and scene.results.has("curves"):
        traced = links["step"].max()
        slots = scene.results.table("curves", **scene.case).get("slot", pd.Series()).max()
        if traced < slots:
            notes.append(f"Only the first {traced:,.0f} of {slots:,.0f} slots were traced.")
    return notes


def _decisions(scene: Scene, decisions: Decisions, end_s: float) -> dict[str, object]:
    choices = _until(decisions.choices, end_s).rename(columns={"regret": "slot_regret"})
    runs = scene.results.table("runs", **scene.case)
    if "throughput_mbps" in runs and "slot_regret" in choices:
        bandwidth_mhz = (runs["throughput_mbps"] / runs["throughput_bps_hz"]).max()
        for per_hertz, whole in ("rate_bps_hz", "rate_mbps"), ("slot_regret", "slot_regret_mbps"):
            choices[whole] = choices.pop(per_hertz) * bandwidth_mhz
    return {
        "title": decisions.title,
        "options": decisions.options,
        "has_traffic": decisions.has_traffic,
        "labels": {name: label(str(name)) for name in choices if name not in _CHOICE_COLUMNS},
        "totals": pack_table(decisions.totals.reset_index()),
        "choosers": decisions.choosers,
        "choices": pack_table(choices, digits=5),
    }


def _track(name: str, track: TracedPath, decimals: int) -> dict[str, object]:
    columns = {"x": track.x_m, "y": track.y_m, "z": track.z_m}
    if track.ground_m.any():
        columns["ground"] = track.ground_m
    rounded = {axis: values.round(decimals).tolist() for axis, values in columns.items()}
    return {"name": name, "time_s": pack_times(track.time_s), **rounded}


def _energy(scene: Scene, node: str, end_s: float) -> dict[str, object]:
    timeline = scene.trace.energy(node)
    columns = timeline[: timeline["time_s"].searchsorted(end_s, "right") + 1]
    capacity_j, reserve_j = pack_numbers(scene.nodes.loc[node, ["capacity_j", "reserve_j"]])
    return {
        "name": node,
        "capacity_j": capacity_j,
        "reserve_j": reserve_j,
        "time_s": pack_times(columns["time_s"]),
        "battery_j": pack_numbers(columns["battery_j"]),
        "power": [
            [column.removesuffix("_w"), pack_numbers(columns[column])]
            for column in power_columns(timeline)
        ],
        "joules": list(scene.joules(node).items()),
    }


def _coverage(scene: Scene, mapped: list[str], end_s: float) -> dict[str, object] | None:
    slots = scene.user_slots
    if slots.empty:
        return None
    cell_m, cells = map_coverage(slots, scene.tracks)
    spells = uncovered_spells(slots[slots["node"].isin(mapped)])
    return {
        "cell_m": cell_m,
        "cells": pack_table(cells),
        "tints": COVERAGE_TINTS,
        "gaps": pack_table(_until(spells, end_s)),
    }
