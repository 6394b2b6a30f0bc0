"""A node: a SimPy process that does its own work, and pays for it."""

import math
from collections.abc import Generator, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import simpy

from desim.core.declarations import never_inherit
from desim.core.errors import InputError, require
from desim.core.units import Position
from desim.kernel.agent import Agent
from desim.kernel.device import Device
from desim.kernel.lifecycle import Health
from desim.kernel.meter import Activity
from desim.models.mobility.base import as_position
from desim.models.policies.base import Policy

if TYPE_CHECKING:
    from desim.kernel.world import World


class Node(Device):
    """Subclass this and write `run`, which describes one run in plain numbers.

    The keyword arguments may also be given as class attributes. A node with a `channel` is one
    that users can connect to. A class that does the same at the same time in every run may declare
    `shared_timeline = True`.
    """

    shared_timeline: ClassVar[bool] = False

    world: World  # once it has started

    def __init_subclass__(cls) -> None:
        never_inherit(cls, "shared_timeline")

    @cached_property
    def rng(self) -> np.random.Generator:
        """This node's own random stream in this run."""
        self._refuse_before_start()
        return self.random_stream("life")

    def rate_to(self, other: Node | str) -> float:
        """The expected bit/s/Hz of the link with another node, now. It is 0 without a link."""
        return self.world.medium.expected_rate(self, self.world.node(other))

    def fly_to(
        self, target: Node | str | Position, speed_m_s: float = 10, watts: float = 0
    ) -> Activity:
        """Fly straight to a position, or to where another node is now."""
        require("speed_m_s", speed_m_s, 1e-9)
        other = self.world.node(target) if isinstance(target, Node | str) else None
        position = other.position if other else as_position(target)
        seconds = math.dist(self.position, position) / speed_m_s
        return self.move("fly", position, seconds, watts, other.name if other else "")

    def send(
        self, receiver: Node | str, mbit: float, message: Any = None, within_s: float = math.inf
    ) -> Generator[simpy.Event, Any, float]:
        """Send over the medium, and return the seconds that it took: infinite if it gave up.

        It draws `transmit_w` meanwhile. At the end, the receiver's inbox gets `message`, or `mbit`.
        """
        if self.health is Health.FAILED and self._lifecycle.bars_caller():
            return math.inf
        return (
            yield from self.world.medium.send(
                self, self.world.node(receiver), mbit, message, within_s
            )
        )

    def receive(self) -> Generator[simpy.Event, Any, Any]:
        """Wait for the next message, and return it."""
        return (yield self.inbox.get())

    def agent(
        self,
        policy: Policy | None = None,
        *,
        options: Iterable[Any] | Mapping[str, Any],
        name: str = "choice",
    ) -> Agent:
        """An agent of this node's. Without a policy, it plays the one under comparison.

        When `run` starts afresh and asks for the same agent, that has kept what it learnt.
        """
        self._refuse_before_start()
        agent = Agent(self, policy, options, name)
        life = self._lifecycle.lives
        for earlier, its_life in self._agents.items():
            if its_life < life and earlier.is_like(agent):
                self.world.agents[self].remove(agent)
                agent = earlier
                break
        self._agents[agent] = life
        return agent

    # What its world calls.

    def check_parts(self) -> None:
        """Refuse a node that cannot run."""
        super().check_parts()
        if self.shared_timeline and self._has_own("on_traffic"):
            raise InputError(
                f"node {self.name!r} declares shared_timeline but reads traffic, which differs "
                "from run to run; remove the declaration"
            )

    @property
    def can_be_shared(self) -> bool:
        """Whether one copy of it can stand for all runs."""
        is_pure = self.mobility.pure and (self.channel is None or self.channel.is_pure)
        return self.shared_timeline and is_pure and not self.transmit_w

    def join(self, world: World) -> None:
        """Start its processes on the world's clock."""
        self.power_up(world.env, world.script, world.traced_s, world.step_s)
        self.world = world
        self._agents: dict[Agent, int] = {}  # with the life in which each was last asked for
        if self.transmit_w or self._has_own("on_traffic"):
            world.listen(self)

    def random_stream(self, *purpose: str | int) -> np.random.Generator:
        """One of this node's random streams in this run."""
        if self.shared_timeline:
            raise InputError("a node that declares shared_timeline cannot draw random numbers")
        return self.world.stream(self.name, *purpose)

    def _assign(self, name: str, value: Any) -> None:
        super()._assign(name, value)
        if name == "channel" and value is not None:
            self.world.check_new_channel(self)
        if name == "transmit_w":
            self.world.listen(self)
