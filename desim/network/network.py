"""Node selection: in each slot, each user's agent picks one node to connect to."""

from collections.abc import Iterable, Sequence
from typing import Any

from desim.core.errors import InputError, require
from desim.kernel.node import Node
from desim.network.links import Slots
from desim.network.nodes import User
from desim.network.slots import SlottedWorld

_SLOT_SETTINGS = {"slots", "slot_s", "reward_cap", "handover_s", "coverage_db", "link_policy"}


class Network(SlottedWorld):
    """Users, and the nodes with a channel that they choose among, for `slots` slots.

    A reward is certain at a rate of `reward_cap`; by default, at the best that the user has had.
    With `bandwidth_mhz`, each link's rate is scaled by its channel's own bandwidth over that one,
    so that links are compared in bit/s. With `link_policy`, users always play the policy of that
    name, and the policies under comparison are left to the agents of other nodes.
    """

    step = "slot"
    fixed_in_run = SlottedWorld.fixed_in_run | _SLOT_SETTINGS

    def __init__(
        self,
        nodes: Iterable[Node] = (),
        *,
        slots: int = 1000,
        slot_s: float = 1.0,
        reward_cap: float | None = None,
        handover_s: float = 0.0,
        bandwidth_mhz: float | None = None,
        coverage_db: float = 0.0,
        link_policy: str | None = None,
        **world: Any,
    ) -> None:
        self.slots = slots
        self.slot_s = slot_s
        self.reward_cap = reward_cap
        self.handover_s = handover_s
        self.coverage_db = coverage_db
        self.link_policy = link_policy
        self.plan_slots()
        super().__init__(nodes, bandwidth_mhz=bandwidth_mhz, **world)
        self.key_metrics = ["throughput_bps_hz", "regret", "handovers", "fairness"]
        self.lower_is_better += ["regret", "handovers", "outage_share"]

    @property
    def users(self) -> Sequence[Node]:
        return [node for node in self.nodes.values() if isinstance(node, User)]

    def plan_slots(self) -> Slots:
        """Its slot settings, checked."""
        require("slots", self.slots, 1, 10_000_000)
        require("slot_s", self.slot_s, 1e-6, 1e6)
        require("handover_s", self.handover_s, 0, self.slot_s)
        require("coverage_db", self.coverage_db, -300, 300)
        if self.reward_cap is not None:
            require("reward_cap", self.reward_cap, 1e-9, 1e30)
        if self.slots != int(self.slots):
            raise InputError(f"slots must be a whole number, not {self.slots!r}")
        return Slots(
            int(self.slots),
            self.slot_s,
            self.reward_cap,
            self.handover_s,
            self.coverage_db,
            self.link_policy,
        )

    def prepare(self) -> None:
        self.link_slots = self.plan_slots()
        self.duration_s = self.link_slots.count * self.slot_s
        if self.users:
            self.headline = self.headline or "throughput_bps_hz"
        super().prepare()
