"""What a scenario builds: nodes, a timed script, the policies to compare and the metrics."""

import copy
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import simpy

from desim.core.errors import InputError, require, unknown
from desim.core.records import Record, Table
from desim.core.streams import Substreams, stream
from desim.core.units import Array
from desim.kernel.agent import Agent
from desim.kernel.clock import Clock
from desim.kernel.contacts import Contacts
from desim.kernel.device import Device
from desim.kernel.link import Air
from desim.kernel.medium import Medium
from desim.kernel.meter import Activity, Condition, wait
from desim.kernel.node import Node
from desim.kernel.script import Cue, Script
from desim.kernel.trace import Trace
from desim.models.policies.base import Policy

type Rehearse = Callable[[str], Sequence[Any]]  # starts new worlds under a policy

NO_POLICY = "default"  # names the results of a world that compares no policies


class BaseWorld:
    """All that a world is but for its messages. Users build a `World`, which adds those."""

    step = "step"  # what the curves are taken at
    step_s = 0.0  # if its decisions come at even steps
    ends_itself = False  # when its nodes are done, rather than after `duration_s`

    fixed_in_run: ClassVar[frozenset[str]] = frozenset(
        {"duration_s", "bandwidth_mhz", "coherence_s"}
    )

    # These are there once it has started.
    env: Clock
    seed: int
    run: int | None  # None if this one world stands for all runs
    traced_s: float  # until when its history is kept
    memo: dict[str, Any]  # draws that all policies' worlds of one run have in common

    def __init__(
        self,
        nodes: Iterable[Node] = (),
        *,
        duration_s: float = math.inf,
        bandwidth_mhz: float | None = None,
        coherence_s: float = 1.0,
    ) -> None:
        self.duration_s = duration_s
        self.bandwidth_mhz = bandwidth_mhz
        self.coherence_s = coherence_s
        self.nodes: dict[str, Node] = {}
        self.script = Script()
        self.policies: dict[str, Policy] = {}
        self.compared: list[str] = []  # the policies that run when none are named
        self.metrics: dict[str, Callable[[Trace], float]] = {}
        self.headline = ""  # the metric that decides which policy did best
        self.key_metrics: list[str] = []  # shown beside the headline
        self.lower_is_better = ["energy_j"]
        self.notes: list[str] = []  # shown to the user with the results
        self.answer: Callable[[Any], list[str]] | None = None  # a result to sentences
        self.export: Callable[[Any], Mapping[str, str | bytes]] | None = None  # to more files
        self.tables: dict[str, Table] = {}  # saved with the results, the same for every run
        self.agents: dict[Node, list[Agent]] = {}
        self._unplayed: Policy | None = None
        for node in nodes:
            self.add(node)

    def __deepcopy__(self, _: object) -> Self:
        return self  # a copy of a policy or a model still refers to the run's own world

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.fixed_in_run and "env" in self.__dict__:
            raise InputError(f"{name} cannot be assigned during a run")
        object.__setattr__(self, name, value)

    # Building.

    def add[AnyNode: Node](self, node: AnyNode) -> AnyNode:
        """Put a node in, and return it."""
        self.refuse_during_run("add nodes in build(); a latecomer starts with online = False")
        if not isinstance(node, Node):
            raise InputError(f"add() takes a node such as Node('relay'), not {node!r}")
        name = getattr(node, "name", None)
        if not (isinstance(name, str) and name):
            raise InputError("a node needs a name; call super().__init__(name) in its __init__")
        if name in self.nodes:
            raise InputError(f"there is already a node named {name!r}")
        self.nodes[name] = node
        return node

    def __getitem__(self, name: str) -> Any:
        """The node of that name."""
        if name not in self.nodes:
            raise unknown("node", name, self.nodes)
        return self.nodes[name]

    def add_policies(self, policies: Mapping[str, Policy], compared: bool = True) -> None:
        """Offer policies by name. Unless `compared`, they run only when asked for."""
        self.refuse_during_run("add policies in build()")
        for name, policy in policies.items():
            if not isinstance(policy, Policy):
                raise InputError(f"policy {name!r} must be an object such as desim.UCB()")
            self.policies[name] = policy
            if compared and name not in self.compared:
                self.compared.append(name)

    def add_metric(
        self,
        name: str,
        function: Callable[[Trace], float],
        lower_is_better: bool = False,
        headline: bool = False,
    ) -> None:
        """Measure each run with `function`, which gets its trace and returns a number."""
        self.refuse_during_run("add metrics in build()")
        if not (isinstance(name, str) and name and callable(function)):
            raise InputError("add_metric() takes a name, and a function of a run")
        if name in (*self.metrics, "policy", "run"):
            raise InputError(f"there is already a metric or a column named {name!r}")
        self.key_metrics.insert(len(self.metrics), name)
        self.metrics[name] = function
        if lower_is_better:
            self.lower_is_better.append(name)
        if headline:
            self.key_metrics += filter(None, [self.headline])
            self.headline = name

    # The timed script. Lines may also be added while the world runs.

    def at(
        self,
        time_s: float,
        action: Callable[..., object],
        *args: Any,
        label: str = "",
        **kwargs: Any,
    ) -> None:
        """Call `action` at a simulated time, as in `network.at(300, network["bs1"].fail)`."""
        self.script.at(time_s, Cue(action, args, kwargs, label))

    def every(
        self,
        period_s: float | Callable[[], float],
        action: Callable[..., object],
        *args: Any,
        label: str = "",
        **kwargs: Any,
    ) -> None:
        """Call `action` after each period. A function gives each period anew, say at random."""
        self.script.every(period_s, Cue(action, args, kwargs, label))

    def when(
        self,
        condition: Condition,
        action: Callable[..., object],
        *args: Any,
        label: str = "",
        **kwargs: Any,
    ) -> None:
        """Call `action` each time that a condition, such as `uav.charge_below(0.3)`, sets in."""
        self.script.when(condition, Cue(action, args, kwargs, label))

    def wait(self, seconds: float) -> Activity:
        """For a generator of the script: `yield from world.wait(60)`."""
        return wait(self.env, seconds)

    @property
    def now(self) -> float:
        """The simulated time in seconds."""
        return self.env.now if "env" in self.__dict__ else 0.0

    @cached_property
    def rng(self) -> np.random.Generator:
        """The script's own random stream in this run."""
        if "env" not in vars(self):
            raise InputError("to draw while building, write build(settings, rng)")
        return self.stream("the script")

    # What its nodes call.

    @cached_property
    def medium(self) -> Medium:
        """The air between its nodes."""

        def fades() -> Substreams:
            return Substreams(int(self.stream("the fading").integers(2**63)))

        return Medium(Air(self.env, self.bandwidth_mhz, self.coherence_s, fades))

    @cached_property
    def contacts(self) -> Contacts:
        """Who is in range of whom. They are solved only once something asks."""
        return Contacts(self.env, self.nodes.values())

    def post(
        self, source: Node, destination: Any, mbit: float, within_s: float, priority: float
    ) -> None:
        """Create a message."""
        raise NotImplementedError

    def backhaul_of(self, node: Node) -> list[Node]:
        """The node's backhaul, then that one's, and so on."""
        chain = [node]
        while (name := chain[-1].backhaul) is not None:
            try:
                chain.append(self.node(name))
            except InputError as error:
                raise InputError(f"the backhaul of {chain[-1].name!r}: {error}") from None
            if chain[-1] in chain[:-1]:
                names = " → ".join(node.name for node in chain)
                raise InputError(f"a backhaul leads back to itself: {names}")
        return chain[1:]

    @property
    def compared_policy(self) -> Policy:
        """The policy under comparison."""
        if self.env.policy not in self.policies:
            raise InputError("give the agent a policy, or call add_policies() in build()")
        return self.policies[self.env.policy]

    def player(self, policy: Policy) -> Policy:
        """An unplayed copy of a policy, for one agent.

        An undeclared policy under comparison is itself the first, so that a metric can read it.
        """
        if policy.batched or policy is not self.policies.get(self.env.policies[0]):
            return copy.deepcopy(policy)
        if self._unplayed:
            return copy.deepcopy(self._unplayed)
        self._unplayed = copy.deepcopy(policy)
        return policy

    def node(self, node: Device | str) -> Node:
        """One of its nodes, given as itself or by name."""
        if not isinstance(node, Device):
            return self[node]  # type: ignore[no-any-return]
        if self.nodes.get(node.name) is not node:
            raise InputError(f"node {node.name!r} is not in this world; add() it in build()")
        return self.nodes[node.name]

    def stream(self, *owner: str | int) -> np.random.Generator:
        """A random stream of this run."""
        if self.run is None:
            raise InputError("a scenario that declares shared=True cannot draw random numbers")
        return stream(self.seed, self.run, *owner)

    def listen(self, node: Node) -> None:
        """Called when a node begins to pay for its traffic, or to read it."""

    def check_new_channel(self, node: Node) -> None:
        """Called when a node is given a channel during the run. It may refuse that."""

    # What an experiment calls.

    @property
    def decisions(self) -> float:
        """About how many decisions one policy makes in one run."""
        return 0

    @property
    def traced_decisions(self) -> float:
        """About how many of them a trace holds."""
        return self.decisions

    @property
    def trace_end_s(self) -> float:
        """Where a trace ends."""
        return math.inf

    @property
    def runs_per_batch(self) -> int:
        """How many runs make one task. It must not depend on the number of workers."""
        return 25

    @property
    def shape(self) -> Hashable:
        """What worlds must have in common to share a clock. By default each has its own."""
        return self

    def check(self) -> None:
        """Refuse a world that cannot run, and note what is likely a mistake."""
        self.prepare()
        if not (self.policies or self.decisions):
            self.compared = [NO_POLICY]
        self.notes += [
            f"'{cue}' at {time_s:g} s comes after the run has ended"
            for time_s, cue in self.script.timed
            if time_s >= self.duration_s
        ]

    def prepare(self) -> None:
        """Settle what `build` has left open, and refuse parts that cannot run."""
        require("duration_s", self.duration_s, 1e-6, math.inf if self.ends_itself else 1e13)
        if self.bandwidth_mhz is not None:
            require("bandwidth_mhz", self.bandwidth_mhz, 1e-9, 1e9)
        require("coherence_s", self.coherence_s, 1e-6, 1e9)
        self.headline = self.headline or "energy_j"
        if not self.nodes:
            raise InputError("a world needs at least one node")
        for node in self.nodes.values():
            node.check_parts()
            if node.backhaul is not None:
                self.backhaul_of(node)

    def look_ahead(self, policies: Sequence[str], rehearse: Rehearse) -> None:
        """Before the start, learn what an oracle needs from a trial run of like worlds."""

    def start(self, clock: Clock, seed: int, run: int | None, traced_s: float) -> None:
        """Start the nodes and the script on a clock."""
        self.refuse_during_run("make the world inside build(): each run needs a new one")
        self.seed = seed
        self.run = run
        self.traced_s = traced_s
        self.env = clock
        for node in self.nodes.values():
            node.join(self)
        self.script.begin(clock, traced_s)

    def lead(
        self, worlds: Sequence[Self], runs: range, kept: Sequence[int]
    ) -> AbstractContextManager[None]:
        """As the first of the worlds on a clock, hold what they share while they run.

        The history of the `kept` runs is needed afterwards.
        """
        return nullcontext()

    @property
    def end(self) -> float | simpy.Event:
        """When the run is over."""
        return self.duration_s

    def finish(self) -> None:
        """End all activities, so that the ledgers hold them."""
        for node in self.nodes.values():
            node.meter.stop_all()

    def measure(self, worlds: Sequence[Self], policy: str) -> Record:
        """A policy's built-in metrics in the finished worlds that this one led."""
        used_j = [sum(node.used_j for node in world.nodes.values()) for world in worlds]
        return Record([{"energy_j": np.array(used_j, float)}])

    def more_metrics(self) -> dict[str, float]:
        """Those that only some runs have, such as of messages."""
        return {}

    def choices(self, run: int, policy: str) -> list[Table]:
        """The parts of a traced run's `choices.csv`."""
        return [agent.choices() for agents in self.agents.values() for agent in agents]

    def more_schedule(self, run: int, policy: str) -> list[Table]:
        """Rows of a traced run's `schedule.csv` that are in no node's ledger."""
        return []

    def more_tables(self, run: int, policy: str) -> dict[str, Callable[[], Table]]:
        """How to make the tables that this kind of world adds to a traced run."""
        return {}

    def track_with_ground(self, track: Array) -> Array:
        """A node's rows of time, x, y and z, and one of the ground below if the world has any."""
        return track

    def summarise(self, sums: Table, runs: int) -> dict[str, Table]:
        """The tables that follow from a record's `sums` over all runs."""
        return {}

    def absorb(self, other: BaseWorld) -> None:
        """Take over another world's nodes and script, and all that is added to it later."""
        for node in other.nodes.values():
            self.add(node)
        self.script.absorb(other.script)
        other.nodes = self.nodes
        other.script = self.script

    def refuse_during_run(self, advice: str) -> None:
        """Raise `advice` as an error once the world has started."""
        if self.script.has_begun:
            raise InputError(advice)
