"""One traced run, as the page's player needs it."""

import numpy as np
import pandas as pd
from PIL import Image

from desim.core.units import Array
from desim.report.page.packing import pack_numbers, pack_table, pack_times
from desim.report.pictures import data_uri
from desim.report.scene.area import Area
from desim.report.scene.decisions import Decisions
from desim.report.scene.scene import MOST_MAP_NODES, Scene, power_columns
from desim.report.scene.tracks import TracedPath, map_coverage, uncovered_spells
from desim.report.style import COVERAGE_TINTS, RELIEF_TINTS, policy_look
from desim.report.words import clock, label

MOST_ROWS = 30_000
MOST_TRACK_POINTS = 60_000
_CHOICE_COLUMNS = "node", "choice", "row", "start_s", "end_s"  # all others are read in its tip


def pack_area(area: Area) -> dict[str, object]:
    """The places, the zones and the relief of one case."""
    places = area.places.assign(distance_m=area.distances_m, is_near=area.is_near)
    zones = [
        {"name": name, "rings": [ring.round().tolist() for ring in rings]}
        for name, rings in area.zones
    ]
    packed: dict[str, object] = {"places": pack_table(places), "zones": zones, "relief": None}
    if relief := area.relief:
        uri = data_uri(Image.fromarray(relief.rgba))
        packed["relief"] = relief._asdict() | {"rgba": None, "uri": uri, "tints": RELIEF_TINTS}
    return packed


def pack_replay(scene: Scene) -> dict[str, object]:
    """The parts of a replay. A long run is cut short, and `about` then says so."""
    mapped = scene.on_ground[:MOST_MAP_NODES]
    end_s = _replay_end_s(scene, mapped)
    lanes, bars = scene.gantt
    outages = scene.trace.table("outages")
    options = {option for decisions in scene.decisions for option in decisions.options}
    outages = outages[outages["node"].isin({*mapped, *scene.featured, *options})]
    settings = {**scene.results.manifest["settings"], **scene.case}
    about = {
        "end_s": end_s,
        "colour": policy_look(scene.trace.policy).colour,
        "colours": scene.colours,
        "lanes": [lane._asdict() for lane in lanes],
        "has_map": scene.has_map,
        "events": [moment for moment in scene.events.moments().items() if moment[0] <= end_s],
        "left_out": _left_out(scene, end_s),
        "heights_m": {name: settings.get(f"{name}_m") for name in ("clearance", "ceiling")},
    }
    ground = [
        _track(name, scene.tracks[name].until(end_s), decimals=1)
        | {"role": scene.roles[name], "is_pilot": name in scene.mission_uavs}
        for name in mapped
    ]
    passes = [
        _track(name, track.until(end_s), decimals=-2)
        for name, track in scene.passes
        if track.time_s[0] < end_s
    ]
    return {
        "about": about,
        "schedule": pack_table(_until(bars, end_s)),
        "decisions": [_decisions(decisions, end_s) for decisions in scene.decisions],
        "outages": pack_table(_until(outages, end_s)),
        "ground": ground,
        "passes": passes,
        "energy": [_energy(scene, name, end_s) for name in scene.powered],
        "coverage": _coverage(scene, mapped, end_s),
    }


def _replay_end_s(scene: Scene, mapped: list[str]) -> float:
    """When the first of the page's limits is reached."""
    tracks = [scene.tracks[name] for name in mapped] + [one.track for one in scene.passes]
    _, bars = scene.gantt
    starts = [bars, *(decisions.choices for decisions in scene.decisions)]
    return min(
        scene.end_s,
        _time_of_row(np.concatenate([[], *(one.time_s for one in tracks)]), MOST_TRACK_POINTS),
        *(_time_of_row(rows["start_s"].to_numpy(float), MOST_ROWS) for rows in starts),
    )


def _time_of_row(times_s: Array, row: int) -> float:
    later_s = times_s[times_s > 0]
    return float(np.partition(later_s, row)[row]) if len(later_s) > row else np.inf


def _until(rows: pd.DataFrame, end_s: float) -> pd.DataFrame:
    return rows[rows["start_s"] < end_s].sort_values("start_s", kind="stable")


def _left_out(scene: Scene, end_s: float) -> list[str]:
    notes = []
    if end_s < scene.end_s:
        notes.append(f"The replay stops at {clock(end_s)} of the {clock(scene.end_s)} traced.")
    if scene.nodes_without_lane:
        notes.append(f"The charts and links leave out {scene.nodes_without_lane:,} of the nodes.")
    if len(scene.on_ground) > MOST_MAP_NODES:
        notes.append(f"The map shows {MOST_MAP_NODES} of {len(scene.on_ground):,} nodes.")
    if notes:
        notes.append("The CSV files hold the rest.")
    links = scene.choices[scene.choices["agent"] == "link"]
    if len(links) and scene.results.has("curves"):
        traced = links["step"].max()
        slots = scene.results.table("curves", **scene.case).get("slot", pd.Series()).max()
        if traced < slots:
            notes.append(f"Only the first {traced:,.0f} of {slots:,.0f} slots were traced.")
    return notes


def _decisions(decisions: Decisions, end_s: float) -> dict[str, object]:
    choices = _until(decisions.choices, end_s)
    totals = decisions.totals().reset_index(names="option")
    return {
        "title": decisions.title,
        "options": decisions.options,
        "has_traffic": decisions.has_traffic,
        "labels": {name: label(str(name)) for name in choices if name not in _CHOICE_COLUMNS},
        "totals": pack_table(totals),
        "choices": pack_table(choices, digits=4),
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
