"""An agent: the process by which a node has a policy pick among options."""

import math
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import simpy

from desim.core.errors import InputError
from desim.core.names import name_of
from desim.core.records import Table, table
from desim.core.units import Array
from desim.kernel.clock import DECISION, Timer
from desim.models.policies.base import ALL, Order, Outcome, Policy, View

if TYPE_CHECKING:
    from desim.kernel.node import Node


@dataclass(slots=True)
class Decision:
    """One choice, and what came of it."""

    time_s: float
    arm: int
    used_j: float  # by the node, up to the choice
    reward: float = math.nan
    cost_j: float = math.nan


class Agent:
    """Picks among options, which may be anything: nodes or their names, positions, numbers, words.

    With a mapping, the keys name the options in the results. The agent plays its own copy of the
    policy, or without one, of the policy under comparison.
    """

    def __init__(
        self,
        node: Node,
        policy: Policy | None,
        options: Iterable[Any] | Mapping[str, Any],
        name: str,
    ) -> None:
        if "world" not in vars(node):
            raise InputError("make an agent in run(), once the world has started")
        world = node.world
        if not isinstance(policy, Policy | None):
            raise InputError(f"an agent takes a policy such as desim.UCB(), not {policy!r}")
        self.node = node
        self.name = name
        self.options, self.labels = self.read(options)
        self.decisions: list[Decision] = []  # those that are traced
        self._open: Decision | None = None
        self._since_s = math.inf
        self._chosen_s: dict[int, float] = {}

        self._who = f"agent {name!r} of node {node.name!r}"
        if policy is None:
            self._who = f"policy {world.env.policy!r}"
            policy = world.compared_policy
        siblings = world.agents.setdefault(node, [])
        rng = node.random_stream("agent", self._who, len(siblings))
        siblings.append(self)
        with world.env.blaming(self._who):
            self.policy = world.player(policy).reset(len(self.options), 1, rng)
            self.policy.meet([node], name, self.labels)

    def choose(self, among: Iterable[Any] | None = None) -> Generator[simpy.Event, Any, Any]:
        """Return the option that the policy picks, of all or `among` some.

        An option that is a node is on offer only while it is available. With none, this waits.
        """
        wanted = self._numbers(among)
        while True:
            yield from self.settle()
            nodes = {arm: node for arm in wanted if (node := self._node_at(arm))}
            arms = [arm for arm in wanted if arm not in nodes or nodes[arm].available]
            if arms:
                break
            yield self.node.world.env.any_of([node.meter.news() for node in nodes.values()])
        now_s = self.node.now
        view = View(ALL if len(arms) == len(self.options) else np.array(arms), now_s)
        if self.policy.sees_positions:
            view.distance_m = self._distances_m(arms)
        arm = self.ask(view)
        if isinstance(arm, Order):
            raise InputError(f"{self._who} must return scores; only a mission takes orders")
        self._open = Decision(now_s, arm, self.node.used_j)
        self._since_s = now_s - self._chosen_s.get(arm, -math.inf)
        self._chosen_s[arm] = now_s
        if now_s <= self.node.world.traced_s:
            self.decisions.append(self._open)
        return self.options[arm]

    def learn(self, reward: float) -> None:
        """Tell the policy what its last choice was worth. Its cost is the energy used since."""
        decision = self._open
        if decision is None:
            raise InputError("learn() goes once after each `yield from agent.choose()`")
        self._open = None
        decision.reward = float(reward)
        decision.cost_j = self.node.used_j - decision.used_j
        outcome = Outcome(decision.arm, 0, reward, reward, decision.cost_j, since_s=self._since_s)
        self.tell(outcome)

    def is_like(self, other: Agent) -> bool:
        """Whether the other has the same name, options and kind of policy."""
        is_same_choice = self.name == other.name and self.labels == other.labels
        return is_same_choice and type(self.policy) is type(other.policy)

    def settle(self) -> Iterable[simpy.Event]:
        """To wait for before a decision, so that all else at this instant comes first."""
        clock = self.node.world.env
        return (Timer(clock, 0, DECISION),) if clock.peek() <= clock.now else ()

    def ask(self, view: View) -> Any:
        """The policy's arm or order. A mistake in the policy is reported with its name."""
        try:
            return self.policy.choose(view)
        except Exception as error:
            raise self.node.world.env.blame(error, self._who, self.policy.score) from error

    def tell(self, outcome: Outcome) -> None:
        """Hand the policy an outcome. A mistake in the policy is reported with its name."""
        try:
            self.policy.update(outcome)
        except Exception as error:
            raise self.node.world.env.blame(error, self._who, self.policy.learn) from error

    def choices(self) -> Table:
        """Its rows of `choices.csv`."""
        rows = [
            (self.node.name, step, one.time_s, self.labels[one.arm], one.reward, one.cost_j)
            for step, one in enumerate(self.decisions, 1)
        ]
        columns = table(("node", "step", "time_s", "choice", "reward", "cost_j"), rows)
        return columns | {"agent": np.full(len(rows), self.name, object)}

    def read(self, options: Iterable[Any] | Mapping[str, Any]) -> tuple[list[Any], list[str]]:
        """The options, with nodes in place of their names, and their labels."""
        if isinstance(options, str) or not isinstance(options, Iterable):
            raise InputError(f"options must be a list or a mapping, not {options!r}")
        given = list(options.values() if isinstance(options, Mapping) else options)
        if not given:
            raise InputError("an agent needs at least one option")
        labels = list(map(_label, options if isinstance(options, Mapping) else given))
        return list(map(self._resolved, given)), labels

    def _resolved(self, option: Any) -> Any:
        return self.node.world.nodes.get(option, option) if isinstance(option, str) else option

    def _numbers(self, among: Iterable[Any] | None) -> list[int]:
        if among is None:
            return list(range(len(self.options)))
        own_labels = list(map(_label, self.options))
        numbers = set()
        for label in map(_label, among):
            labels = self.labels if label in self.labels else own_labels
            if label not in labels:
                raise InputError(f"{label} is not one of the agent's options")
            numbers.add(labels.index(label))
        if not numbers:
            raise InputError("choose() needs at least one option to choose among")
        return sorted(numbers)

    def _node_at(self, arm: int) -> Node | None:
        option = self.options[arm]
        return option if getattr(option, "world", None) is self.node.world else None

    def _distances_m(self, arms: list[int]) -> Array:
        """To the options that are nodes or positions, and NaN for any other."""
        here = self.node.position
        distances_m = np.full((len(arms), 1), math.nan)
        for row, arm in enumerate(arms):
            there = getattr(self.options[arm], "position", self.options[arm])
            if np.shape(there) in ((2,), (3,)):
                distances_m[row] = math.dist(here[: len(there)], there)
        return distances_m


def _label(option: Any) -> str:
    """An option in words, and never as an object's address."""
    if isinstance(option, tuple | list | np.ndarray):
        return f"({', '.join(map(_label, option))})"
    if isinstance(option, float | np.floating):
        return f"{option:.10g}"
    return name_of(option)
