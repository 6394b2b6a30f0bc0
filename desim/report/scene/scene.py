"""One traced run: what each node is drawn as, and which nodes the charts have room for."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from desim.core.errors import unknown
from desim.experiments.results import ResultTables
from desim.report.scene.area import Area
from desim.report.scene.decisions import Decisions, all_choices, by_agent
from desim.report.scene.events import EventLog
from desim.report.scene.lanes import Lane, arrange
from desim.report.scene.tracks import Pass, TracedPath, find_passes, read_tracks
from desim.report.style import activity_colours
from desim.report.words import Case, case_name

SATELLITE_HEIGHT_M = 50_000
MOST_USER_LANES = 8
MOST_SATELLITE_LANES = 4
MOST_OTHER_LANES = 30
MOST_MAP_NODES = 2_000

Role = Literal["satellite", "user", "mover", "fixed"]


class Scene:
    """A traced run. With `only`, the schedule, choices and routes are those of one node."""

    def __init__(
        self,
        results: ResultTables,
        case: Case,
        policy: str | None = None,
        run: int | None = None,
        only: str | None = None,
    ) -> None:
        self.results = results
        self.case = case
        self.only = only
        self.trace = results.trace(policy, run, **case)
        self.end_s = self.trace.end_s or 1.0  # an axis needs some length
        self.area = Area(results, case)
        self.nodes = self.trace.table("nodes").set_index("node")
        if only is not None and only not in self.nodes.index:
            raise unknown("node", only, self.nodes.index)

    @property
    def title(self) -> str:
        """The policy, the run and the case."""
        policy = "" if self.results.policies == ["default"] else self.trace.policy
        parts = policy, f"run {self.trace.run}", case_name(self.case)
        return ", ".join(filter(None, parts))

    def table(self, name: str) -> pd.DataFrame:
        """The run's rows of a table, which are none if the results do not have it."""
        return self.trace.table(name) if self.results.has(name) else pd.DataFrame()

    @cached_property
    def colours(self) -> dict[str, str]:
        """Each activity's colour, which is the same in all runs of these results."""
        return activity_colours([*self.results.table("schedule")["activity"].unique()])

    @cached_property
    def tracks(self) -> dict[str, TracedPath]:
        """Every node's track."""
        tracks = read_tracks(self.trace.table("tracks"))
        if self.results.has("coverage"):  # its one user stands for all the people at the sites
            return {name: tracks[name] for name in tracks if self.nodes["role"][name] != "user"}
        return tracks

    @cached_property
    def roles(self) -> dict[str, Role]:
        """What each node is drawn as."""
        users = self._declared("user", or_else="link") - self.mission_uavs

        def role(name: str, track: TracedPath) -> Role:
            if np.abs(track.z_m).max() > SATELLITE_HEIGHT_M:  # far below the horizon counts too
                return "satellite"
            if name in users:
                return "user"
            return "mover" if name in self.mission_uavs or track.moves else "fixed"

        return {name: role(name, track) for name, track in self.tracks.items()}

    def with_role(self, *roles: Role) -> list[str]:
        """The names of the nodes that have any of these roles."""
        return [name for name, role in self.roles.items() if role in roles]

    @cached_property
    def mission_uavs(self) -> set[str]:
        """The nodes that fly a mission."""
        return self._declared("uav", or_else="visit")

    @cached_property
    def featured(self) -> list[str]:
        """The nodes that get a lane of their own. Of many users, these are the worst off."""
        if self.only is not None:
            return [self.only]
        worst = set(self.worst_first(self.with_role("user"))[:MOST_USER_LANES])
        users = [name for name in self.with_role("user") if name in worst]
        others = self.with_role("mover", "fixed")[:MOST_OTHER_LANES]
        satellites = self.with_role("satellite")
        return users + others + (satellites if len(satellites) <= MOST_SATELLITE_LANES else [])

    @cached_property
    def users(self) -> pd.DataFrame:
        """Each user's metrics in this run, by its name. The worst off by the first come first."""
        if (users := self.table("users").copy()).empty:
            return users
        metric = self.results.headline if self.results.headline in users else "throughput_bps_hz"
        is_rising = not self.results.lower_is_better(metric)
        users.insert(0, metric, users.pop(metric))
        return users.set_index("user").sort_values(metric, ascending=is_rising, kind="stable")

    def worst_first(self, nodes: list[str]) -> list[str]:
        """The users among these nodes from the worst off to the best, and then the others."""
        ranks = {name: rank for rank, name in enumerate(self.users.index)}
        return sorted(nodes, key=lambda name: ranks.get(name, len(ranks)))

    @cached_property
    def messages(self) -> pd.DataFrame:
        """The messages with their `latency_s`: the undelivered first, and then the slowest."""
        if (messages := self.table("messages")).empty:
            return messages
        messages = messages.assign(latency_s=messages["delivered_s"] - messages["created_s"])
        return messages.sort_values(
            "latency_s", ascending=False, na_position="first", kind="stable"
        )

    @cached_property
    def on_ground(self) -> list[str]:
        """The nodes that belong on the map, the featured ones first."""
        names = self.with_role("mover", "fixed") + self.with_role("user")
        return sorted(names, key=lambda name: name not in self.featured)

    @property
    def nodes_without_lane(self) -> int:
        """How many nodes the Gantt chart has no room for."""
        return 0 if self.only else len(set(self.on_ground) - set(self.featured))

    @cached_property
    def has_map(self) -> bool:
        """Whether there is more to see than nodes on one spot, or users below satellites."""
        if len(self.area.places):
            return True
        if not self.on_ground or (self.passes and not self.with_role("mover", "fixed")):
            return False
        points_m = np.vstack([self.tracks[name].points for name in self.on_ground])
        return bool(np.ptp(points_m, axis=0).any())

    @cached_property
    def passes(self) -> list[Pass]:
        """Each satellite's track while it is available, in order of rising."""
        satellites = {name: self.tracks[name] for name in self.with_role("satellite")}
        return find_passes(satellites, self.trace.table("outages"), self.end_s)

    @cached_property
    def events(self) -> EventLog:
        """What the timed script did."""
        return EventLog(self.trace.table("events"), self.with_role("satellite"))

    @cached_property
    def gantt(self) -> tuple[list[Lane], pd.DataFrame]:
        """The schedule in lanes, with the script's fades among the activities."""
        schedule = self.trace.schedule()
        if len(self.trace.table("events")):
            schedule = pd.concat([schedule, self.events.fades(self.end_s)], ignore_index=True)
        crowd = set() if self.only else set(self.with_role("satellite")) - set(self.featured)
        return arrange(schedule, self.featured, crowd)

    @cached_property
    def choices(self) -> pd.DataFrame:
        """Every agent's choices, each with the time for which it holds."""
        return all_choices(self.trace.table("choices"), self.table("backhaul"), self.end_s)

    @cached_property
    def decisions(self) -> list[Decisions]:
        """The featured nodes' choices, by kind of decision, with the totals of all nodes."""
        stations = [
            name for name in self.with_role("mover", "fixed") if name not in self.mission_uavs
        ]
        chosen = set(self.choices["choice"][self.choices["agent"] == "backhaul"].unique())
        offered = {
            "link": stations + [one.satellite for one in self.passes],
            "backhaul": [name for name in stations if name in chosen],
            "visit": list(self.area.places["place"]),
        }
        crowd = [name for name in self.with_role("satellite") if name not in self.featured]
        choices = self.choices[self.choices["node"] == self.only] if self.only else self.choices
        return by_agent(choices, offered, crowd, self.featured)

    @cached_property
    def user_slots(self) -> pd.DataFrame:
        """The users' links, if there are several users and each link says whether it `covered`."""
        choices = self.choices
        users = self.with_role("user")
        if "covered" not in choices or len(users) < 2:
            return choices[:0].assign(covered=0)
        return choices[choices["node"].isin(users) & choices["covered"].notna()]

    @cached_property
    def powered(self) -> list[str]:
        """The featured nodes that have a battery or use energy, batteries first."""
        schedule = self.trace.schedule()
        spenders = set(schedule["node"][schedule["energy_j"] != 0].unique())
        powered = [name for name in self.featured if self.has_battery(name) or name in spenders]
        return sorted(powered, key=lambda name: not self.has_battery(name))

    def has_battery(self, node: str) -> bool:
        """Whether a node has a charge to show."""
        return bool(np.isfinite(self.nodes["capacity_j"][node]))

    def joules(self, node: str) -> dict[str, float]:
        """Where a node's energy went, the largest share first."""
        used_j = self.trace.schedule(node).groupby("activity")["energy_j"].sum()
        return used_j[used_j > 0].sort_values(ascending=False, kind="stable").to_dict()  # type: ignore[return-value]

    def substitutes(self, names: Iterable[str]) -> list[str]:
        """For names that no font can spell: their number among the places or the nodes."""
        numbered = {name: f"node {row}" for row, name in enumerate(self.nodes.index, 1)}
        numbered |= {name: f"site {row}" for row, name in enumerate(self.area.places["place"], 1)}
        return [numbered.get(name, name) for name in names]

    def _declared(self, role: str, or_else: str) -> set[str]:
        """The nodes with a role. Format 1 has none, but such nodes own an agent of a known kind."""
        if "role" in self.nodes:
            return set(self.nodes.index[self.nodes["role"] == role])
        return set(self.choices["node"][self.choices["agent"] == or_else].unique())


def power_columns(timeline: pd.DataFrame) -> list[str]:
    """An energy timeline's activities in stacking order: the most energy at the bottom."""
    joules = np.diff(timeline["time_s"]) @ np.abs(timeline.to_numpy(float)[:-1, 2:])
    return list(timeline.columns[2:][np.argsort(-joules, kind="stable")])
