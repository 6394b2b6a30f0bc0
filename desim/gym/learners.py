"""The policy through which a learner plays: it turns views into observations, and takes actions.

An environment and a trained agent both play through it, so they see and score the same.
"""

import copy
import operator
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.kernel.node import Node
from desim.models.policies.base import Outcome, Policy, View

type AgentObservation = Array | dict[str, Array]
type Observe = Callable[[dict[str, Array], Node], Any]  # to numbers, or a dict of them
type Info = dict[str, Any]

_LINK = "link"  # the name of a user's agent
_VISIT = "visit"  # the name of a mission UAV's agent
_LEAST_SINR_DB = -50.0  # also stands for a link that has not been tried


class Learner(Policy):
    """Plays one agent in each column. A subclass says in `act` where the actions come from."""

    sees_positions = True
    shares_learning = False  # each agent is rewarded for its own visits

    def __init__(self, observe: Observe | None = None) -> None:
        self._observe = observe

    def __deepcopy__(self, _: object) -> Self:
        return copy.copy(self)  # `meet` makes all that a copy needs of its own; a model is large

    def act(self, view: View, masks: Array) -> Array:
        """A new array with an action for each column. It is ignored where the mask is empty."""
        raise NotImplementedError

    def meet(self, nodes: Sequence[Node], agent: str, options: Sequence[str]) -> None:
        self.nodes = nodes
        self.options = list(options)
        is_nodes_main_agent = agent in (_LINK, _VISIT)
        self.names = [n.name if is_nodes_main_agent else f"{n.name}.{agent}" for n in nodes]
        self.replaced = np.zeros(len(nodes), bool)
        self._agent = agent
        self._now_s = 0.0
        shape = (len(nodes), len(options))
        self._chosen_s = np.zeros(shape)
        remembered = ["last_choice", "last_reward", "mean_reward", "pulls"]
        self._memory = {name: np.zeros(shape, np.float32) for name in remembered}
        if agent == _LINK:
            self._memory["last_sinr_db"] = np.full(shape, _LEAST_SINR_DB, np.float32)
        if agent == _VISIT:
            self._memory["last_left"] = np.zeros(shape, np.float32)

    def choose(self, view: View) -> int | Array:
        self._now_s = view.now_s
        masks = self.masks(view)
        arms = self.act(view, masks)
        columns = np.flatnonzero(masks.any(axis=1))
        self.replaced[:] = False
        for column in columns[masks[columns, arms[columns]] == 0]:
            self.replaced[column] = True
            arms[column] = self._substitute(column, masks[column])
        chosen = columns, arms[columns]
        self._chosen_s[chosen] = view.now_s
        self._memory["last_choice"][columns] = 0
        self._memory["last_choice"][chosen] = 1
        return int(arms[0]) if self.runs == 1 else arms

    def score(self, view: View) -> Array:
        """1 for the option that it chooses, and 0 for the others. A batch of runs calls this."""
        self.choose(view)
        return self._memory["last_choice"].T[view.arms]

    def learn(self, outcome: Outcome) -> None:
        memory = self._memory
        cell = outcome.run, outcome.arm
        reward = self.reward(outcome)
        pulls = memory["pulls"][cell] + 1
        mean = memory["mean_reward"][cell]
        memory["pulls"][cell] = pulls
        memory["last_reward"][cell] = reward
        memory["mean_reward"][cell] = mean + (reward - mean) / pulls
        if self._agent == _LINK:
            sinr = np.maximum(outcome.sinr, 10 ** (_LEAST_SINR_DB / 10))
            memory["last_sinr_db"][cell] = 10 * np.log10(sinr)
        if self._agent == _VISIT:
            memory["last_left"][cell] = outcome.left

    def reward(self, outcome: Outcome) -> Any:
        """What a learner maximises. For a link it is the rate, not the bandits' 0 or 1."""
        return outcome.rate if self._agent == _LINK else outcome.reward

    def masks(self, view: View | None) -> Array:
        """Which options each column may choose now. Without a view, it is not their turn."""
        masks = np.zeros(self._chosen_s.shape, np.int8)
        if view is not None:
            masks[:, view.arms] = 1 if view.available is None else view.available.T
        return masks

    def observations(self, view: View | None, masks: Array) -> list[AgentObservation]:
        """What each column sees."""
        tables = self._tables(view, masks)
        rows = zip(*tables.values(), strict=True)
        observations = [dict(zip(tables, row, strict=True)) for row in rows]
        for observation, node in zip(observations, self.nodes, strict=True):
            if self._agent != _LINK:
                observation["position_m"] = np.array(node.position, np.float32)
            if node.battery:
                usable_j = getattr(view, "usable_j", node.charge_j - node.battery.reserve_j)
                observation["usable_j"] = np.array([max(0.0, usable_j)], np.float32)
        if self._observe is None:
            return list(observations)
        return list(map(_as_arrays, map(self._observe, observations, self.nodes, strict=True)))

    def check_action(self, column: int, action: Any) -> int:
        """An action as a plain number."""
        try:
            number = operator.index(action)
        except TypeError:
            number = -1
        if not 0 <= number < len(self.options):
            raise InputError(
                f"an action of {self.names[column]!r} is a whole number below "
                f"{len(self.options)}, not {action!r}"
            )
        return number

    def _tables(self, view: View | None, masks: Array) -> dict[str, Array]:
        """The parts of an observation that are worked out for all columns at once."""

        def of_offered(name: str) -> Array:
            table = np.zeros(masks.shape, np.float32)
            if view is not None and (values := getattr(view, name, None)) is not None:
                table[:, view.arms] = values.T
            return np.where(np.isfinite(table) & (masks > 0), table, 0)

        tables = {
            "action_mask": masks,
            "distance_m": of_offered("distance_m"),
            "since_s": (self._now_s - self._chosen_s).astype(np.float32),
            "time_s": np.full((len(masks), 1), self._now_s, np.float32),
        }
        if self._agent == _VISIT:
            tables["turn_deg"] = of_offered("turn_deg")
        if view is not None and hasattr(view, "since_s"):  # it counts the other UAVs' visits too
            tables["since_s"][:, view.arms] = np.minimum(view.since_s.T, self._now_s)
        return tables | {name: table.copy() for name, table in self._memory.items()}

    def _substitute(self, column: int, mask: Array) -> int:
        """A random available option, the same in an environment and in `desim.run`."""
        offered = np.flatnonzero(mask)
        lot = zlib.crc32(f"{self.names[column]} {self._now_s:.10g}".encode())
        return int(offered[lot % len(offered)])


