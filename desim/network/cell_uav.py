"""A UAV base station whose agent picks where to hover."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from desim.core.errors import InputError, require
from desim.core.units import Array, Position
from desim.kernel.agent import Agent
from desim.kernel.clock import Life
from desim.kernel.node import Node
from desim.models.mobility.base import Fixed, as_position
from desim.models.policies.base import Policy, View
from desim.network.crowd_map import CrowdMap
from desim.network.nodes import User

HORIZON_S = 600.0  # a place that takes this long to reach is worth 1/e of what it covers


class ByTheMap(Policy):
    """Picks the place where a `CellUAV` is expected to add most people, less for a long flight."""

    uav: CellUAV | None = None  # set by the UAV that plays it

    def score(self, view: View) -> Array:
        """The people that each place would add."""
        uav = self.uav
        if uav is None:
            raise InputError("ByTheMap picks places for a CellUAV, and nothing else")
        people = uav.learnt_map.expected_people(view.now_s)
        gains = uav.learnt_map.gains(people, uav.others_places())
        lost_share = -np.expm1(-uav.flights_s(uav.position) / HORIZON_S)
        return np.asarray(gains - abs(gains) * lost_share)


class CellUAV(Node):
    """Picks a place on its fleet's map once a period, flies there and hovers. It serves all along.

    Its agent, named "place", is rewarded with the share of all users that the UAV adds to the
    coverage there. With None as its `policy`, it plays the one under comparison. When its battery
    no longer allows the chosen place, it goes off the air for a new battery at its `pad`.
    """

    role = "relay"
    fixed_in_run = Node.fixed_in_run | {"policy", "crowd_map"}

    def __init__(
        self,
        name: str,
        crowd_map: CrowdMap,
        policy: Policy | None = ByTheMap(),  # noqa: B008 (each agent plays a copy)
        *,
        pad: Position = (0.0, 0.0, 0.0),
        period_s: float = 60.0,
        speed_m_s: float = 15.0,
        hover_w: float = 200.0,
        flight_w: float = 250.0,
        swap_s: float = 120.0,
        **parts: Any,
    ) -> None:
        super().__init__(name, **parts)
        self.crowd_map = crowd_map
        self.policy = policy
        self.pad = as_position(pad)
        self.period_s = period_s
        self.speed_m_s = speed_m_s
        self.hover_w = hover_w
        self.flight_w = flight_w
        self.swap_s = swap_s
        self.place: int | None = None  # where it is or is going, by number; None if away
        self._census: tuple[float, Array] = (-math.inf, np.empty(0))  # when, and people by cell
        if "mobility" not in parts:
            self.mobility = Fixed(*self.pad)
        self.online = self.position != self.pad

    def check_parts(self) -> None:
        """Refuse a UAV that cannot fly to each place, hover there for a period and return."""
        super().check_parts()
        if self.channel is None:
            raise InputError(f"node {self.name!r} needs a channel to serve users")
        for name in ("period_s", "speed_m_s", "swap_s"):
            require(name, getattr(self, name), 1e-3, 1e9)
        for name in ("hover_w", "flight_w"):
            require(name, getattr(self, name), 0, 1e9)
        if self.battery:
            flight_s = 2 * self.flights_s(self.pad).max()
            needed_j = self.flight_w * flight_s + self.hover_w * self.period_s
            if needed_j >= self.battery.usable_j:
                raise InputError(
                    f"a period at the farthest place takes {needed_j / 3600:,.1f} Wh, but "
                    f"{self.name!r} has {self.battery.usable_j / 3600:,.1f} Wh above its reserve; "
                    "give it a larger battery or a smaller area"
                )

    def run(self) -> Life:
        """Choose, fly, hover and learn, for as long as the battery allows."""
        while True:
            target = yield from self._agent.choose()
            place = self._agent.options.index(target)
            name = self._agent.labels[place]
            flight_s = math.dist(self.position, target) / self.speed_m_s
            # The fleet decides in step, so that it counts the people only once a period.
            hover_s = self.period_s - (self.now + flight_s + 1e-6) % self.period_s + 1e-6
            if not self._can_afford(target, flight_s, hover_s):
                yield from self._swap_battery()
                continue
            self.place = place
            if flight_s:
                yield self.move("fly", target, flight_s, self.flight_w, name)
            self.online = True
            yield self.spend("hover", hover_s, self.hover_w, place=name)
            people = self._count_people()
            self.learnt_map.listen(place, people, self.now)
            gain = self.learnt_map.gains(people, self.others_places(), place)
            self._agent.learn(float(gain) / max(1, people.sum()))

    @cached_property
    def learnt_map(self) -> CrowdMap:
        """The fleet's own copy of its map, so that no run starts with what another has learnt."""
        keeper = self._fleet[0]
        return replace(self.crowd_map) if keeper is self else keeper.learnt_map

    def others_places(self) -> list[int]:
        """Where the other working UAVs of its map are, or are going."""
        others = (uav for uav in self._fleet if uav is not self and not uav.down)
        return [uav.place for uav in others if uav.place is not None]

    def flights_s(self, origin: Position) -> Array:
        """The time from a position to each place."""
        offsets_m = self.crowd_map.places_m.T - origin
        return np.asarray(np.sqrt(np.vecdot(offsets_m, offsets_m)) / self.speed_m_s)

    @cached_property
    def _agent(self) -> Agent:
        agent = self.agent(self.policy, options=self.crowd_map.places, name="place")
        if isinstance(agent.policy, ByTheMap):
            agent.policy.uav = self
        return agent

    @cached_property
    def _fleet(self) -> list[CellUAV]:
        uavs = [node for node in self.world.nodes.values() if isinstance(node, CellUAV)]
        return [uav for uav in uavs if uav.crowd_map is self.crowd_map]

    @cached_property
    def _users(self) -> list[User]:
        return [node for node in self.world.nodes.values() if isinstance(node, User)]

    def _count_people(self) -> Array:
        """The users who are truly in each cell. The first UAV keeps the count for its fleet."""
        keeper = self._fleet[0]
        if self.now > keeper._census[0] + 1e-6:
            people_m = [user.position for user in self._users if user.available]
            keeper._census = self.now, self.crowd_map.count(np.reshape(people_m, (-1, 3)))
        return keeper._census[1]

    def _can_afford(self, target: Position, flight_s: float, hover_s: float) -> bool:
        if self.battery is None:
            return True
        home_s = math.dist(target, self.pad) / self.speed_m_s
        needed_j = self.flight_w * (flight_s + home_s) + self.hover_w * hover_s
        return self.charge_j - needed_j >= self.battery.reserve_j

    def _swap_battery(self) -> Life:
        self.online = False
        self.place = None
        home_s = math.dist(self.position, self.pad) / self.speed_m_s
        if home_s:
            yield self.move("fly", self.pad, home_s, self.flight_w, "pad")
        yield self.recharge(self.swap_s, place="pad")
