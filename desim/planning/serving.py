"""Serving the most: the route to fly while no visit is due."""

import math
from dataclasses import replace

import numpy as np

from desim.core.units import Array
from desim.flight.drones import Cost
from desim.planning.beam import Collect, RemainingBudget, Route, best_route
from desim.planning.forecast import Forecast, Prizes
from desim.planning.observation import Observation
from desim.planning.trips import Trip

CANDIDATES = 32  # sites in a search
WIDTH = 100  # routes in a search
DEPTH = 12  # visits in a route
OPTIMISM = 0.5
CONVEXITY = 3.0
HALVING = 0.4  # as a share of the time that a route spans


class Outlook:
    """What visits are expected to serve, as seen at one decision."""

    def __init__(
        self, chart: Observation, forecast: Forecast, seen_s: Array, pace_s: float
    ) -> None:
        """`seen_s` is each site's last or planned visit, and `pace_s` a drone's time per visit."""
        self._chart = chart
        problem = chart.problem
        visit = problem.usual_visit
        left_s = chart.drone.budget.seconds
        if left_s == math.inf:
            left_s = visit.seconds * chart.drone.budget.joules / visit.joules
        # Knowledge is worth more, the more often there is time to come back and use it.
        returns = max(0.0, left_s) / max(problem.patience_s, visit.seconds)
        self._prizes = _prizes(
            forecast, problem.patience_s, OPTIMISM * math.sqrt(2 * math.log1p(returns))
        )
        # Nothing is lost by waiting until a backlog is full, unless there is no later visit.
        route_s = DEPTH * max(visit.seconds, pace_s)
        if left_s > route_s:
            self._prizes = replace(self._prizes, convexity=CONVEXITY, halving_s=HALVING * route_s)
        seconds_each = self._prizes.filling_s / self._prizes.full
        self._empty_s = seen_s - chart.drone.now_s - forecast.left * seconds_each
        self._expected = _prizes(forecast, problem.patience_s, optimism=0.0)
        self.requests, _ = self._expected(self._empty_s, np.zeros(len(seen_s)))  # by a visit now

    def requests_on(self, trip: Trip) -> float:
        """What a trip is expected to find when it first gets to each of its stops."""
        sites, firsts = np.unique(trip.stops, return_index=True)
        requests, _ = self._expected.of(sites)(self._empty_s[sites], trip.arrivals_s[firsts])
        return float(requests.sum())

    def worth(self, sites: Array, arrivals_s: Array) -> Array:
        """The prize for each of these visits, taken alone."""
        return self._prizes.of(sites)(self._empty_s[sites], arrivals_s)[0]

    def best_route(self, seconds: float) -> Route:
        """The richest route over the sites on offer that takes no longer than this."""
        chart = self._chart
        sites = np.flatnonzero(chart.offer.now)
        visit_s = chart.problem.usual_visit.seconds
        flight_s = _flight_s(chart, sites)
        # Sites are shortlisted by their worth midway through a route, for half the flight there.
        rates = self.worth(sites, flight_s + visit_s * DEPTH / 2) / (visit_s + flight_s / 2)
        sites = _best(sites, rates)
        return _search(chart, sites, self._empty_s[sites], self._prizes.of(sites), seconds)


def route_to_most_people(chart: Observation, sites: Array) -> Route:
    """The route that reaches the most people, with one visit to each of these sites."""
    people = chart.problem.sizes
    sites = _best(
        sites, people[sites] / (chart.problem.usual_visit.seconds + _flight_s(chart, sites))
    )
    return _search(chart, sites, people[sites], lambda left, _: (left, 0 * left), math.inf)


def _prizes(forecast: Forecast, patience_s: float, optimism: float) -> Prizes:
    backlogs = forecast.backlogs(optimism)
    full = np.minimum(backlogs, forecast.capacities(optimism))
    return Prizes(full, patience_s * full / backlogs, patience_s)


def _flight_s(chart: Observation, sites: Array) -> Array:
    flights = chart.flights
    return np.asarray(flights.legs(chart.drone.point, flights.graph.xy[:, sites]).seconds)


def _best(sites: Array, scores: Array) -> Array:
    return np.asarray(sites[np.argsort(-scores, kind="stable")[:CANDIDATES]])


def _search(
    chart: Observation, sites: Array, state: Array, collect: Collect, seconds: float
) -> Route:
    if not len(sites):
        return Route([], 0.0)
    drone = chart.drone
    leeway = RemainingBudget(
        flights=chart.flights,
        position=drone.point,
        heading_deg=drone.heading_deg,
        via=chart.via,
        budget=Cost(min(drone.budget.seconds, seconds), drone.budget.joules),
        longest_visit=chart.problem.longest_visit,
        usual_visit=chart.problem.usual_visit,
    )
    return best_route(leeway, sites, state, collect, WIDTH, DEPTH)
