"""A relief coordinator's questions, answered in plain words from a mission's results."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from desim.report.words import case_name, counted

if TYPE_CHECKING:
    import pandas as pd

    from desim.experiments.results import ResultTables

FLEET_SETTINGS = "uavs", "spare_batteries", "chargers", "swap_bays"
_MOST_REASONS = 5
_MOST_NAMES = 8  # for each reason
_MOST_SENTENCES = 6  # of one kind; the tables hold the rest


@dataclass(frozen=True)
class _Day:
    """What one policy did in one case."""

    result: ResultTables
    policy: str
    case: dict[str, Any]

    def setting(self, name: str) -> Any:
        value = self.case.get(name, self.result.manifest["settings"].get(name))
        return None if value == "none" else value

    def mean(self, metric: str) -> float:
        return float(self.result.values(metric, self.policy, **self.case).mean())

    def worst(self, metric: str) -> float:
        return float(self.result.values(metric, self.policy, **self.case).max())

    def apart_from(self, *settings: str) -> str:
        """The words that tell it from the other days, leaving these settings aside."""
        case = {name: value for name, value in self.case.items() if name not in settings}
        parts = [self.policy if len(self.result.policies) > 1 else "", case_name(case)]
        return " and ".join(filter(None, parts))

    @property
    def missed(self) -> pd.DataFrame:
        """The rows of `service.csv` of the sites that any run missed."""
        service = self.result.table("service", **self.case)
        return service[(service["policy"] == self.policy) & (service["reason"].fillna("") != "")]

    @property
    def revisit_s(self) -> float:
        return float(self.setting("revisit_s") or self.setting("patience_s"))

    @property
    def gap_s(self) -> float:
        """The longest that a site in range went without a visit, in any run."""
        return round(self.worst("longest_gap_in_range_s"), 3)

    @property
    def missed_in_range(self) -> int:
        """How many sites in range some run never saw."""
        sites = self.result.table("sites", **self.case)
        in_range = self.result.table("places", **self.case)["place"][sites["reachable"].to_numpy()]
        return int(self.missed["place"].isin(in_range).sum())

    @property
    def failure(self) -> str:
        """When a drone fails, if one does within the day."""
        failure_s = self.setting("failure_s")
        if failure_s is None or failure_s >= self.setting("deadline_s"):
            return ""
        return f"fails after {_span(failure_s)}"

    @property
    def is_enough(self) -> bool:
        return self.gap_s <= self.revisit_s and not self.missed_in_range

    @property
    def fleet(self) -> str:
        """The drones, and the batteries that they use."""
        packs = int(self.worst("batteries"))
        each = int(self.result.table("flying", **self.case)["batteries_per_pack"].max())
        batteries = "1 battery" if packs == 1 else f"{packs:,} batteries"
        if each > 1:
            batteries = f"{counted(packs, 'pack')} ({packs * each:,} batteries)"
        parts = [counted(self.setting("uavs"), "drone"), batteries]
        if self.setting("chargers") is not None:
            parts.append(counted(self.setting("chargers"), "charger"))
        if self.setting("swap_bays") > 1:
            parts.append(counted(self.setting("swap_bays"), "swap bay"))
        return f"{', '.join(parts[:-1])} and {parts[-1]}"

    @property
    def service(self) -> str:
        """How often the sites in range are seen."""
        if missed := self.missed_in_range:
            return f"{counted(missed, 'site')} in range {'gets' if missed == 1 else 'get'} no visit"
        return f"no site in range waits more than {_span(self.gap_s)} for a visit"


def missed_sites(result: ResultTables) -> list[str]:
    """For each policy and case: the sites that got no visit, each with its reason."""
    days = _days(result)
    missed = {}
    for day in days:
        if words := "; ".join(_by_reason(day)):
            missed[day.apart_from()] = f"no visit goes to {words}"
    if len(set(missed.values())) == 1 and len(missed) == len(days):
        missed = {"": missed.popitem()[1]}
    return _at_most([_with(label, words) for label, words in missed.items()])


def field_answers(result: ResultTables) -> list[str]:
    """For a field mission: what fleet it takes, what a failure costs, and who is left out."""
    days = _days(result)
    varied = result.manifest["varied"]
    failures = list(_failures(days)) if "failure_s" in varied else []
    if any(name in varied for name in FLEET_SETTINGS):
        days.sort(key=lambda day: day.apart_from(*FLEET_SETTINGS))
        groups = groupby(days, key=lambda day: day.apart_from(*FLEET_SETTINGS))
        fleets = [_with(label, _fleet_size(list(group))) for label, group in groups]
    else:
        fleets = [] if failures else [_with(day.apart_from(), _verdict(day)) for day in days]
    return [*_at_most(failures), *_at_most(fleets), *missed_sites(result)]


def _verdict(day: _Day) -> str:
    words = f"the day takes {day.fleet}, and {day.service}"
    if day.failure:
        words += f", though a drone {day.failure}"
    if day.is_enough:
        return f"{words}. That is within the {_span(day.revisit_s)} asked for"
    drones = day.setting("uavs")
    advice = f"try more drones: --vary uavs={math.ceil(1.5 * drones)},{2 * drones + 1}"
    if day.setting("spare_batteries") is not None:
        advice = "try more drones, spare_batteries or chargers"
    return f"{words}. To see each every {_span(day.revisit_s)}, {advice}"


def _fleet_size(days: list[_Day]) -> str:
    """The smallest of these fleets that keeps the revisit time, and the best of the smaller."""

    def size(day: _Day) -> tuple[float, ...]:
        return day.setting("uavs"), day.worst("batteries"), day.setting("chargers") or 0

    def shortfall(day: _Day) -> tuple[float, ...]:
        return day.missed_in_range, day.gap_s, *size(day)

    goal = f"every site in range every {_span(days[0].revisit_s)}"
    if days[0].failure:
        goal += f" when a drone {days[0].failure}"
    least = min((day for day in days if day.is_enough), key=size, default=None)
    if least is None:
        best = min(days, key=shortfall)
        return f"none of these fleets sees {goal}. The best has {best.fleet}, and {best.service}"
    words = f"it takes {least.fleet} to see {goal}: {least.service}"
    if smaller := [day for day in days if day.setting("uavs") < least.setting("uavs")]:
        best = min(smaller, key=shortfall)
        words += f". With {counted(best.setting('uavs'), 'drone')}, {best.service}"
    spares = int(least.worst("batteries")) - least.setting("uavs")
    if least.setting("spare_batteries") is None and spares > 0:
        fewer = ",".join(map(str, range(max(0, spares - 3), spares + 1)))
        words += ". That is what a full day's flying used, and fewer batteries may do: "
        words += f"--set uavs={least.setting('uavs')} --vary spare_batteries={fewer}"
    return words


def _failures(days: list[_Day]) -> Iterator[str]:
    for day in days:
        if not day.failure:
            continue
        label = day.apart_from("failure_s")
        drones = day.setting("uavs")
        which = "the only drone" if drones == 1 else f"one of {drones} drones"
        words = f"if {which} {day.failure}, {day.service}"
        words += f", and {day.mean('served'):,.0f} requests are served"
        for usual in days:
            if usual.setting("failure_s") is None and usual.apart_from("failure_s") == label:
                words += f". Without the failure, {usual.service}"
                words += f", and {usual.mean('served'):,.0f} are served"
        yield _with(day.apart_from("failure_s", "uavs"), words)


def _by_reason(day: _Day) -> Iterator[str]:
    groups = sorted(day.missed.groupby("reason"), key=lambda group: -len(group[1]))
    for reason, rows in groups[:_MOST_REASONS]:
        names = rows["place"].astype(str).tolist()
        more = len(names) - _MOST_NAMES
        rest = f" and {more:,} more" if more > 0 else ""
        scope = " in some runs" if rows["visited_share"].gt(0).any() else ""
        yield f"{', '.join(names[:_MOST_NAMES])}{rest}{scope} ({reason})"
    if others := sum(len(rows) for _, rows in groups[_MOST_REASONS:]):
        yield f"and {others:,} more, whose reasons are in service.csv"


def _days(result: ResultTables) -> list[_Day]:
    return [_Day(result, policy, case) for policy in result.policies for case in result.cases]


def _with(label: str, words: str) -> str:
    return f"With {label}, {words}." if label else f"{words[:1].upper()}{words[1:]}."


def _at_most(sentences: list[str]) -> list[str]:
    if len(sentences) <= _MOST_SENTENCES:
        return sentences
    return [*sentences[:_MOST_SENTENCES], "The tables hold the other cases."]


def _span(seconds: float) -> str:
    """As in `3 h 52 min`, rounded up."""
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    parts = [f"{hours} h" if hours else "", f"{minutes} min" if minutes or not hours else ""]
    return " ".join(filter(None, parts))
