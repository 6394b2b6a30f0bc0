"""Both papers in one world: a mission whose UAVs forward what they collect over a backhaul."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import networkx as nx
import numpy as np

from desim.core.errors import InputError, require
from desim.core.records import Record, Table
from desim.kernel.node import Node
from desim.missions.fleet import Visit
from desim.missions.mission import Mission
from desim.missions.uav import MissionUAV
from desim.models.policies.base import Policy
from desim.network.network import Network
from desim.network.selection import Selection
from desim.network.slots import SlottedWorld


@dataclass(slots=True)
class _Parcel:
    """One visit's messages, on board a UAV."""

    visit: Visit
    sent_mbit: float = 0.0


class RelayedMission(Mission, SlottedWorld):
    """A request counts as served once its message has got through the backhaul.

    The UAVs are the users of the `backhaul` network, whose nodes and script become the mission's.
    Their agents play its policy named `policy`, and they get `share` of a link's rate.
    """

    def __init__(
        self, graph: nx.Graph[Any], *, backhaul: Network, policy: str, share: float, **parts: Any
    ) -> None:
        super().__init__(graph, **parts)
        require("share", share, 0, 1)
        self.backhaul = backhaul
        self.backhaul_policy = policy
        self.share = share
        self.absorb(backhaul)
        self.key_metrics[:0] = ["undelivered", "mean_delay_s"]
        self.lower_is_better += ["undelivered", "mean_delay_s", "backhaul_outage_share"]

    @property
    def users(self) -> Sequence[Node]:
        return self.uavs

    @property
    def link_policies(self) -> Mapping[str, Policy]:
        return self.backhaul.policies

    def prepare(self) -> None:
        if not (self.arms and self.backhaul.bandwidth_mhz):
            raise InputError("a backhaul needs a bandwidth, and at least one node with a channel")
        if self.backhaul.metrics:
            raise InputError("add metrics to the mission, and not to its backhaul")
        self.bandwidth_mhz = self.backhaul.bandwidth_mhz
        plan = self.backhaul.plan_slots()
        self.link_slots = replace(plan, policy=self.backhaul_policy, activity="backhaul")
        super().prepare()

    @property
    def traced_decisions(self) -> float:
        return self.decisions + self.link_slots.count * len(self.uavs)

    @contextmanager
    def lead(self, worlds: Sequence[Self], runs: range, kept: Sequence[int]) -> Iterator[None]:
        self._parcels = {uav: deque[_Parcel]() for uav in self.uavs}
        self._carried_mbit: list[list[float]] = []  # by slot and UAV, if the run is traced
        self._delay_s = 0.0
        with super().lead(worlds, runs, kept):
            self._selection.after_slot.append(partial(self._forward, self._selection))
            yield

    def arrive(self, uav: MissionUAV, cluster: int) -> Visit:
        visit = super().arrive(uav, cluster)
        visit.served = 0
        self._parcels[uav].append(_Parcel(visit))
        return visit

    def measure(self, worlds: Sequence[Self], policy: str) -> Record:
        record = super().measure(worlds, policy)
        links = self.tallies[policy].by_column()
        served = sum(visit.served for visit in self.visits)
        metrics = {
            "undelivered": sum(visit.service.requests for visit in self.visits) - served,
            "mean_delay_s": self._delay_s / served if served else math.nan,
            "backhaul_mbps": links["throughput_bps_hz"].mean() * self._share_mhz,
            "backhaul_outage_share": links["outage_share"].mean(),
        }
        record.metrics.update({name: np.array([value]) for name, value in metrics.items()})
        return record

    def more_tables(self, run: int, policy: str) -> dict[str, Callable[[], Table]]:
        def backhaul() -> Table:
            return self.tallies[policy].choices(run) | {
                "carried_mbit": np.transpose(self._carried_mbit).ravel()
            }

        return super().more_tables(run, policy) | {"backhaul": backhaul}

    @property
    def _share_mhz(self) -> float:
        return self.share * (self.bandwidth_mhz or 0.0)

    def _forward(self, selection: Selection) -> None:
        slot_s = selection.links.slots.slot_s
        rates_bps_hz = selection.rates[selection.links.row, 0].tolist()
        carried_mbit = [
            self._send(parcels, rate * self._share_mhz * slot_s, slot_s) if parcels else 0.0
            for parcels, rate in zip(self._parcels.values(), rates_bps_hz, strict=True)
        ]
        if self.now <= self.traced_s:
            self._carried_mbit.append(carried_mbit)

    def _send(self, parcels: deque[_Parcel], room_mbit: float, slot_s: float) -> float:
        """First in, first out. A visit's requests get through in step with its whole messages."""
        message_mbit = self.radio.message_mbit
        carried_mbit = 0.0
        while parcels and carried_mbit < room_mbit:
            parcel = parcels[0]
            visit = parcel.visit
            if self.now < visit.time_s + visit.service.seconds:
                break  # the UAV is still collecting it
            messages = len(visit.service.residents)
            left_mbit = messages * message_mbit - parcel.sent_mbit
            if left_mbit <= room_mbit - carried_mbit:
                carried_mbit += left_mbit
                served = visit.service.requests
                parcels.popleft()
            else:
                parcel.sent_mbit += room_mbit - carried_mbit
                carried_mbit = room_mbit
                served = visit.service.requests * int(parcel.sent_mbit / message_mbit) // messages
            self._delay_s += (served - visit.served) * (self.now + slot_s - visit.time_s)
            visit.served = served
        return carried_mbit
