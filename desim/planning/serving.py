"""Learns where requests arise, and finds the route that serves the most of them."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from desim.core.units import Array
from desim.flight.drones import Cost
from desim.planning.beam import Collect, Route, best_route
from desim.planning.observation import Observation
from desim.planning.problem import Trip

_TINY = 1e-9
CANDIDATES = 32  # sites in a search
WIDTH = 100  # routes in a search
DEPTH = 12  # visits in a route
OPTIMISM = 0.5  # scales the bonus for sites that little is known of
CONVEXITY = 3.0  # see `Prizes`
HALVING = 0.4  # as a share of the time that a route spans


class Forecast:
    """Estimates each site's full backlog: the requests that it raises within `patience_s`.

    Requests that a visit leaves behind may be in a queue, or out of the radio's reach for good.
    With `counts_left` they are taken to be in a queue. `error` sums the errors of prediction.
    """

    memory = 0.95  # the weight that earlier visits keep, for each patience watched

    def __init__(self, sizes: Array, counts_left: bool) -> None:
        self.sizes = sizes / max(sizes.mean(), _TINY) + _TINY
        self.counts_left = counts_left
        self.error = 0.0
        self.raised = np.zeros(len(sizes))
        self.watched = np.zeros(len(sizes))  # in patiences
        self.left = np.zeros(len(sizes))
        self.capacity = np.full(len(sizes), math.inf)  # of one visit

    def learn(self, site: int, served: int, left: int, age: float) -> None:
        """Note a visit that came `age` patiences after the last, at most 1."""
        left *= self.counts_left
        carried = self.left[site] * (1 - age)
        watched = self.watched[site]
        capacity = self.capacity[site]
        if watched:
            expected = min(carried + age * self.raised[site] / watched, capacity)
            self.error += (math.sqrt(expected) - math.sqrt(served)) ** 2
        kept = self.memory**age
        self.raised[site] = max(0, kept * self.raised[site] + served + left - carried)
        self.watched[site] = kept * watched + age
        self.left[site] = left
        if not left:
            self.capacity[site] = max(capacity, served)
        elif capacity == math.inf:
            self.capacity[site] = served
        else:
            self.capacity[site] = (capacity + served) / 2

    def backlogs(self, optimism: float = 0.0) -> Array:
        """Each site's full backlog, `optimism` deviations above its mean."""
        # Counts are Poisson. The Gamma prior on a site's count for its size fits the sites seen.
        weights = np.minimum(self.watched, 1) * self.sizes
        seen = self.raised / (self.watched + _TINY) / self.sizes
        mean = (weights @ seen + 1) / (weights.sum() + 1e-3)
        variance = (weights @ (seen - mean) ** 2 + mean**2) / (weights.sum() + 1)
        raised = self.raised + mean**2 / variance
        watched = self.watched + mean / variance / self.sizes
        return np.asarray((raised + optimism * np.sqrt(raised)) / watched)

    def capacities(self, optimism: float = 0.0) -> Array:
        """How many requests one visit can take at each site, with the same optimism."""
        is_known = self.capacity < math.inf
        if not is_known.any():
            return self.capacity
        seen = self.raised / (self.watched + _TINY)
        usual = max(self.capacity[is_known].mean(), seen.max(where=~is_known, initial=0))
        capacity = np.where(is_known, self.capacity, usual) + _TINY
        return np.asarray(capacity * (1 + optimism / np.sqrt(capacity * (1 + self.watched))))


