"""What a mission's policy is told of its situation, and what it may answer besides a cluster."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from desim.core.errors import InputError, require
from desim.core.units import Array
from desim.flight.travel_costs import Leg
from desim.models.policies.base import Arms, Order, View
from desim.planning.actions import FeasibleActions, VehicleState
from desim.planning.problem import PlanningProblem


@dataclass(frozen=True)
class Observation:
    """What a UAV knows of its own situation. It holds nothing of requests or channels."""

    problem: PlanningProblem
    drone: VehicleState
    actions: FeasibleActions
    number: int  # of the UAV that asks
    working: Sequence[int]  # the UAVs that have neither failed nor gone home
    tour: Sequence[int]  # this UAV's share of the first pass
    visited_s: Array  # when any UAV last arrived at, or set out for, each cluster; −∞ if never


class MissionView(View):
    """The view in a mission. Its tables are worked out only if the policy reads them."""

    def __init__(
        self, arms: Arms, now_s: float, charge_j: float, observe: Callable[[], Observation]
    ) -> None:
        self.arms = arms
        self.now_s = now_s
        self.available = self.expected_rate = None
        self.charge_j = charge_j
        self._observe = observe

    @cached_property
    def chart(self) -> Observation:
        """All that the UAV knows, for a policy that plans ahead."""
        return self._observe()

    @cached_property
    def distance_m(self) -> Array:
        """The length of the way to each cluster that can be picked."""
        return np.reshape(self._legs.distance_m, (-1, 1))

    @cached_property
    def turn_deg(self) -> Array:
        """The turn on to the way to each cluster that can be picked."""
        graph = self.chart.problem.flights.graph
        angle_deg = graph.turn_deg(self.chart.drone.heading_deg, self._legs.bearing_deg)
        return np.reshape(np.fmax(angle_deg, 0) * (self._legs.distance_m > 0), (-1, 1))

    @property
    def since_s(self) -> Array:
        """The time since any UAV last visited each of those clusters; infinite if none has."""
        return self.now_s - self.chart.visited_s[self.arms, None]

    @property
    def usable_j(self) -> float:
        """The charge above the reserve, less any climb."""
        return float(self.chart.drone.budget.joules)

    @property
    def stations(self) -> Sequence[str]:
        """The names of the stations in reach, nearest first."""
        here = self.chart.drone.point
        pads = sorted(self.chart.actions.in_reach, key=lambda pad: math.dist(pad.point, here))
        return [pad.name for pad in pads]

    @cached_property
    def _legs(self) -> Leg:
        flights = self.chart.problem.flights
        return flights.legs(self.chart.drone.point, flights.graph.xy[:, self.arms])


def observation_of(view: View) -> Observation:
    """`view.chart`, or an error if a policy for missions is used outside one."""
    if not isinstance(view, MissionView):
        raise InputError("this policy is for missions")
    return view.chart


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
