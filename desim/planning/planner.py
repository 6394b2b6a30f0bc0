"""The mission policy that leaves nobody out, and within that serves the most."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from desim.core.units import Array
from desim.models.policies.base import Order, Outcome, Policy, View
from desim.planning.crew import Crew, Intention
from desim.planning.first_round import first_round
from desim.planning.observation import Charge, GoHome, Wait, observation_of
from desim.planning.problem import PlanningProblem, Start, Trip, plan_trip
from desim.planning.revisits import RevisitSchedule
from desim.planning.serving import DEPTH, Forecast, Outlook, route_to_most_people

_WORTH_A_FLIGHT = 1.0  # expected requests
_WORTH_STAYING_OUT = 0.8  # of the rate at which a sortie on a full battery would serve
_LOOKS_PER_PATIENCE = 32  # while it waits on the ground


class Planner(Policy):
    """Gets to every site, then keeps each within the revisit time, and then serves the most."""

    leads_fleet = True

    def start(self) -> None:
        self._forecasts: list[Forecast] = []  # made at the first decision

    def learn(self, outcome: Outcome) -> None:
        patience_s = self._problem.patience_s
        age = min(1.0, outcome.since_s / patience_s) if patience_s else 1.0
        left = outcome.left if patience_s else 0
        for forecast in self._forecasts:
            forecast.learn(outcome.arm, outcome.reward, left, age)

    def choose(self, view: View) -> int | Order:
        """Finish the current sortie; else fly the first round; else revisit and serve."""
        self._observed = observed = observation_of(view)
        self._drone = observed.drone
        self._actions = observed.actions
        problem = observed.problem
        if not self._forecasts:
            self._forecasts = [Forecast(problem.sizes, True), Forecast(problem.sizes, False)]
            self._plan(problem)
        elif problem.flights.drone != self._problem.flights.drone:  # the wind has changed
            self._plan(problem)
        self._unflown.extendleft(self._crew.update(observed))
        for duty in self._continue_sortie, self._first_round, self._left_out:
            if (order := duty()) is not None:
                return order
        return self._later_rounds()

    def _plan(self, problem: PlanningProblem) -> None:
        self._problem = problem
        self._crew = Crew(self._observed)
        self._schedule = RevisitSchedule(problem, first_round(problem))
        self._unflown = deque(first_round(problem))
        self._fresh_rate = 0.0

    # What a drone may have to do, the most urgent first. Each gives None if it has nothing.

    def _continue_sortie(self) -> int | Order | None:
        """The next stop of the sortie that the drone is bound to."""
        drone = self._drone
        actions = self._actions
        intention = self._crew.own
        if intention.trip and intention.is_binding:
            stops = intention.trip.stops
            is_left = self._observed.visited_s[stops] < intention.since_s
            stops = stops[is_left & actions.possible[stops]]
            pad = intention.pad
            if len(stops) and pad and pad in actions.useful_pads and not drone.is_ready_at(pad):
                return Charge(pad.name)
            intention.pad = None
            if len(stops):
                return int(stops[0])
        back_s = drone.now_s + self._to_hub_s()
        self._crew.own = Intention(drone.now_s, back_s, not drone.is_topped_up)
        return None

    def _first_round(self) -> int | Order | None:
        while self._unflown:
            trip = self._unflown[0]
            is_left = (self._observed.visited_s < 0) & self._actions.possible
            stops = trip.stops[is_left[trip.stops]]
            if (
                len(stops)
                and (refill := self._refill_for(trip, stops))
                and not self._flies_as_is(stops)
            ):
                return refill
            self._unflown.popleft()
            if len(stops) and self._fits_the_day(trip, stops):
                return self._set_out(trip, stops)
        return None

    def _left_out(self) -> int | Order | None:
        """Sites that no sortie has reached come before any second visit."""
        unvisited = (self._crew.seen_s() < 0) & self._actions.possible
        if not unvisited.any():
            return None
        priorities = self._problem.priorities
        unvisited &= priorities == priorities[unvisited].max()
        route = route_to_most_people(self._observed, np.flatnonzero(unvisited & self._actions.now))
        return route.stops[0] if route.stops else int((self._problem.sizes * unvisited).argmax())

    def _later_rounds(self) -> int | Order:
        """Serve the most requests until a sortie of the first round is due again, then fly it."""
        problem = self._problem
        schedule = self._schedule
        actions = self._actions
        now_s = self._drone.now_s
        due_s = schedule.due_s(self._crew.seen_s(), now_s, len(self._observed.working))
        due_s[~actions.possible] = math.inf
        latest_s = schedule.latest_takeoffs_s(due_s)
        stock = actions.stocks.get(problem.hub)
        others = self._crew.at_hub()
        free_s = schedule.free_until_s(latest_s, now_s, others, stock) - now_s
        can_choose_when = problem.patience_s > 0 and schedule.trips
        is_ready = self._drone.is_ready_at(problem.hub)
        if stock and can_choose_when and problem.is_short_of_batteries and is_ready:
            idle_s = schedule.idle_until_s(latest_s, now_s, others, stock) - now_s
            if idle_s > problem.usual_visit.seconds:
                return self._rest(idle_s)

        outlook = Outlook(
            self._observed,
            forecast=min(self._forecasts, key=lambda forecast: forecast.error),
            seen_s=self._crew.seen_s(or_likely=True),
            pace_s=now_s * len(self._observed.working) / (self.steps + 1),
        )
        if (order := self._serve(outlook, free_s)) is not None:
            return order
        if free_s < math.inf:
            urgent = schedule.trips[int(latest_s.argmin())]
            is_due = free_s < max(self._to_hub_s(), 1)
            if is_due or outlook.requests[urgent.stops].sum() >= _WORTH_A_FLIGHT:
                is_wanted = actions.possible & (outlook.requests >= _WORTH_A_FLIGHT)
                return self._revisit(urgent, due_s < math.inf, is_wanted)
        further = np.sort(outlook.requests[actions.after_refill & ~actions.now])
        if actions.best_pad and further[-DEPTH:].sum() >= _WORTH_A_FLIGHT:
            return Charge(actions.best_pad.name)
        return self._rest(free_s)

    def _serve(self, outlook: Outlook, free_s: float) -> int | Order | None:
        """The first leg of the route that serves the most, if that is worth flying."""
        drone = self._drone
        route = outlook.best_route(free_s - drone.climb_s)
        if not route.stops:
            return None
        trip = self._from_here(route.stops)
        if outlook.requests_on(trip) < _WORTH_A_FLIGHT:
            return None
        has_time_for_more = drone.budget.seconds > 2 * self._schedule.seconds.max(initial=0)
        may_refill_early = has_time_for_more and not self._problem.is_short_of_batteries
        if drone.is_topped_up:
            self._fresh_rate = route.prize / (trip.seconds + self._problem.hub.service_s)
        elif may_refill_early and (hub := self._actions.best_pad):
            rate = route.prize / max(1, trip.seconds - self._to_hub_s())
            if rate < _WORTH_STAYING_OUT * self._fresh_rate:
                return Charge(hub.name)
        back_s = drone.now_s + min(free_s, trip.seconds)
        self._crew.own = Intention(drone.now_s, back_s, trip=trip)
        return route.stops[0]

    def _revisit(self, trip: Trip, is_due: Array, is_wanted: Array) -> int | Order:
        """Repeat a sortie of the first round, less the stops that are not due and not wanted."""
        stops = trip.stops[(is_due | is_wanted)[trip.stops]]
        if not self._fits_the_day(trip, stops):
            stops = stops[is_due[stops]]
        return self._refill_for(trip, stops) or self._set_out(trip, stops)

    def _rest(self, free_s: float) -> Order:
        problem = self._problem
        # Where requests do not wait, time brings none.
        look_s = problem.patience_s / _LOOKS_PER_PATIENCE or math.inf
        seconds = min(free_s, max(look_s, problem.usual_visit.seconds))
        intention = self._crew.own
        intention.back_s = max(intention.back_s, self._drone.now_s + seconds)
        if seconds == math.inf:
            return GoHome()
        return Wait(max(1.0, seconds - self._to_hub_s()))

    # Sorties.

    def _set_out(self, trip: Trip, stops: Array) -> int | Order:
        """Bind the drone to these stops of a sortie of the first round."""
        now_s = self._drone.now_s
        flown = self._from_here(stops)
        pad = None
        if trip.start.pad and flown.needed_j[-1] > self._drone.budget.joules:
            pad = trip.start.pad
            flown = plan_trip(self._problem, trip.start, stops)
        back_s = now_s + flown.seconds
        self._crew.own = Intention(now_s, back_s, trip=flown, is_binding=True, pad=pad)
        order = self._continue_sortie()
        return int(stops[0]) if order is None else order

    def _refill_for(self, trip: Trip, stops: Array) -> Charge | None:
        """If these stops need a new battery: the pad by way of which they are done soonest."""
        actions = self._actions
        problem = self._observed.problem
        if trip.start.pad or not actions.after_refill[stops].any():
            return None
        if self._from_here(stops).needed_j[-1] <= self._drone.budget.joules:
            return None
        ends_s = {}
        for pad in actions.useful_pads:
            start = Start(pad.point, actions.refills[pad].ready_s, problem.flights.climb.joules)
            flown = plan_trip(problem, start, stops)
            if flown.needed_j[-1] <= problem.usable_j:
                ends_s[pad] = flown.seconds
        best = min(ends_s, key=ends_s.__getitem__, default=actions.best_pad)
        return Charge(best.name) if best else None

    def _flies_as_is(self, stops: Array) -> bool:
        """Whether to take off on a partial charge, as a full battery would mean a wait."""
        hub = self._problem.hub
        stock = self._actions.stocks.get(hub)
        now_s = self._drone.now_s
        is_new = self._problem.start.drones and self._drone.climb_s
        must_wait = stock and stock.ready_s(now_s) > now_s + hub.service_s
        return bool(is_new and must_wait and self._actions.now[stops[0]])

    def _fits_the_day(self, trip: Trip, stops: Array) -> bool:
        landing_s = self._drone.now_s + self._from_here(stops).seconds
        return bool(trip.start.pad) or landing_s <= self._problem.deadline_s

    def _from_here(self, stops: Sequence[int] | Array) -> Trip:
        drone = self._drone
        start = Start(drone.point, drone.climb_s, 0.0)
        return plan_trip(self._observed.problem, start, stops, drone.heading_deg)

    def _to_hub_s(self) -> float:
        """Until the drone could be on the ground at the hub."""
        flights = self._observed.problem.flights
        here = self._drone.point
        hub = self._problem.hub.point
        if self._drone.climb_s and here == hub:
            return 0.0
        return float(flights.leg(here, hub).seconds + flights.descent.seconds)
