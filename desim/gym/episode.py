"""One run of a scenario, played a step at a time."""

import random
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from greenlet import getcurrent, greenlet

from desim.core.errors import InputError
from desim.core.records import Batch
from desim.core.settings import Settings
from desim.core.units import Array
from desim.experiments.scenario import Scenario
from desim.gym.learners import AgentObservation, Info, Learner, Observe
from desim.kernel.node import Node
from desim.kernel.simulation import simulate
from desim.kernel.world import BaseWorld
from desim.models.policies.base import Outcome, View

_POLICY = "learner"


@dataclass(frozen=True)
class Setup:
    """What all episodes of an environment have in common."""

    scenario: Scenario
    settings: Settings
    observe: Observe | None


@dataclass
class Turn:
    """What all agents, by name, are told when some of them must act or the run is over."""

    observations: dict[str, AgentObservation] = field(default_factory=dict)
    infos: dict[str, Info] = field(default_factory=dict)
    rewards: dict[str, float] = field(default_factory=dict)  # since the last turn
    is_over: bool = False


class Episode:
    """One run, stored as its seed and the actions taken so far.

    A paused simulation cannot be copied or resumed in another thread. So a copy, or another
    thread, starts a simulation of its own, and replays the actions that it has missed.
    """

    def __init__(self, setup: Setup, seed: int, run: int) -> None:
        self._start = setup, seed, run
        self._actions: list[Array] = []
        self._this_thread = _PerThread()
        self.turn = self._catch_up().turn
        self.options = self._catch_up().agents.options()
        if self.turn.is_over:
            raise InputError(
                "the scenario ends before any decision of the policy under comparison; a node's "
                "own agent learns if it is made without a policy, as in self.agent(options=...)"
            )

    def step(self, actions: Mapping[str, Any]) -> Turn:
        """Carry out the actions of the agents whose turn it is, and go on to the next turn."""
        self._actions.append(self._catch_up().agents.read(actions))
        self.turn.is_over = True  # and stays so, if the scenario raises an error
        self.turn = self._catch_up().turn
        return self.turn

    def close(self) -> None:
        """End this thread's simulation."""
        vars(self._this_thread).clear()

    def _catch_up(self) -> _Simulation:
        if not hasattr(self._this_thread, "simulation"):
            self._this_thread.simulation = _Simulation(*self._start)
        simulation: _Simulation = self._this_thread.simulation
        while simulation.steps < len(self._actions):
            simulation.step(self._actions[simulation.steps])
        return simulation


