"""What a mission's policy is told and may order, and the yardstick that flies a fixed round."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from desim.core.errors import InputError, require
from desim.core.units import Array
from desim.flight.travel_costs import Leg
from desim.models.policies.base import Arms, Order, Policy, View
from desim.planning.observation import Observation

LONGEST_WAIT_S = 1e9


@dataclass(frozen=True)
class Wait(Order):
    """Land at the base, and wait there."""

    name: ClassVar[str] = "wait"

    seconds: float

    def __post_init__(self) -> None:
        require("the seconds to wait", self.seconds, 1e-3, LONGEST_WAIT_S)


@dataclass(frozen=True)
class Charge(Order):
    """Recharge at a station, by default the nearest. If it is out of reach, the UAV goes home."""

    station: str | None = None


@dataclass(frozen=True)
class GoHome(Order):
    """End this UAV's mission."""

    name: ClassVar[str] = "home"


class MissionView(View):
    """The view in a mission. Its tables are worked out only if the policy reads them."""

    def __init__(
        self, arms: Arms, now_s: float, charge_j: float, make_chart: Callable[[], Observation]
    ) -> None:
        self.arms = arms
        self.now_s = now_s
        self.available = None
        self.expected_rate = None
        self.charge_j = charge_j
        self._make_chart = make_chart

    @cached_property
    def chart(self) -> Observation:
        """All that the UAV knows, for a policy that plans ahead."""
        return self._make_chart()

    @cached_property
    def distance_m(self) -> Array:
        """The length of the way to each cluster on offer."""
        return np.reshape(self._legs.distance_m, (-1, 1))

    @cached_property
    def turn_deg(self) -> Array:
        """The turn on to the way to each cluster on offer."""
        angle_deg = self.chart.flights.graph.turn_deg(
            self.chart.heading_deg, self._legs.bearing_deg
        )
        return np.reshape(np.fmax(angle_deg, 0) * (self._legs.distance_m > 0), (-1, 1))

    @property
    def since_s(self) -> Array:
        """The time since any UAV's last visit to each cluster on offer; infinite if never."""
        return self.now_s - self.chart.visited_s[self.arms, None]

    @property
    def usable_j(self) -> float:
        """The charge above the reserve, less any climb."""
        return float(self.chart.budget.joules)

    @property
    def stations(self) -> Sequence[str]:
        """The names of the stations in reach, nearest first."""
        chart = self.chart
        pads = sorted(chart.offer.in_reach, key=lambda pad: math.dist(pad.point, chart.position))
        return [pad.name for pad in pads]

    @cached_property
    def _legs(self) -> Leg:
        flights = self.chart.flights
        return flights.legs(self.chart.position, flights.graph.xy[:, self.arms])


def chart_of(view: View) -> Observation:
    """The chart, for a policy that works only in missions."""
    if not isinstance(view, MissionView):
        raise InputError("this policy is for missions")
    return view.chart


class Patrol(Policy):
    """Repeats the first pass's order, and skips clusters that cannot be picked."""

    batched = True
    first_pass = True

    def score(self, view: View) -> Array:
        chart = chart_of(view)
        tour = np.array(chart.tour, int)
        scores = np.full(len(self.pulls), -len(tour))  # clusters outside its share come last
        if len(tour):
            last = chart.visited_s[tour].argmax()
            scores[tour] = -((np.arange(len(tour)) - last - 1) % len(tour))
        return scores[view.arms, None]
