"""A mission UAV's agent, which decides on each arrival where to go next."""

import math
from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import simpy

from desim.core.errors import InputError, unknown
from desim.flight.drones import Cost
from desim.kernel.agent import Agent
from desim.missions.aircraft import Aircraft, Phase
from desim.missions.fleet import Fleet, Visit
from desim.missions.station import Station
from desim.models.policies.base import ALL, Arms, Order, Outcome
from desim.planning.actions import FeasibleActions, VehicleState, can_land_at
from desim.planning.observation import (
    LONGEST_WAIT_S,
    Charge,
    GoHome,
    MissionView,
    Observation,
    Wait,
)
from desim.planning.problem import PlanningProblem

MOST_VISITS = 1_000_000  # in one run
_MOST_DETOURS = 100_000  # besides one for each visit that the run has room for
_MOST_REFUSALS = 8  # by the UAV in one decision, after which no estimate is trusted
_TRIES_ON_A_FULL_BATTERY = 2  # after which a cluster counts as out of range

type Move = int | Station | Wait | None  # a cluster's number, or None to go home


class Dispatcher(Agent):
    """Lets the policy pick only among the clusters from which the UAV can still get home."""

    def __init__(self, uav: Aircraft, number: int, fleet: Fleet, most_visits: float) -> None:
        super().__init__(uav, None, uav.flights.graph.names, "visit")
        self.uav = uav
        self.number = number
        self.fleet = fleet
        self._most_detours = _MOST_DETOURS + most_visits
        self.visit: Visit | None = None  # in progress, and not yet learnt from
        self.detours: list[tuple[float, str]] = []  # its choices other than visits
        self.wakeup: simpy.Event | None = None  # what cuts its present wait short
        self.was_asked = False
        self.has_ended = False  # it has sent the UAV home
        self.learners: list[Dispatcher] = [self]  # whose policies hear of its visits
        self._use(fleet.problem)
        self._share: list[int] = []
        self._first_pass: list[int] = []  # what is left of the share, last first
        self._refilling_for: int | None = None  # the cluster that it is refilling for
        self._refusals = Counter[int]()
        self._used_at_decision_j = 0.0
        self._used_at_visit_j = 0.0

    def choose(self, among: None = None) -> Generator[simpy.Event, Any, Move]:  # type: ignore[override]
        """Return a cluster's number, a `Station`, a `Wait`, or None to go home."""
        yield from self.settle()
        self.review()
        self._catch_up()
        move = self._decide()
        self.fleet.claim(self.number, move if isinstance(move, int) else None)
        if move is not None and not isinstance(move, int):
            self._note_detour(move.name)
        self.has_ended = move is None
        return move

    def review(self) -> None:
        """Work out what the last visit cost, and have the fleet's policies learn from it."""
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
        """Decide by the mission's new wind from now on."""
        self.fleet.problem = self.fleet.problem_for()
        self._use(self.fleet.problem)
        self._refusals.clear()

    def read(self, options: Iterable[Any] | Mapping[str, Any]) -> tuple[list[Any], list[str]]:
        names = list(options)
        return names, names

    def _catch_up(self) -> None:
        """Note any change in the fleet or in the UAV's load since the last decision."""
        fleet = self.fleet
        if self.number not in fleet.working:
            fleet.set_working(self.number, True)
        if fleet.shares[self.number] is not self._share:
            self._share = fleet.shares[self.number]
            self._first_pass = self._share[::-1] if self.policy.first_pass else []
        # Whatever else the UAV draws now is allowed for as if it went on for the whole sortie.
        load_w = max(0.0, self.uav.meter.ledger.net_w)
        if load_w != self._problem.flights.extra_w:
            self._use(fleet.problem_for(load_w))
        self.wakeup = None

    def _note_detour(self, name: str) -> None:
        self.detours.append((self.uav.now, name))
        if len(self.detours) > self._most_detours:
            raise InputError("the policy waits or charges without end; give it a deadline_s")

    def _decide(self) -> Move:
        uav = self.uav
        if (
            uav.now <= self._ample_until_s
            and uav.charge_j >= self._ample_j
            and not self.fleet.closures
        ):
            cluster = self._next_of_first_pass() if self._first_pass else None
            answer = self._ask(ALL, None) if cluster is None else cluster
            if isinstance(answer, Order):
                return self._carry_out(answer, self._feasible())
            if uav.accepts(answer, self._problem.flights.base):
                return answer
        actions = self._feasible()
        for _ in range(_MOST_REFUSALS):
            order = self._next(actions)
            if not isinstance(order, int):
                return self._carry_out(order, actions)
            if not actions.now[order]:
                self._refilling_for = order
                return self.fleet.stations[actions.first_stop_for(order)]
            if uav.accepts(order, actions.via):
                return order
            actions.rule_out(order)
            self._refusals[order] += actions.drone.is_topped_up
        return self._carry_out(Charge(actions.best_pad.name), actions) if actions.best_pad else None

    def _next(self, actions: FeasibleActions) -> int | Order | None:
        """The cluster to visit next, with a refill first if need be, or another order."""
        refilled_for = self._refilling_for
        self._refilling_for = None
        if self.policy.leads_fleet:
            if actions.possible.any():
                return self._ask(np.flatnonzero(actions.now), actions)
            return self._stand_by(actions)
        if refilled_for is not None and actions.possible[refilled_for]:
            return refilled_for
        while (cluster := self._next_of_first_pass()) is not None:
            if actions.now[cluster] or actions.after_refill[cluster]:
                return cluster
            if not self.fleet.stations and self.fleet.unclaimed(self.number)[cluster]:
                return None  # the paper's first pass ends the mission here
            self._first_pass.pop()
        arms = actions.now
        # Among several pads, the cluster is chosen first, so that the refill is on the way to it.
        if len(actions.stocks) > 1 and (actions.drone.is_topped_up or not arms.any()):
            arms = actions.possible
        if arms.any():
            return self._ask(np.flatnonzero(arms), actions)
        return Charge(actions.best_pad.name) if actions.best_pad else self._stand_by(actions)

    def _next_of_first_pass(self) -> int | None:
        while self._first_pass and self.fleet.visited_s[self._first_pass[-1]] >= 0:
            self._first_pass.pop()
        return self._first_pass[-1] if self._first_pass else None

    def _stand_by(self, actions: FeasibleActions) -> Wait | None:
        """With no feasible cluster, wait if one would be but for a claim or a closure that ends."""
        claimed = ~self.fleet.unclaimed(self.number) & (self._problem.sizes > 0)
        claimed &= self.fleet.closed_until_s < self._problem.deadline_s
        if not claimed.any():
            return None
        if not FeasibleActions(
            self._problem, actions.drone, actions.stocks, claimed
        ).possible.any():
            return None
        self.wakeup = self.fleet.next_signal("release")
        return Wait(LONGEST_WAIT_S)

    def _carry_out(self, order: Order | None, actions: FeasibleActions) -> Move:
        if isinstance(order, Wait):
            if self.policy.leads_fleet and self.wakeup is None:
                self.wakeup = self.fleet.next_signal("change")
            return order
        if isinstance(order, Charge):
            names = [pad.name for pad in self._problem.pads]
            if not names or order.station not in (None, *names):
                raise unknown("station", order.station or "to charge at", names)
            pads = [pad for pad in actions.useful_pads if order.station in (None, pad.name)]
            if pads:
                refill = min(actions.refills[pad] for pad in pads)
                return self.fleet.stations[refill.first]
        if order:
            self._note_detour(GoHome.name)
        return None

    def _ask(self, arms: Arms, actions: FeasibleActions | None) -> int | Order:
        self.was_asked = True
        observe = partial(self._observe, actions)
        order: int | Order = self.ask(MissionView(arms, self.uav.now, self.uav.charge_j, observe))
        return order

    def _state(self) -> VehicleState:
        uav = self.uav
        now_s = uav.now
        climb_s, climb_j = (
            (0.0, 0.0) if uav.phase is Phase.CRUISING else self._problem.flights.climb
        )
        budget = Cost(
            self._problem.deadline_s - now_s - climb_s,
            uav.charge_j - uav.battery.reserve_j - climb_j,
        )
        return VehicleState(
            now_s, uav.point, uav.heading_deg, budget, float(climb_s), uav.is_topped_up
        )

    def _use(self, problem: PlanningProblem) -> None:
        """Decide by this problem, and find the time and charge at which every cluster is feasible.

        Until then, the paper's lone UAV need not check each cluster at each decision.
        """
        self._problem = problem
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

    def _feasible(self) -> FeasibleActions:
        drone = self._state()
        stocks = self.fleet.stocks(are_open=True)
        is_served = any(can_land_at(self._problem, drone, pad) for pad in stocks)
        if self.fleet.stations and not is_served and self.fleet.awaits_repairs:
            stocks = self.fleet.stocks(are_open=False)  # it can wait at one for the repair
        wanted = self.fleet.unclaimed(self.number)
        for cluster, count in self._refusals.items():
            wanted[cluster] &= count < _TRIES_ON_A_FULL_BATTERY
        return FeasibleActions(self._problem, drone, stocks, wanted)

    def _observe(self, actions: FeasibleActions | None) -> Observation:
        actions = actions or self._feasible()
        seen_s = self.fleet.seen_s(self.number)
        return Observation(
            self._problem,
            actions.drone,
            actions,
            self.number,
            self.fleet.working,
            self._share,
            seen_s,
        )


def share_learning(dispatchers: list[Dispatcher]) -> None:
    """Have a fleet's agents share what they learn, unless their policy opts out."""
    first = dispatchers[0]
    policy = first.policy
    if not policy.shares_learning:
        return
    for dispatcher in dispatchers:
        if policy.batched or policy.leads_fleet:  # so one object can play for all
            dispatcher.policy = policy
        else:
            dispatcher.learners = dispatchers
