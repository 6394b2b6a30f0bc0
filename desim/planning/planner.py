"""The mission policy that leaves nobody out, and within that serves the most."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from desim.core.units import Array
from desim.models.policies.base import Order, Outcome, Policy, View
from desim.planning.crew import Crew, Intention
from desim.planning.first_round import first_round
from desim.planning.forecast import Forecast
from desim.planning.observation import Observation
from desim.planning.orders import Charge, GoHome, Wait, chart_of
from desim.planning.problem import PlanningProblem
from desim.planning.revisits import RevisitSchedule
from desim.planning.serving import DEPTH, Outlook, route_to_most_people
from desim.planning.trips import Start, Trip, plan_trip

_WORTH_A_FLIGHT = 1.0  # expected requests
_WORTH_STAYING_OUT = 0.8  # of the rate at which a sortie on a full battery would serve
_LOOKS_PER_PATIENCE = 32  # while it waits on the ground


class Planner(Policy):
    """Gets to every site, then keeps each within the revisit time, and then serves the most."""

    leads_fleet = True

    def start(self) -> None:
        self._has_begun = False

    def learn(self, outcome: Outcome) -> None:
        patience_s = self._brief.patience_s
        age = min(1.0, outcome.since_s / patience_s) if patience_s else 1.0
        left = outcome.left if patience_s else 0
        for forecast in self._forecasts:
            forecast.learn(outcome.arm, outcome.reward, left, age)

    def choose(self, view: View) -> int | Order:
        """The first of the planner's duties that has something for this drone to do."""
        chart = chart_of(view)
        if not self._has_begun:
            self._begin(chart.problem)
        elif chart.flights.drone != self._brief.flights.drone:  # the wind has changed
            self._plan(chart.problem)
        self._unflown.extendleft(self._crew.dropped(chart))
        for duty in self._go_on, self._first_round, self._left_out:
            if (order := duty(chart)) is not None:
                return order
        return self._later_rounds(chart)

    def _begin(self, problem: PlanningProblem) -> None:
        self._has_begun = True
        self._forecasts = Forecast(problem.sizes, True), Forecast(problem.sizes, False)
        self._plan(problem)

    def _plan(self, problem: PlanningProblem) -> None:
        self._brief = problem
        self._crew = Crew(problem.drones)
        self._rota = RevisitSchedule(problem, first_round(problem))
        self._unflown = deque(first_round(problem))
        self._fresh_rate = 0.0

    # The duties, in order.

    def _go_on(self, chart: Observation) -> int | Order | None:
        """The next stop of the sortie in hand."""
        drone = chart.drone
        intention = self._crew.intentions[chart.number]
        if intention.trip and intention.is_binding:
            stops = intention.trip.stops
            stops = stops[intention.ahead(chart.visited_s) & chart.offer.possible[stops]]
            pad = intention.pad
            if len(stops) and pad and pad in chart.offer.useful_pads and not drone.is_ready_at(pad):
                return Charge(pad.name)
            intention.pad = None
            if len(stops):
                return int(stops[0])
        back_s = drone.now_s + self._way_in_s(chart)
        self._intend(chart, Intention(drone.now_s, back_s, not drone.is_topped_up))
        return None

    def _first_round(self, chart: Observation) -> int | Order | None:
        while self._unflown:
            trip = self._unflown[0]
            stops = trip.stops[(chart.visited_s[trip.stops] < 0) & chart.offer.possible[trip.stops]]
            if len(stops) and (refill := self._refill_for(chart, trip, stops)):
                return refill
            self._unflown.popleft()
            if len(stops) and self._fits_the_day(chart, trip, stops):
                return self._set_out(chart, trip, stops)
        return None

    def _left_out(self, chart: Observation) -> int | Order | None:
        """Sites that no sortie has reached come before any second visit."""
        unvisited = (self._crew.seen_s(chart) < 0) & chart.offer.possible
        if not unvisited.any():
            return None
        priorities = self._brief.priorities
        unvisited &= priorities == priorities[unvisited].max()
        route = route_to_most_people(chart, np.flatnonzero(unvisited & chart.offer.now))
        return route.stops[0] if route.stops else int((self._brief.sizes * unvisited).argmax())

    def _later_rounds(self, chart: Observation) -> int | Order:
        """Serve the most for as long as the standing sorties can wait, and else fly one of them."""
        rota = self._rota
        now_s = chart.drone.now_s
        due_s = rota.due_s(self._crew.seen_s(chart), len(chart.working))
        due_s[~chart.offer.possible] = math.inf
        latest_s = rota.latest_takeoffs_s(due_s)
        stock = chart.offer.stocks.get(self._brief.hub)
        others = self._crew.at_hub(chart)
        free_s = rota.free_until_s(latest_s, now_s, others, stock) - now_s
        if stock and self._saves_batteries(chart):
            idle_s = rota.idle_until_s(latest_s, now_s, others, stock) - now_s
            if idle_s > self._brief.usual_visit.seconds:
                return self._rest(chart, idle_s)

        outlook = Outlook(
            chart,
            forecast=min(self._forecasts, key=lambda forecast: forecast.error),
            seen_s=self._crew.seen_s(chart, or_likely=True),
            pace_s=now_s * len(chart.working) / (self.steps + 1),
        )
        if (order := self._serve(chart, outlook, free_s)) is not None:
            return order
        if free_s < math.inf:
            urgent = rota.trips[int(latest_s.argmin())]
            is_due = free_s < max(self._way_in_s(chart), 1)
            if is_due or outlook.requests[urgent.stops].sum() >= _WORTH_A_FLIGHT:
                is_wanted = chart.offer.possible & (outlook.requests >= _WORTH_A_FLIGHT)
                return self._revisit(chart, urgent, due_s < math.inf, is_wanted)
        further = np.sort(outlook.requests[chart.offer.after_refill & ~chart.offer.now])
        if chart.offer.hub and further[-DEPTH:].sum() >= _WORTH_A_FLIGHT:
            return Charge(chart.offer.hub.name)
        return self._rest(chart, free_s)

    def _saves_batteries(self, chart: Observation) -> bool:
        problem = self._brief
        can_choose_when = problem.patience_s > 0 and len(self._rota.trips) > 0
        return (
            can_choose_when
            and problem.is_short_of_batteries
            and chart.drone.is_ready_at(problem.hub)
        )

    def _serve(self, chart: Observation, outlook: Outlook, free_s: float) -> int | Order | None:
        """The first leg of the richest route, if that is worth flying."""
        drone = chart.drone
        route = outlook.best_route(free_s - drone.climb_s)
        if not route.stops:
            return None
        trip = self._from_here(chart, route.stops)
        if outlook.requests_on(trip) < _WORTH_A_FLIGHT:
            return None
        has_time_for_more = drone.budget.seconds > 2 * self._rota.seconds.max(initial=0)
        if drone.is_topped_up:
            self._fresh_rate = route.prize / (trip.seconds + self._brief.hub.service_s)
        elif (
            (hub := chart.offer.hub) and has_time_for_more and not self._brief.is_short_of_batteries
        ):
            rate = route.prize / max(1, trip.seconds - self._way_in_s(chart))
            if rate < _WORTH_STAYING_OUT * self._fresh_rate:
                return Charge(hub.name)
        back_s = drone.now_s + min(free_s, trip.seconds)
        self._intend(chart, Intention(drone.now_s, back_s, trip=trip))
        return route.stops[0]

    def _revisit(
        self, chart: Observation, trip: Trip, is_due: Array, is_wanted: Array
    ) -> int | Order:
        """Fly a standing sortie, without the stops that are neither due nor of use."""
        stops = trip.stops[(is_due | is_wanted)[trip.stops]]
        if not self._fits_the_day(chart, trip, stops):
            stops = stops[is_due[stops]]
        return self._refill_for(chart, trip, stops) or self._set_out(chart, trip, stops)

    def _rest(self, chart: Observation, free_s: float) -> Order:
        problem = self._brief
        # Where requests do not wait, time brings none.
        look_s = problem.patience_s / _LOOKS_PER_PATIENCE or math.inf
        seconds = min(free_s, max(look_s, problem.usual_visit.seconds))
        intention = self._crew.intentions[chart.number]
        intention.back_s = max(intention.back_s, chart.drone.now_s + seconds)
        if seconds == math.inf:
            return GoHome()
        return Wait(max(1.0, seconds - self._way_in_s(chart)))

    # Sorties.

    def _set_out(self, chart: Observation, trip: Trip, stops: Array) -> int | Order:
        """Bind the drone to these stops of a standing sortie."""
        now_s = chart.drone.now_s
        flown = self._from_here(chart, stops)
        pad = None
        if trip.start.pad and flown.needed_j[-1] > chart.drone.budget.joules:
            pad = trip.start.pad
            flown = plan_trip(self._brief, trip.start, stops)
        back_s = now_s + flown.seconds
        self._intend(chart, Intention(now_s, back_s, trip=flown, is_binding=True, pad=pad))
        order = self._go_on(chart)
        return int(stops[0]) if order is None else order

    def _refill_for(self, chart: Observation, trip: Trip, stops: Array) -> Charge | None:
        """If these stops need a new battery: the pad by way of which they are done soonest."""
        offer = chart.offer
        if trip.start.pad or not offer.after_refill[stops].any():
            return None
        if self._from_here(chart, stops).needed_j[-1] <= chart.budget.joules:
            return None
        ends_s = {}
        for pad in offer.useful_pads:
            start = Start(pad.point, offer.refills[pad].ready_s, float(chart.flights.climb.joules))
            flown = plan_trip(chart.problem, start, stops)
            if flown.needed_j[-1] <= chart.problem.usable_j:
                ends_s[pad] = flown.seconds
        best = min(ends_s, key=ends_s.__getitem__, default=offer.hub)
        return Charge(best.name) if best else None

    def _fits_the_day(self, chart: Observation, trip: Trip, stops: Array) -> bool:
        landing_s = chart.drone.now_s + self._from_here(chart, stops).seconds
        return bool(trip.start.pad) or landing_s <= self._brief.deadline_s

    def _from_here(self, chart: Observation, stops: Sequence[int] | Array) -> Trip:
        drone = chart.drone
        start = Start(drone.point, drone.climb_s, 0.0)
        return plan_trip(chart.problem, start, stops, drone.heading_deg)

    def _way_in_s(self, chart: Observation) -> float:
        """Until the drone could be on the ground at the hub."""
        flights = chart.flights
        if chart.drone.climb_s and chart.drone.point == self._brief.hub.point:
            return 0.0
        way_s = flights.leg(chart.drone.point, self._brief.hub.point).seconds
        return float(way_s + flights.descent.seconds)

    def _intend(self, chart: Observation, intention: Intention) -> None:
        self._crew.intentions[chart.number] = intention
