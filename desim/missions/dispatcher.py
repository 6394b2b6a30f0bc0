"""A mission UAV's agent, which decides on each arrival where to go next."""

import math
from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import simpy

from desim.core.errors import InputError, unknown
from desim.core.units import Array
from desim.flight.drones import Cost
from desim.kernel.agent import Agent
from desim.missions.station import Station
from desim.missions.survivors import Service
from desim.missions.uav import MissionUAV, Phase
from desim.models.policies.base import ALL, Arms, Order, Outcome
from desim.planning.actions import FeasibleActions, VehicleState, can_land_at
from desim.planning.observation import Observation
from desim.planning.orders import LONGEST_WAIT_S, Charge, GoHome, MissionView, Wait
from desim.planning.problem import PlanningProblem

MOST_VISITS = 1_000_000  # in one run
_MOST_DETOURS = 100_000  # besides one for each visit that the run has room for
_MOST_REFUSALS = 8  # by the UAV in one decision, after which no estimate is trusted
_TRIES_ON_A_FULL_BATTERY = 2  # after which a cluster counts as out of range

type Move = int | Station | Wait | None  # a cluster's number, or None to go home


@dataclass(slots=True)
class Visit:
    """One arrival at a cluster."""

    uav: str
    time_s: float
    cluster: int
    service: Service
    previous_s: float  # the last visit there by any UAV; −∞ if there was none
    served: int  # the requests that count; fewer than were cleared while a backhaul holds them
    cost_j: float = 0.0  # with the turn and the flight that led to it
    used_j: float = 0.0  # since the UAV's last visit, so also on the way to a station
    is_through: bool = True  # false if it was broken off during the transmission


