"""What one policy did in one case of a mission's results, as figures and in words."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from desim.core.times_of_day import read_time_s, time_of_day
from desim.report.words import case_name, counted

if TYPE_CHECKING:
    import pandas as pd

    from desim.experiments.results import ResultTables


@dataclass(frozen=True)
class Day:
    """The runs of one policy in one case."""

    result: ResultTables
    policy: str
    case: dict[str, Any]

    def setting(self, name: str) -> Any:
        """Its value in this case, after any `auto` has been worked out."""
        sizes = self.rows("fleet_sizes")
        if sizes and name in sizes[0]:
            return None if sizes[0][name] == -1 else sizes[0][name]
        value = self.case.get(name, self.result.manifest["settings"].get(name))
        return None if value == "none" else value

    def rows(self, table: str) -> list[dict[Any, Any]]:
        """This case's rows of a table that not all results have."""
        if not self.result.has(table):
            return []
        return self.result.table(table, **self.case).to_dict("records")

    def mean(self, metric: str) -> float:
        """Over the runs."""
        return float(self.result.values(metric, self.policy, **self.case).mean())

    def worst(self, metric: str) -> float:
        """The highest of any run."""
        return float(self.result.values(metric, self.policy, **self.case).max())

    def apart_from(self, *settings: str) -> str:
        """The words that tell it from the other days, leaving these settings aside."""
        case = {name: value for name, value in self.case.items() if name not in settings}
        parts = [self.policy if len(self.result.policies) > 1 else "", case_name(case)]
        return " and ".join(filter(None, parts))

    def clock(self, time_s: float) -> str:
        """The clock time so long after the first take-off."""
        return time_of_day(read_time_s(self.setting("first_takeoff") or "08:00") + time_s)

    @cached_property
    def service(self) -> pd.DataFrame:
        """Its rows of `service.csv`."""
        service = self.result.table("service", **self.case).fillna({"reason": ""})
        return service[service["policy"] == self.policy].astype({"place": str})

    @cached_property
    def in_range(self) -> pd.DataFrame:
        """The same, for the sites in range."""
        return self.service[self.result.table("sites", **self.case)["reachable"].to_numpy()]

    @cached_property
    def left_out(self) -> list[dict[Any, Any]]:
        """The `name`, `people` and `reason` of each site that some run or every run leaves out."""
        missed = self.service[self.service["reason"] != ""].rename(columns={"place": "name"})
        return [*self.rows("left_out"), *missed.to_dict("records")]

    @property
    def missed_in_range(self) -> int:
        """How many open sites in range some run never saw."""
        return int((~self.in_range["reason"].isin(["", "closed"])).sum())

    @property
    def revisit_s(self) -> float:
        """The longest wait that was asked for."""
        return float(self.setting("revisit_s") or self.setting("patience_s"))

    @property
    def gap_s(self) -> float:
        """The longest that a site in range went without a visit, in any run."""
        return round(self.worst("longest_gap_in_range_s"), 3)

    @property
    def is_enough(self) -> bool:
        """Whether every site in range is seen in time, but for those that no drone could be."""
        faults = ["sites_late", *("undelivered", "delivered_late") * self.is_relayed]
        return not any(map(self.worst, faults))

    @property
    def is_relayed(self) -> bool:
        """Whether a request counts only once its message is out."""
        return "delivered_late" in self.result.runs

    @property
    def failure(self) -> str:
        """When a drone fails, if one does within the day."""
        failure_s = self.setting("failure_s")
        if failure_s is None or failure_s >= self.setting("deadline_s"):
            return ""
        return f"fails at {self.clock(failure_s)}"

    @property
    def fleet(self) -> str:
        """The drones, and the batteries and chargers that they use."""
        drones = self.setting("uavs")
        spares = self.setting("spare_batteries")
        chargers = self.setting("chargers")
        return self.fleet_of(
            drones,
            int(self.worst("batteries")) if spares is None else drones + spares,
            int(self.worst("chargers_used")) if chargers is None else chargers,
        )

    def fleet_of(self, drones: int, packs: int, chargers: int) -> str:
        """As in `2 drones, 5 packs (10 batteries) and 3 chargers`."""
        each = self.rows("flying")[0]["batteries_per_pack"]
        batteries = "1 battery" if packs == 1 else f"{packs:,} batteries"
        if each > 1:
            batteries = f"{counted(packs, 'pack')} ({packs * each:,} batteries)"
        parts = [counted(drones, "drone"), batteries, counted(chargers, "charger")]
        if self.setting("swap_bays") > 1:
            parts.append(counted(self.setting("swap_bays"), "swap bay"))
        return f"{', '.join(parts[:-1])} and {parts[-1]}"

    @property
    def coverage(self) -> str:
        """How often the sites in range are seen."""
        if missed := self.missed_in_range:
            return f"{counted(missed, 'site')} in range {'gets' if missed == 1 else 'get'} no visit"
        return f"no site in range waits more than {span(self.gap_s)} for a visit"


def days_of(result: ResultTables) -> list[Day]:
    """One for each policy and case."""
    return [Day(result, policy, case) for policy in result.policies for case in result.cases]


def span(seconds: float) -> str:
    """As in `3 h 52 min`, rounded up."""
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    parts = [f"{hours} h" if hours else "", f"{minutes} min" if minutes or not hours else ""]
    return " ".join(filter(None, parts))
