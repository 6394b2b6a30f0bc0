"""What a planner asks about the sites: who waits, who is missed, and how policies differ."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from desim.experiments.results import ResultTables
from desim.report.page.packing import pack_numbers, pack_table
from desim.report.scene.area import Area
from desim.report.words import Case, counted, duration

_MEASURES = {  # the heading, and the sign of what is better
    "visits": ("Visits", 0),
    "longest_gap_s": ("Longest gap, mean of the runs", -1),
    "mean_wait_s": ("Mean wait", -1),
    "served": ("Served", 1),
    "expired": ("Expired", -1),
    "undelivered": ("Undelivered", -1),
    "latency_s": ("Mean time to delivery", -1),
    "dark_h": ("Loses its last tower", 0),
    "hours_lost": ("Hours without service", -1),
}
_WAITS = {  # how to say that a site has the most of it, and more of it
    "longest_gap_s": ("goes longest without a visit", "go longer without a visit"),
    "mean_wait_s": ("has the longest mean wait", "wait longer"),
}


class Missed(NamedTuple):
    """Sites that are missed for one reason."""

    reason: str
    in_every_run: bool
    names: list[str]
    people: float | None


class Sites:
    """How each policy served the sites of one case."""

    def __init__(self, results: ResultTables, case: Case, area: Area) -> None:
        self._results = results
        self._case = case
        self._area = area
        self.places = area.places
        service = results.table("service", **case).drop_duplicates(["policy", "place"])
        if "mean_wait_all_s" in service:  # neglecting a site cannot improve this one
            service = service.assign(mean_wait_s=service["mean_wait_all_s"])
        if "dark_h" in service:  # a day with towers down has no visits
            why = np.where(service["covered_before"], "service ends", "no service even before")
            why = np.where(service["covered_at_end"], "", why + ", and no new cell is in reach")
            service = service.assign(visited_share=0, reason=why)
        for wait in _WAITS.keys() & set(service):  # where nobody comes, nobody's wait ends
            service[wait] = service[wait].where(service["visited_share"] > 0)
        self._service = {
            str(policy): rows.set_index("place").reindex(self.places["place"])
            for policy, rows in service.groupby("policy", sort=False)
        }
        self._measures = [n for n in _MEASURES if n in service and service[n].notna().any()]

    def pack(self) -> dict[str, object]:
        """The table of all sites: each measure, and each reason for a miss, by policy and site."""
        policies = self._results.policies
        measures = [
            {
                "name": name,
                "title": _MEASURES[name][0],
                "better": _MEASURES[name][1],
                "values": [pack_numbers(self._service[p][name], 6) for p in policies],
            }
            for name in self._measures
        ]
        return {
            "measures": measures,
            "reasons": [self._reasons(p).tolist() for p in policies],
            "covered": pack_table(self._service[policies[0]].filter(regex="^covered_")),
        }

    def extremes(self, metric: str, policy: str) -> list[int]:
        """A metric's least and most in any run, rounded up; nothing if it was not measured."""
        if metric not in self._results.runs:
            return []
        counts = pd.Series(self._results.values(metric, policy, **self._case)).dropna()
        return [math.ceil(counts.min()), math.ceil(counts.max())] if len(counts) else []

    @property
    def batteries_per_pack(self) -> int:
        """How many batteries the drone carries at once."""
        if not self._results.has("flying"):
            return 1
        return int(self._results.table("flying", **self._case)["batteries_per_pack"].max())

    def waits(self, policy: str) -> list[str]:
        """The worst-off site, and the sites that the best other policy treats better."""
        rivals = [other for other in self._results.ranking(**self._case) if other != policy]
        mean = ", as the mean of the runs" * (self._results.manifest["runs"] > 1)
        sentences = []
        for measure, (has_most, have_more) in _WAITS.items():
            if measure not in self._measures:
                continue
            ours_s = self._service[policy][measure]
            seen_s = ours_s.dropna()
            among = "Of the sites that are visited, " if len(seen_s) < len(ours_s) else ""
            if len(seen_s):
                sentences.append(
                    f"{among}{seen_s.idxmax()} {has_most}: {duration(seen_s.max())}{mean}."
                )
            for rival in rivals[:1]:
                more_s = ours_s - self._service[rival][measure]
                if count := (more_s >= 1).sum():
                    sentences.append(
                        f"{count:,} of {counted(len(ours_s), 'site')} {have_more} than with "
                        f"{rival}: {more_s.idxmax()} the most, by {duration(more_s.max())}."
                    )
        return sentences

    def missed(self, policy: str) -> list[Missed]:
        """The sites that are missed in some run, by reason. Those missed in all come first."""
        places = self.places.assign(
            reason=self._reasons(policy).to_numpy(),
            always=self._service[policy]["visited_share"].to_numpy() == 0,
        )
        unplaced = self._area.table("left_out", "name", "people", "reason")
        places = pd.concat([places, unplaced.assign(place=unplaced["name"], always=True)])
        groups = []
        for _, group in places[places["reason"] != ""].groupby(["always", "reason"]):
            first = group.iloc[0]
            people = group["people"].sum() if group["people"].notna().any() else None
            groups.append(Missed(first["reason"], first["always"], list(group["place"]), people))
        return sorted(groups, key=lambda group: (not group.in_every_run, -len(group.names)))

    def _reasons(self, policy: str) -> pd.Series[str]:
        """Why each site is missed in some run; blank for those that are not."""
        service = self._service[policy]
        if "reason" in service:
            return service["reason"].fillna("")
        reasons = np.select(  # format 1 has none
            [~self.places["reachable"].to_numpy(bool), service["visited_share"] < 1],
            ["out of range", "not visited"],
            default="",
        )
        return pd.Series(reasons, dtype=str)
