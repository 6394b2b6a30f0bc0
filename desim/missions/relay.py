"""Both papers in one world: a mission whose UAVs pass on what they collect over a backhaul."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import networkx as nx
import numpy as np

from desim.core.errors import InputError, require
from desim.core.records import Record, Table
from desim.kernel.link import Link
from desim.kernel.node import Node
from desim.messages.classic import Direct
from desim.messages.fates import Post
from desim.messages.office import MOST_COPIES, Office
from desim.missions.demand import WaitingDemand
from desim.missions.fleet import Visit
from desim.missions.mission import Mission
from desim.missions.uav import MissionUAV
from desim.models.mobility.base import Fixed
from desim.models.policies.base import Policy
from desim.network.network import Network
from desim.network.selection import Selection
from desim.network.slots import SlottedWorld

HOME = "base"  # the node that takes the messages which are carried home


class _SlotLink(Link):
    """A UAV's link to the node that its agent has picked, at the rate that the slot gives it."""

    slot_mbps = 0.0
    is_up = True

    def check(self, now_s: float) -> float:
        self.is_up = not self.sender.node.down and self.receiver.node.available
        return math.inf

    @property
    def bandwidth_mhz(self) -> float:
        return self._air.bandwidth_mhz or 1.0

    def rate_mbps(self, interference: float) -> float:
        return self.slot_mbps


