"""The page's lists of sorties and passes."""

from collections.abc import Hashable
from typing import Any

from desim.experiments.results import ResultTables
from desim.report.plan_paths import file_stem
from desim.report.scene.scene import Scene
from desim.report.words import Case

Row = dict[Hashable, Any]


def sortie_rows(scene: Scene, folder: str) -> list[Row]:
    """The run's sorties, each with the paths of its plan `files`."""
    rows = scene.trace.table("sorties").to_dict("records")
    for row in rows:
        stem = f"{folder}/{file_stem(row['node'], row['sortie'])}"
        starts = f"{stem}.", f"{stem}-"
        row["files"] = [
            path for path in scene.results.manifest["exports"] if path.startswith(starts)
        ]
    return rows


def pass_rows(results: ResultTables, case: Case) -> list[Row]:
    """The satellites' passes, each with whether the run's start or end cuts it off."""
    passes = results.table("passes", **case)
    if "cut_off" in passes:
        is_cut = passes["cut_off"].isin(["end", "both"])
    else:  # in format 1, such a pass "sets" last of all, and at the run's round end
        is_last = passes["set_s"] == passes["set_s"].max()
        is_cut = is_last & (passes["set_s"] == passes["set_s"].round(3))
    return passes.assign(cut_at_start=passes["rise_s"] <= 0, cut_at_end=is_cut).to_dict("records")
