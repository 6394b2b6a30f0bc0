"""What a planner asks about the sites: who waits, who is missed, and how policies differ."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from desim.experiments.results import ResultTables
from desim.report.page.packing import pack_numbers
from desim.report.scene.area import Area
from desim.report.words import Case, clock, counted

_MEASURES = {  # the heading, and the sign of what is better
    "visits": ("Visits", 0),
    "longest_gap_s": ("Longest gap", -1),
    "mean_wait_s": ("Mean wait", -1),
    "served": ("Served", 1),
    "expired": ("Expired", -1),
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


class Planning(NamedTuple):
    """The answers for one policy."""

    places: int
    waits: list[str]
    missed: list[Missed]
    batteries: tuple[int, int] | None  # the least and the most that any run took
    batteries_per_pack: int
    sorties: tuple[int, int] | None

    @property
    def never_reached(self) -> int:
        """How many sites no run visits."""
        return sum(len(group.names) for group in self.missed if group.in_every_run)


class Sites:
    """How each policy served the sites of one case."""

    def __init__(self, results: ResultTables, case: Case, area: Area) -> None:
        self._results = results
        self._case = case
        self._places = area.places
        service = results.table("service", **case).drop_duplicates(["policy", "place"])
        if "mean_wait_all_s" in service:  # neglecting a site cannot improve this one
            service = service.assign(mean_wait_s=service["mean_wait_all_s"])
        self._service = {
            str(policy): rows.set_index("place").reindex(self._places["place"])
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
                "values": [pack_numbers(self._service[p][name].to_numpy(), 6) for p in policies],
            }
            for name in self._measures
        ]
        return {"measures": measures, "reasons": [self._reasons(p).tolist() for p in policies]}

    def planning(self, policy: str) -> Planning:
        """Who waits longest, who is never reached, and how many batteries it takes."""
        runs = self._results.table("runs", **self._case)
        runs = runs[runs["policy"] == policy]
        return Planning(
            places=len(self._places),
            waits=self._waits(policy),
            missed=self._missed(policy),
            batteries=_extremes(runs, "batteries"),
            batteries_per_pack=self._batteries_per_pack(),
            sorties=_extremes(runs, "sorties"),
        )

    def _batteries_per_pack(self) -> int:
        if not self._results.has("flying"):
            return 1
        return int(self._results.table("flying", **self._case)["batteries_per_pack"].max())

    def _waits(self, policy: str) -> list[str]:
        """The worst-off site, and the sites that the best other policy treats better."""
        rivals = [other for other in self._results.ranking(**self._case) if other != policy]
        sentences = []
        for measure, (has_most, have_more) in _WAITS.items():
            if measure not in self._measures:
                continue
            ours_s = self._service[policy][measure]
            seen_s = ours_s[self._service[policy]["visited_share"] > 0].dropna()
            among = "Of the sites that are visited, " if len(seen_s) < len(ours_s) else ""
            if len(seen_s):
                sentences.append(f"{among}{seen_s.idxmax()} {has_most}: {clock(seen_s.max())}.")
            for rival in rivals[:1]:
                more_s = ours_s - self._service[rival][measure]
                if count := (more_s >= 1).sum():
                    sentences.append(
                        f"{count:,} of {counted(len(ours_s), 'site')} {have_more} than with "
                        f"{rival}: {more_s.idxmax()} the most, by {clock(more_s.max())}."
                    )
        return sentences

    def _missed(self, policy: str) -> list[Missed]:
        places = self._places.assign(
            reason=self._reasons(policy).to_numpy(),
            always=self._service[policy]["visited_share"].to_numpy() == 0,
        )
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
            [~self._places["reachable"].to_numpy(bool), service["visited_share"] < 1],
            ["out of range", "not visited"],
            default="",
        )
        return pd.Series(reasons, dtype=str)


def _extremes(runs: pd.DataFrame, metric: str) -> tuple[int, int] | None:
    if metric not in runs or runs[metric].isna().all():
        return None
    return int(runs[metric].min()), int(runs[metric].max())