@dataclass(frozen=True)
class Prizes:
    """What visits are worth. A site's state is when its backlog was empty, in seconds from now."""

    full: Array  # a visit that finds all that it can take
    filling_s: Array  # until an emptied site has that much again
    patience_s: float
    convexity: float = 1.0  # above 1, an early visit is worth less than it serves
    halving_s: float = math.inf  # a visit this far ahead counts half

    def __call__(self, empty_s: Array, arrival_s: Array) -> tuple[Array, Array]:
        """The prize for arriving then, and the site's state afterwards."""
        if not self.patience_s:
            return np.broadcast_to(self.full, arrival_s.shape), np.zeros(arrival_s.shape)
        age_s = np.clip(arrival_s - empty_s, 1e-3, self.patience_s)
        cleared_s = np.minimum(age_s, self.filling_s)
        prize = self.full * (cleared_s / self.filling_s) ** self.convexity
        return prize / (1 + arrival_s / self.halving_s), arrival_s - age_s + cleared_s

    def of(self, sites: Array) -> Self:
        """The prizes of these sites alone."""
        return replace(self, full=self.full[sites], filling_s=self.filling_s[sites])


class Outlook:
    """What visits are expected to serve, as seen at one decision."""

    def __init__(
        self, observed: Observation, forecast: Forecast, seen_s: Array, pace_s: float
    ) -> None:
        """`seen_s` is each site's last or planned visit, and `pace_s` a drone's time per visit."""
        self._observed = observed
        problem = observed.problem
        visit = problem.usual_visit
        left_s = observed.drone.budget.seconds
        if left_s == math.inf:
            left_s = visit.seconds * observed.drone.budget.joules / visit.joules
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
        self._empty_s = seen_s - observed.drone.now_s - forecast.left * seconds_each
        self._expected = _prizes(forecast, problem.patience_s, optimism=0.0)
        self.requests, _ = self._expected(self._empty_s, np.zeros(len(seen_s)))  # by a visit now

    def requests_on(self, trip: Trip) -> float:
        """What a trip is expected to find when it first gets to each of its stops."""
        sites, firsts = np.unique(trip.stops, return_index=True)
        requests, _ = self._expected.of(sites)(self._empty_s[sites], trip.arrivals_s[firsts])
        return float(requests.sum())

    def best_route(self, seconds: float) -> Route:
        """The route of the highest prize over the feasible sites, within `seconds`."""
        observed = self._observed
        sites = np.flatnonzero(observed.actions.now)
        visit_s = observed.problem.usual_visit.seconds
        flight_s = _flight_s(observed, sites)
        # Sites are shortlisted by their worth midway through a route, for half the flight there.
        worth, _ = self._prizes.of(sites)(self._empty_s[sites], flight_s + visit_s * DEPTH / 2)
        sites = _best(sites, worth / (visit_s + flight_s / 2))
        return _search(observed, sites, self._empty_s[sites], self._prizes.of(sites), seconds)


def route_to_most_people(observed: Observation, sites: Array) -> Route:
    """The route that reaches the most people, with one visit to each of these sites."""
    people = observed.problem.sizes
    sites = _best(
        sites, people[sites] / (observed.problem.usual_visit.seconds + _flight_s(observed, sites))
    )
    return _search(observed, sites, people[sites], lambda left, _: (left, 0 * left), math.inf)


def _prizes(forecast: Forecast, patience_s: float, optimism: float) -> Prizes:
    backlogs = forecast.backlogs(optimism)
    full = np.minimum(backlogs, forecast.capacities(optimism))
    return Prizes(full, patience_s * full / backlogs, patience_s)


def _flight_s(observed: Observation, sites: Array) -> Array:
    flights = observed.problem.flights
    return np.asarray(flights.legs(observed.drone.point, flights.graph.xy[:, sites]).seconds)


def _best(sites: Array, scores: Array) -> Array:
    return np.asarray(sites[np.argsort(-scores, kind="stable")[:CANDIDATES]])


def _search(
    observed: Observation, sites: Array, state: Array, collect: Collect, seconds: float
) -> Route:
    if not len(sites):
        return Route([], 0.0)
    drone = observed.drone
    budget = Cost(min(drone.budget.seconds, seconds), drone.budget.joules)
    start = observed.problem, drone._replace(budget=budget), observed.actions.via
    return best_route(*start, sites, state, collect, WIDTH, DEPTH)