class Trained(Learner):
    """A policy that asks `act(observation, info)` for each action, as an environment would.

    `observe` must be the function, if any, that the environment had. All users and runs share
    `act`, so it should keep no state from one call to the next.
    """

    batched = True

    def __init__(self, act: Callable[[Any, Info], Any], observe: Observe | None = None) -> None:
        if not callable(act):
            raise InputError("Trained takes a function of an observation and its info")
        super().__init__(observe)
        self._act = act

    def act(self, view: View, masks: Array) -> Array:
        actions = np.zeros(len(masks), int)
        for column, observation in enumerate(self.observations(view, masks)):
            if masks[column].any():
                info = {"agent": self.names[column], "action_mask": masks[column]}
                actions[column] = self.check_action(column, self._act(observation, info))
        return actions


def _as_arrays(observation: Any) -> AgentObservation:
    """A user's own observation, in the types that learning libraries expect."""
    if not isinstance(observation, Mapping):
        return _as_array(observation)
    return {
        name: np.asarray(part, np.int8) if name == "action_mask" else _as_array(part)
        for name, part in observation.items()
    }


def _as_array(values: Any) -> Array:
    array = np.array(values, np.float32, ndmin=1)
    if not np.isfinite(array).all():
        raise InputError(f"observe() must return finite numbers, not {values!r:.60}")
    return array