class Dispatcher(Agent):
    """Offers the policy only those clusters from which the UAV can still get home."""

    def __init__(self, uav: MissionUAV, number: int) -> None:
        super().__init__(uav, None, uav.mission.graph.names, "visit")
        self.uav = uav
        self.number = number
        self.mission = uav.mission
        self.fleet = uav.mission.fleet
        self.visit: Visit | None = None  # in progress, and not yet learnt from
        self.detours: list[tuple[float, str]] = []  # its choices other than visits
        self.wakeup: simpy.Event | None = None  # what cuts its present wait short
        self.was_asked = False
        self.has_ended = False  # it has sent the UAV home
        self.learners: list[Dispatcher] = [self]  # whose policies hear of its visits
        self._use(self.fleet.problem)
        self._share: list[int] = []
        self._first_pass: list[int] = []  # what is left of the share, last first
        self._errand: int | None = None  # the cluster that it is refilling for
        self._refusals = Counter[int]()
        self._used_at_decision_j = 0.0
        self._used_at_visit_j = 0.0

    def choose(self, among: None = None) -> Generator[simpy.Event, Any, Move]:  # type: ignore[override]
        """Return a cluster's number, a `Station`, a `Wait`, or None to go home."""
        yield from self.settle()
        self.review()
        self._catch_up()
        move = self._decide()
        self.fleet.claim(self.uav, move if isinstance(move, int) else None)
        if move is not None and not isinstance(move, int):
            self._note_detour(move.name)
        self.has_ended = move is None
        return move

    def review(self) -> None:
        """Close the books on the last visit, and have the fleet's policies learn from it."""
        used_j = self.uav.used_j
        if visit := self.visit:
            visit.cost_j = used_j - self._used_at_decision_j
            visit.used_j = used_j - self._used_at_visit_j
            self._used_at_visit_j = used_j
            self.visit = None
            served = visit.service.requests
            left = visit.service.left
            since_s = visit.time_s - visit.previous_s
            outcome = Outcome(visit.cluster, 0, served, 0.0, visit.cost_j, left, since_s)
            for learner in self.learners:
                learner.tell(outcome)
        self._used_at_decision_j = used_j

    def replan(self) -> None:
        """Take in a change of the weather."""
        self.fleet.problem = self.mission.problem()
        self._use(self.fleet.problem)
        self._refusals.clear()

    def read(self, options: Iterable[Any] | Mapping[str, Any]) -> tuple[list[Any], list[str]]:
        names = list(options)
        return names, names

    def _catch_up(self) -> None:
        """Take in what has changed since the last decision."""
        fleet = self.fleet
        if self.number not in fleet.working:
            fleet.set_working(self.uav, True)
        if fleet.shares[self.number] is not self._share:
            self._share = fleet.shares[self.number]
            self._first_pass = self._share[::-1] if self.policy.first_pass else []
        # Whatever else the UAV draws now is allowed for as if it went on for the whole sortie.
        load_w = max(0.0, self.uav.meter.ledger.net_w)
        if load_w != self._brief.flights.extra_w:
            self._use(self.mission.problem(load_w))
        self.wakeup = None

    def _note_detour(self, name: str) -> None:
        self.detours.append((self.uav.now, name))
        count = len(self.detours)
        if count > _MOST_DETOURS and count > _MOST_DETOURS + self.mission.decisions:
            raise InputError("the policy waits or charges without end; give it a deadline_s")

    def _decide(self) -> Move:
        uav = self.uav
        if uav.now <= self._ample_until_s and uav.charge_j >= self._ample_j:
            cluster = self._next_of_first_pass() if self._first_pass else None
            answer = self._ask(ALL, None) if cluster is None else cluster
            if isinstance(answer, Order):
                return self._carry_out(answer, self._offer())
            if uav.accepts(answer, self._brief.flights.base):
                return answer
        offer = self._offer()
        for _ in range(_MOST_REFUSALS):
            order = self._next(offer)
            if not isinstance(order, int):
                return self._carry_out(order, offer)
            if not offer.now[order]:
                self._errand = order
                return self.fleet.stations[offer.first_stop_for(order)]
            if self.uav.accepts(order, offer.via):
                return order
            offer.strike(order)
            self._refusals[order] += offer.drone.is_topped_up
        return self._carry_out(Charge(offer.hub.name), offer) if offer.hub else None

    def _next(self, offer: FeasibleActions) -> int | Order | None:
        """The cluster to visit next, with a refill first if need be, or another order."""
        errand = self._errand
        self._errand = None
        if self.policy.leads_fleet:
            if offer.possible.any():
                return self._ask(np.flatnonzero(offer.now), offer)
            return self._stand_by(offer)
        if errand is not None and offer.possible[errand]:
            return errand
        while (cluster := self._next_of_first_pass()) is not None:
            if offer.now[cluster] or offer.after_refill[cluster]:
                return cluster
            if not self.fleet.stations and cluster not in self.fleet.claims.values():
                return None  # the paper's first pass ends the mission here
            self._first_pass.pop()
        arms = offer.now
        # Among several pads, the cluster is chosen first, so that the refill is on the way to it.
        if len(offer.stocks) > 1 and (offer.drone.is_topped_up or not arms.any()):
            arms = offer.possible
        if arms.any():
            return self._ask(np.flatnonzero(arms), offer)
        return Charge(offer.hub.name) if offer.hub else self._stand_by(offer)

    def _next_of_first_pass(self) -> int | None:
        while self._first_pass and self.fleet.visited_s[self._first_pass[-1]] >= 0:
            self._first_pass.pop()
        return self._first_pass[-1] if self._first_pass else None

    def _stand_by(self, offer: FeasibleActions) -> Wait | None:
        """With nothing on offer, wait as a spare if the other UAVs are all that is in the way."""
        claimed = ~self.fleet.unclaimed(self.uav) & (self._brief.sizes > 0)
        if not claimed.any():
            return None
        if not FeasibleActions(self._brief, offer.drone, offer.stocks, claimed).possible.any():
            return None
        self.wakeup = self.fleet.next_release()
        return Wait(LONGEST_WAIT_S)

    def _carry_out(self, order: Order | None, offer: FeasibleActions) -> Move:
        if isinstance(order, Wait):
            if self.policy.leads_fleet and self.wakeup is None:
                self.wakeup = self.fleet.next_change()
            return order
        if isinstance(order, Charge):
            names = [pad.name for pad in self._brief.pads]
            if not names or order.station not in (None, *names):
                raise unknown("station", order.station or "to charge at", names)
            pads = [pad for pad in offer.useful_pads if order.station in (None, pad.name)]
            if pads:
                refill = min(offer.refills[pad] for pad in pads)
                return self.fleet.stations[refill.first]
        if order:
            self._note_detour(GoHome.name)
        return None

    def _ask(self, arms: Arms, offer: FeasibleActions | None) -> int | Order:
        self.was_asked = True
        chart = partial(self._chart, offer)
        order: int | Order = self.ask(MissionView(arms, self.uav.now, self.uav.charge_j, chart))
        return order

    def _standing(self) -> VehicleState:
        uav = self.uav
        now_s = uav.now
        climb_s, climb_j = (0.0, 0.0) if uav.phase is Phase.CRUISING else self._brief.flights.climb
        budget = Cost(
            self._brief.deadline_s - now_s - climb_s, uav.charge_j - uav.battery.reserve_j - climb_j
        )
        return VehicleState(
            now_s, uav.point, uav.heading_deg, budget, float(climb_s), uav.is_topped_up
        )

    def _use(self, problem: PlanningProblem) -> None:
        """Go by this brief, and work out for how long all clusters are surely on offer.

        That spares the paper's lone UAV most of the sums.
        """
        self._brief = problem
        self._ample_until_s = -math.inf
        if (
            problem.drones == 1
            and problem.sizes.all()
            and not (problem.pads or self.policy.leads_fleet)
        ):
            _, way = problem.flights.homeward(problem.flights.base)
            seconds, joules = np.sum(
                [way, problem.longest_visit, problem.flights.climb], 0
            ).tolist()
            self._ample_j = joules + self.uav.battery.reserve_j
            if seconds < math.inf:
                self._ample_until_s = problem.deadline_s - seconds

    def _offer(self) -> FeasibleActions:
        drone = self._standing()
        stocks = self.fleet.stocks(are_open=True)
        is_served = any(can_land_at(self._brief, drone, pad) for pad in stocks)
        if self.fleet.stations and not is_served and self.mission.has_hope:
            stocks = self.fleet.stocks(are_open=False)  # it can wait at one for the repair
        return FeasibleActions(self._brief, drone, stocks, self._wanted())

    def _wanted(self) -> Array:
        wanted = self.fleet.unclaimed(self.uav)
        for cluster, count in self._refusals.items():
            wanted[cluster] &= count < _TRIES_ON_A_FULL_BATTERY
        return wanted

    def _chart(self, offer: FeasibleActions | None) -> Observation:
        offer = offer or self._offer()
        return Observation(
            problem=self._brief,
            drone=offer.drone,
            offer=offer,
            number=self.number,
            working=self.fleet.working,
            tour=self._share,
            visited_s=self.fleet.seen_s(self.uav),
        )


def join_up(dispatchers: list[Dispatcher]) -> None:
    """Have a fleet's agents share what they learn."""
    first = dispatchers[0]
    policy = first.policy
    if not policy.shares_learning:
        return
    for dispatcher in dispatchers:
        if policy.batched or policy.leads_fleet:  # so one object can play for all
            dispatcher.policy = policy
        else:
            dispatcher.learners = dispatchers
