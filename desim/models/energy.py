"""A battery, and the ledger of what draws on it."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from desim.core.errors import require

_ROUNDING = 1e-12  # of the capacity: this close to empty or full is empty or full


@dataclass(frozen=True)
class Battery:
    """Starts full unless `charge_j` is given. UAVs plan to land with `reserve_j` left."""

    capacity_j: float
    charge_j: float | None = None
    reserve_j: float = 0.0

    def __post_init__(self) -> None:
        require("capacity_j", self.capacity_j, 1e-9, 1e15)
        require("charge_j", self.initial_j, 0, self.capacity_j)
        require("reserve_j", self.reserve_j, 0, self.capacity_j)

    @property
    def usable_j(self) -> float:
        """What a full battery holds above the reserve."""
        return self.capacity_j - self.reserve_j

    @property
    def initial_j(self) -> float:
        """The charge at the start."""
        return self.capacity_j if self.charge_j is None else self.charge_j


@dataclass(slots=True, eq=False)
class Load:
    """An activity in progress. Negative watts charge the battery."""

    activity: str
    place: str
    start_s: float
    watts: float
    in_background: bool = False  # it outlasts a failure of the node
    end_s: float = math.inf  # when it is due to end, if that is known


class ScheduleRow(NamedTuple):
    """One row of a schedule. Its power is constant, so the energy timeline follows from it."""

    node: str
    activity: str
    place: str
    start_s: float
    end_s: float
    energy_j: float  # used
    battery_j: float  # the charge at `end_s`; NaN without a battery
    charged_j: float  # put into the battery


class Ledger:
    """One node's loads over time. The charge, the totals and the schedule all come from it."""

    def __init__(self, node: str, battery: Battery | None, traced_s: float = -math.inf) -> None:
        self.node = node
        self.capacity_j = battery.capacity_j if battery else math.nan
        self.loads: list[Load] = []
        self.net_w = 0.0
        self.used_j: defaultdict[str, float] = defaultdict(float)  # by the activities that ended
        self.rows: list[ScheduleRow] = []  # kept for activities that start up to `traced_s`
        self._traced_s = traced_s
        self._empty_j = _ROUNDING * self.capacity_j
        self._full_j = (1 - _ROUNDING) * self.capacity_j
        self._charge_j = battery.initial_j if battery else math.nan
        self._settled_s = 0.0

    def charge_j(self, now_s: float) -> float:
        """The charge now, or NaN without a battery. Time never goes back."""
        if now_s != self._settled_s:
            self._charge_j -= self.net_w * (now_s - self._settled_s)
            self._settled_s = now_s
            if self._charge_j < self._empty_j or self._charge_j > self._full_j:
                self._clip(-self.net_w)
        return self._charge_j

    def total_j(self, now_s: float) -> float:
        """All that has been used so far, also by the activities in progress."""
        total_j = sum(self.used_j.values())
        for load in self.loads:
            total_j += max(0.0, load.watts) * (now_s - load.start_s)
        return total_j

    @property
    def empty_at_s(self) -> float:
        """When the present loads will have emptied the battery."""
        if self.net_w > 0:
            return self._settled_s + self._charge_j / self.net_w
        return self._settled_s if self._charge_j == self.net_w == 0 else math.inf

    def open(self, activity: str, place: str, now_s: float, watts: float) -> Load:
        """Start a load."""
        if now_s != self._settled_s:
            self.charge_j(now_s)
        load = Load(activity, place, now_s, watts)
        self.loads.append(load)
        self.net_w += watts
        return load

    def close(self, load: Load, now_s: float) -> None:
        """End a load, and book what it used."""
        if now_s != self._settled_s:
            self.charge_j(now_s)
        self.loads.remove(load)
        self.net_w = self.net_w - load.watts if self.loads else 0.0
        self._book(load, load.watts * (now_s - load.start_s))

    def close_full(self, load: Load, now_s: float) -> None:
        """End a load of zero watts with the battery full, as after a swap."""
        missing_j = self.capacity_j - self.charge_j(now_s)
        self.loads.remove(load)
        self._charge_j = self.capacity_j
        self._book(load, -missing_j)

    def take(self, activity: str, place: str, now_s: float, joules: float) -> bool:
        """Take `joules` at once, or all that is left. Returns whether there was enough."""
        charge_j = self.charge_j(now_s)
        is_short = joules > charge_j
        taken_j = charge_j if is_short else max(joules, charge_j - self.capacity_j)
        self._charge_j -= taken_j
        self._clip(math.inf)
        self._book(Load(activity, place, now_s, 0.0), taken_j)
        return not is_short

    def _clip(self, surplus_w: float) -> None:
        """Keep the charge within the battery. What a full one could not take is a `spill`."""
        spilt_j = self._charge_j - self.capacity_j
        if self._charge_j < self._empty_j:
            self._charge_j = 0.0
        elif self._charge_j > self._full_j:
            self._charge_j = self.capacity_j
        if spilt_j > 1e-9 * self.capacity_j:
            spill = Load("spill", "", self._settled_s - spilt_j / surplus_w, 0.0)
            if spill.start_s <= self._traced_s:
                self._write(spill, used_j=0.0, charged_j=-spilt_j)

    def _book(self, load: Load, joules: float) -> None:
        if joules > 0:
            self.used_j[load.activity] += joules
        if load.start_s <= self._traced_s:
            self._write(load, used_j=max(0.0, joules), charged_j=max(0.0, -joules))

    def _write(self, load: Load, used_j: float, charged_j: float) -> None:
        row = ScheduleRow(
            node=self.node,
            activity=str(load.activity),
            place=str(load.place),
            start_s=load.start_s,
            end_s=self._settled_s,
            energy_j=used_j,
            battery_j=self._charge_j,
            charged_j=charged_j,
        )
        self.rows.append(row)