class RelayedMission(Mission, SlottedWorld):
    """A request counts as served once its message is out: by backhaul, or carried to the base.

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
        self.router = Direct()
        self.absorb(backhaul)
        self.key_metrics[:0] = ["undelivered", "latency_s"]
        self.lower_is_better += ["undelivered", "mean_delay_s", "backhaul_outage_share"]
        self.lower_is_better += ["delivered_late", "longest_wait_in_day_s"]

    @property
    def users(self) -> Sequence[Node]:
        return self.uavs

    @property
    def link_policies(self) -> Mapping[str, Policy]:
        return self.backhaul.policies

    @property
    def traced_decisions(self) -> float:
        return self.decisions + self.link_slots.count * len(self.uavs)

    @cached_property
    def office(self) -> Office:
        """Its messages. A UAV's contacts are its backhaul, and the base when it lands there."""
        return Office(self, self.played_router, without=self.uavs)

    def prepare(self) -> None:
        if not (self.arms and self.backhaul.bandwidth_mhz):
            raise InputError("a backhaul needs a bandwidth, and at least one node with a channel")
        if self.backhaul.metrics:
            raise InputError("add metrics to the mission, and not to its backhaul")
        if HOME not in self.nodes:
            self.add(Node(HOME, mobility=Fixed(*self.base)))
        self.bandwidth_mhz = self.backhaul.bandwidth_mhz
        plan = self.backhaul.plan_slots()
        self.link_slots = replace(plan, policy=self.backhaul_policy, activity="backhaul")
        super().prepare()

    @contextmanager
    def lead(self, worlds: Sequence[Self], runs: range, kept: Sequence[int]) -> Iterator[None]:
        self._exits = frozenset([HOME, *(arm.name for arm in self.arms)])
        self._uplinks: dict[Node, _SlotLink] = {}
        self._on_board: dict[Post, Visit] = {}
        self._carried_mbit: list[list[float]] = []  # by slot and UAV, if the run is traced
        self._delays_s = np.zeros(len(self.graph))  # by cluster: from a visit to each delivery
        self._latencies_s = np.zeros(len(self.graph))  # the same, from each request
        self._late = np.zeros(len(self.graph), int)  # messages that took longer than revisit_s
        self._longest_s = 0.0  # that any took, from the start for a request raised before it
        self.office.fates.on_delivery = self._count
        with super().lead(worlds, runs, kept):
            assert self._selection
            self._selection.after_slot.append(partial(self._follow_slot, self._selection))
            yield

    def arrive(self, uav: MissionUAV, cluster: int) -> Visit:
        visit = super().arrive(uav, cluster)
        visit.served = 0
        collected = self.env.timeout(visit.service.seconds)
        collected.callbacks.append(lambda _: self._post_requests(uav, visit))
        return visit

    def landed(self, uav: MissionUAV) -> None:
        if uav.point == self.base:
            self.office.unload(uav.name, HOME)

    def finish(self) -> None:
        self._note_carried()
        super().finish()

    def measure(self, worlds: Sequence[Self], policy: str) -> Record:
        """The mission's, but with each wait going on until the request's message is out."""
        record = super().measure(worlds, policy)
        links = self.tallies[policy].by_column()
        undelivered = np.zeros(len(self.graph), int)
        extra_s = self._delays_s.copy()
        end_s = self.deadline_s if self.deadline_s < math.inf else self.now
        for visit in self.visits:
            undelivered[visit.cluster] += visit.service.requests - visit.served
            extra_s[visit.cluster] += (visit.service.requests - visit.served) * (
                end_s - visit.time_s
            )
        record.sums |= {"undelivered": undelivered, "latency_s": self._latencies_s}
        record.sums["delivered_late"] = self._late
        served = record.metrics["served"].item()
        metrics = {
            "undelivered": undelivered.sum(),
            "mean_delay_s": self._delays_s.sum() / (served or math.nan),
            "delivered_late": self._late.sum(),
            "longest_wait_in_day_s": self._longest_s,
            "backhaul_mbps": links["throughput_bps_hz"].mean() * self._share_mhz,
            "backhaul_outage_share": links["outage_share"].mean() if self.share else 1.0,
        }
        if "raised" in record.sums:
            counts = served + undelivered.sum(), record.sums["raised"].sum()
            for name, count in zip(("wait", "wait_all"), counts, strict=True):
                column = name.replace("wait", "waited") + "_s"
                record.sums[column] = record.sums[column] + extra_s
                metrics[f"mean_{name}_s"] = record.sums[column].sum() / (count or math.nan)
        record.metrics.update({name: np.array([value]) for name, value in metrics.items()})
        return record

    def summarise(self, sums: Table, runs: int) -> dict[str, Table]:
        tables = super().summarise(sums, runs)
        served = np.where(sums["served"], sums["served"], math.nan)
        tables["service"]["latency_s"] = sums["latency_s"] / served
        return tables

    def more_tables(self, run: int, policy: str) -> dict[str, Callable[[], Table]]:
        def backhaul() -> Table:
            carried_mbit = np.transpose(self._carried_mbit[1:]).ravel()
            return self.tallies[policy].choices(run) | {"carried_mbit": carried_mbit}

        return super().more_tables(run, policy) | {"backhaul": backhaul}

    @property
    def _share_mhz(self) -> float:
        return self.share * (self.bandwidth_mhz or 0.0)

    def _check_requests(self, people: float, seconds: float) -> None:
        super()._check_requests(people, seconds)
        if isinstance(self.demand, WaitingDemand):
            requests = people * seconds / self.demand.request_interval_s
            if requests > MOST_COPIES:
                raise InputError(
                    f"a run would raise about {requests:.2g} messages, and the limit is "
                    f"{MOST_COPIES:,}; raise request_interval_s, or lower patience_s or deadline_s"
                )

    def _post_requests(self, uav: MissionUAV, visit: Visit) -> None:
        """A message for each request that a visit has collected, with its share of the data."""
        service = visit.service
        if service.requests:
            mbit = self.radio.message_mbit * len(service.residents) / service.requests
            place = self.graph.names[visit.cluster]
            for raised_s in self.demand.raised_s(visit.cluster, visit.time_s, service.requests):
                post = self.office.post(uav, self._exits, mbit, origin=(place, raised_s))
                self._on_board[post] = visit

    def _count(self, post: Post) -> None:
        if visit := self._on_board.pop(post, None):
            visit.served += 1
            self._delays_s[visit.cluster] += self.now - visit.time_s
            self._latencies_s[visit.cluster] += self.now - post.first.created_s
            took_s = self.now - max(0.0, post.first.created_s)
            self._late[visit.cluster] += took_s > self.revisit_s
            self._longest_s = max(self._longest_s, took_s)

    def _follow_slot(self, selection: Selection) -> None:
        """Give each UAV a contact with the node that its agent has picked, at this slot's rate."""
        self._note_carried()
        row = selection.links.row
        picks = selection.arms[row, 0].tolist(), selection.rates[row, 0].tolist()
        for uav, arm, rate_bps_hz in zip(self.uavs, *picks, strict=True):
            rate_mbps = rate_bps_hz * self._share_mhz
            link = self._uplinks.get(uav)
            if link and not (rate_mbps and link.receiver.node is self.arms[arm]):
                self.office.disconnect(link.sender, self._uplinks.pop(uav).receiver)
                link = None
            if link:
                link.slot_mbps = rate_mbps
                for hop in link.sender.outgoing:
                    self.medium.refresh(hop)
            elif rate_mbps:
                self._connect_uplink(uav, self.arms[arm], rate_mbps)

    def _connect_uplink(self, uav: MissionUAV, node: Node, rate_mbps: float) -> None:
        # The slot has shared out the airtime, so each end has a port that is in nothing's way.
        ports = uav.port("backhaul", None), node.port(f"backhaul of {uav.name}", node.channel)
        there = self._uplinks[uav] = _SlotLink(self.medium.air, *ports, ports[1])
        there.slot_mbps = rate_mbps
        self.medium.watch(uav, node)
        self.office.connect(*ports, lambda: there, None)

    def _note_carried(self) -> None:
        """Close the row of the slot that has ended."""
        if self.now <= self.traced_s:
            links = [self._uplinks.get(uav) for uav in self.uavs]
            for link in filter(None, links):
                for hop in link.sender.outgoing:
                    hop.settle(self.now)
            self._carried_mbit.append([link.sent_mbit if link else 0.0 for link in links])
            for link in filter(None, links):
                link.sent_mbit = 0.0
