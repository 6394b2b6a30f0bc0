"""A beam search for the route that collects the most prize on a budget of time and energy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from desim.core.units import Array, Point
from desim.flight.travel_costs import NO_HEADING, Leg
from desim.planning.actions import VehicleState
from desim.planning.problem import PlanningProblem

_NO_WAY = 1e15  # seconds or joules; finite, so that it can be multiplied by 0

# From each stop's state and the seconds until arrival: the prize, and the state after the visit.
# Both have a row per route and a column per stop.
type Collect = Callable[[Array, Array], tuple[Array, Array]]


class Route(NamedTuple):
    """Stops in order, and what they are worth."""

    stops: list[int]
    prize: float


def best_route(
    problem: PlanningProblem,
    drone: VehicleState,
    via: Point,
    stops: Array,
    state: Array,
    collect: Collect,
    width: int,
    depth: int,
) -> Route:
    """Grow `width` routes over the clusters `stops`, one visit at a time, to at most `depth`.

    A route may return to a stop, and ends by way of `via` within the drone's budget. Routes are
    ranked by prize per share of the budget spent.
    """
    count = len(stops)
    legs, closing = _legs(problem, drone.point, via, stops)
    per_budget = 1 / np.maximum(drone.budget, 1e-9)[:, None, None]
    visit = np.array(problem.usual_visit)[:, None, None]
    # A route's hash is the sum of its stops' marks, plus its last stop. It ignores their order.
    marks = np.random.default_rng(0).integers(1 << 48, size=count) * count

    at = np.array([count])
    heading_deg = np.array([drone.heading_deg])
    spent = np.zeros((2, 1))  # seconds and joules
    prize = np.zeros(1)
    states = state[None]
    paths = np.zeros((1, depth), int)
    marked = np.zeros(1, int)
    best = Route([], 0.0)
    for step in range(depth):
        move, headings_deg = problem.flights.move(heading_deg[:, None], Leg(*legs.take(at, 1)))
        arrival = spent[:, :, None] + move
        gains, after = collect(states, arrival[0])
        totals = prize[:, None] + gains
        used = np.maximum(*((arrival + visit) * per_budget))
        needed = np.maximum(*((arrival + closing.take(at, 1)) * per_budget))
        ranks = (totals / (used + 1e-12) * ((needed <= 1) & (gains > 0))).ravel()

        kept = _leaders(ranks, (marked[:, None] + (marks + np.arange(count))).ravel(), width)
        if not len(kept):
            return best
        parent, at = np.divmod(kept, count)
        heading_deg = headings_deg.take(kept)
        prize = totals.take(kept)
        spent = arrival.reshape(2, -1).take(kept, 1) + visit[:, 0]
        marked = marked[parent] + marks[at]
        states = states[parent]
        states[np.arange(len(kept)), at] = after.take(kept)
        paths = paths[parent]
        paths[:, step] = at
        top = prize.argmax()
        if prize[top] > best.prize:
            best = Route(stops[paths[top, : step + 1]].tolist(), prize[top])
    # A route that is cut short is expected to go on as it began.
    return Route(stops[paths[0]].tolist(), prize[0]) if ranks[kept[0]] > best.prize else best


def _legs(problem: PlanningProblem, origin: Point, via: Point, stops: Array) -> tuple[Array, Array]:
    """From each stop, and last from `origin`, to each stop: the leg, and the cost to end there."""
    flights = problem.flights
    points = flights.graph.xy[:, stops]
    legs = flights.legs(np.column_stack([points, origin])[:, :, None], points)
    heading_deg = np.where(legs.distance_m > 0, legs.arrival_deg, NO_HEADING)
    back, _ = flights.move(heading_deg, flights.legs(points, via))
    fixed = np.add(problem.longest_visit, flights.landing(via))
    closing = np.array(back) + fixed[:, None, None]
    return np.array(legs).clip(max=_NO_WAY), closing.clip(max=_NO_WAY)


def _leaders(ranks: Array, keys: Array, width: int) -> Array:
    """The highest positive ranks, best first. Of those that share a key, only the best counts."""
    top = ranks.argpartition(max(0, len(ranks) - 3 * width))[-3 * width :]
    top = top[ranks[top].argsort()[::-1]]
    top = top[ranks[top] > 0]
    _, firsts = np.unique(keys[top], return_index=True)
    return np.asarray(top[np.sort(firsts)[:width]])