class _PerThread(threading.local):
    """Each thread has its own attributes, and a copy has none."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _PerThread, ()


class _Simulation:
    """Runs in a greenlet, which pauses at each decision, and ends when this object is dropped."""

    def __init__(self, setup: Setup, seed: int, run: int) -> None:
        self.agents = _Agents(setup)
        self.steps = 0
        self._greenlet = greenlet(self.agents.play)
        self.turn: Turn = self._greenlet.switch(seed, run)

    def step(self, actions: Array) -> None:
        self.steps += 1
        self._greenlet.parent = getcurrent()
        self.turn = self._greenlet.switch(actions.copy())


class _Agents:
    """The learning agents of one run, and what they are told. It lives in the greenlet."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._learners: list[_EnvironmentPolicy] = []
        self._asking: _EnvironmentPolicy | None = None
        self._deciding: list[int] = []  # the asking learner's columns that have an option
        self._shown = Turn()
        self._generators = _OwnGenerators()

    def play(self, seed: int, run: int) -> Turn:
        """Simulate the run, and return its last turn."""
        setup = self._setup
        remote = _EnvironmentPolicy(self, setup.observe)

        def build(run: int) -> BaseWorld:
            world = setup.scenario.build(setup.settings, seed, run)
            world.add_policies({_POLICY: remote})
            return world

        with self._generators:
            record = simulate(build, Batch(seed, range(run, run + 1), (_POLICY,)))[_POLICY]
        turn = self._next_turn(None, None)
        metrics = {name: float(values[0]) for name, values in record.metrics.items()}
        turn.infos = {name: info | {"metrics": metrics} for name, info in turn.infos.items()}
        turn.is_over = True
        return turn

    def add(self, learner: _EnvironmentPolicy) -> None:
        """Take in an agent that has just been made."""
        if self._shown.observations:
            raise InputError("an agent that learns must be made at the start of its node's run()")
        for name in self.options().keys() & learner.names:
            raise InputError(f"two agents are called {name!r}; give each its own name=")
        self._learners.append(learner)

    def options(self) -> dict[str, list[str]]:
        """The names of each agent's options."""
        return {name: learner.options for learner in self._learners for name in learner.names}

    def ask(self, learner: _EnvironmentPolicy, view: View) -> Array:
        """Pause until `step` brings this learner's actions."""
        turn = self._next_turn(learner, view)
        with self._generators:
            return getcurrent().parent.switch(turn)  # type: ignore[union-attr, no-any-return]

    def read(self, actions: Mapping[str, Any]) -> Array:
        """The asking learner's action in each column, checked."""
        assert self._asking
        names = self._asking.names
        arms = np.zeros(len(names), np.intp)
        for column in self._deciding:
            if names[column] not in actions:
                raise InputError(f"it is the turn of {names[column]!r}, which was given no action")
            arms[column] = self._asking.check_action(column, actions[names[column]])
        return arms

    def _next_turn(self, asking: _EnvironmentPolicy | None, view: View | None) -> Turn:
        """An agent that is not asked keeps its observation, unless it has had an outcome since."""
        turn = Turn(dict(self._shown.observations), dict(self._shown.infos))
        turn.rewards = dict.fromkeys(self._shown.rewards, 0.0)
        for learner in self._learners:
            if learner is asking or learner.is_outdated:
                self._show(learner, view if learner is asking else None, turn)
        self._asking = asking
        self._shown = turn
        return Turn(dict(turn.observations), dict(turn.infos), dict(turn.rewards))

    def _show(self, learner: _EnvironmentPolicy, view: View | None, turn: Turn) -> None:
        masks = learner.masks(view)
        decides = np.asarray(masks.any(axis=1)).tolist()
        facts = zip(learner.names, masks, decides, learner.replaced.tolist(), strict=True)
        for name, mask, is_its_turn, replaced in facts:
            turn.infos[name] = {
                "agent": name,
                "action_mask": mask,
                "decides": is_its_turn,
                "replaced": replaced,
            }
        turn.observations.update(zip(learner.names, learner.observations(view, masks), strict=True))
        turn.rewards.update(zip(learner.names, learner.earned.tolist(), strict=True))
        learner.earned[:] = 0
        learner.is_outdated = view is not None  # next time, its mask must be emptied
        if view is not None:
            self._deciding = np.flatnonzero(decides).tolist()


class _EnvironmentPolicy(Learner):
    """Takes its actions from the environment's `step`."""

    batched = True

    def __init__(self, agents: _Agents, observe: Observe | None) -> None:
        super().__init__(observe)
        self._agents = agents

    def meet(self, nodes: Sequence[Node], agent: str, options: Sequence[str]) -> None:
        super().meet(nodes, agent, options)
        self.earned = np.zeros(len(nodes))
        self.is_outdated = True
        self._agents.add(self)

    def act(self, view: View, masks: Array) -> Array:
        return self._agents.ask(self, view)

    def learn(self, outcome: Outcome) -> None:
        super().learn(outcome)
        self.earned[outcome.run] += self.reward(outcome)
        self.is_outdated = True


class _OwnGenerators:
    """Gives the run and the learning library each its own `random` and `np.random`.

    Entering and leaving both exchange the two sides' generators.
    """

    def __init__(self) -> None:
        self._pythons = random.getstate()
        self._numpys: np.random.BitGenerator = np.random.MT19937(0)

    def _swap(self, *_: object) -> None:
        pythons = random.getstate()
        numpys = np.random.get_bit_generator()
        random.setstate(self._pythons)
        np.random.set_bit_generator(self._numpys)
        self._pythons = pythons
        self._numpys = numpys

    __enter__ = __exit__ = _swap
