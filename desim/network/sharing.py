"""Where the users' links meet the rest of the medium: sends, broadcasts and backhauls.

Until any of those touches a cell, a user or their band, the users of a cell simply take equal
turns. From then on their rates are worked out here, for one run at a time.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.kernel.clock import Entangled
from desim.kernel.device import MAIN, Transceiver
from desim.kernel.medium import Medium
from desim.kernel.node import Node
from desim.kernel.transmissions import Flow
from desim.kernel.world import BaseWorld
from desim.models.radio.fading import rate
from desim.models.radio.sharing import airtime, sinr
from desim.network.links import NO_NODE, Band
from desim.network.selection import Selection


class Sharing:
    """The links of one run's users in the present slot, as the medium's standing links."""

    def __init__(
        self,
        world: BaseWorld,
        medium: Medium,
        cells: Sequence[Node],
        users: Sequence[Node],
        selection: Selection | None,
    ) -> None:
        self._world = world
        self._medium = medium
        self._cells = cells
        self._users = users
        self.selection = selection
        self.pilots: defaultdict[Hashable, list[Transceiver]] = defaultdict(list)
        for cell in cells:
            self.pilots[cell.band].append(cell.radios[MAIN])
        self.groups: set[Hashable] = {node.radios[MAIN] for node in (*cells, *users)}
        self.groups |= self.pilots.keys() - {None}
        self._chains = [[cell, *world.backhaul_of(cell)] for cell in cells]
        self._backhauls: dict[Node, Flow] = {}  # by the node that each leads to, while it is needed
        self._arms = np.full(len(users), NO_NODE)
        self._rates = np.zeros(len(users))
        self._carried = np.zeros(len(users))  # in this slot, in bit/Hz
        self._since_s = self._slot_s = 0.0

    # What the medium calls.

    def links(self) -> list[tuple[Transceiver, Transceiver]]:
        """The radios of each user that is connected, and of its cell."""
        if self.selection and self.selection.sharing is None:
            self._take_over(self.selection)
        pairs = zip(self._arms.tolist(), self._users, strict=True)
        return [
            (self._cells[arm].radios[MAIN], user.radios[MAIN])
            for arm, user in pairs
            if arm != NO_NODE
        ]

    def share(self, shares: list[float]) -> None:
        """Work out the users' rates from now on."""
        self._settle()
        self._rates = np.zeros(len(self._users))
        if shares and self.selection:
            links = self.selection.links
            cell = self._arms, links.row, 0, np.arange(len(self._users))
            heard = links.sinr[cell].astype(float)
            for band in links.bands:
                self._disturb(band, heard)
            self._rates[self._arms != NO_NODE] = shares
            self._rates *= rate(heard) * (1 if links.scale is None else links.scale[cell])
            self._limit_by_backhauls()

    # What the slots call.

    def prepare(self) -> None:
        """Before a slot opens, name the interferers that the users' agents should reckon with."""
        assert self.selection
        links = self.selection.links
        self._medium.settle()
        ours = {*self._cells, *self._users}
        for band in links.bands:
            rivals = self._medium.rivals(band.name, ours)
            links.disturb(band, [(self._world.node(r.node), c) for r, c in rivals.items()])

    def limits(self) -> Array:
        """The most that each cell's backhaul could carry alone, in the unit of the users' rates."""
        limits = np.full(len(self._cells), math.inf)
        for arm, chain in enumerate(self._chains):
            for node, hub in pairwise(chain):
                link = self._medium.fastest(self._medium.links(hub, node))
                rate_mbps = link.rate_mbps(0.0) if link.is_up else 0.0
                limits[arm] = min(limits[arm], rate_mbps / self._mhz(arm))
        return limits

    def open(self, arms: Array) -> Array:
        """Begin a slot with each user on one of the arms, and return their rates at its start."""
        self._arms = arms.copy()
        self._carried[:] = 0
        self._since_s = self._slot_s = self._world.now
        used = (self._chains[arm] for arm in np.unique(arms[arms != NO_NODE]))
        needed = {node: hub for chain in used for node, hub in pairwise(chain)}
        for node in [node for node in self._backhauls if node not in needed]:
            self._medium.stop(self._backhauls.pop(node))
        for node, hub in needed.items():
            if node not in self._backhauls:
                flow = Flow(self._world.env, self._medium.links(hub, node), math.inf)
                flow.is_duplex = True
                self._backhauls[node] = flow
                self.groups.add(flow.link.sender)
                self._medium.start(flow)
        self._medium.settle(standing_changed=True)
        return self._rates.copy()

    def close(self) -> Array:
        """The users' mean rates over the slot so far."""
        self._settle()
        seconds = self._since_s - self._slot_s
        return self._carried / seconds if seconds else self._rates

    def _take_over(self, selection: Selection) -> None:
        links = selection.links
        if len(links.runs) > 1 or len(self._world.env.policies) > 1:
            raise Entangled
        selection.sharing = self
        if links.slot >= 0 and selection.agents:  # until now, the slot had the usual rates
            self._arms = selection.arms[links.row, 0].copy()
            self._since_s = self._slot_s = links.now_s
            cell = self._arms, links.row, 0, np.arange(len(self._users))
            self._rates[self._arms != NO_NODE] = airtime(self.links())
            self._rates *= rate(links.sinr[cell]) * (
                1 if links.scale is None else links.scale[cell]
            )

    def _settle(self) -> None:
        self._carried += self._rates * (self._world.now - self._since_s)
        self._since_s = self._world.now

    def _disturb(self, band: Band, heard: Array) -> None:
        """Put the SINR with those who are on the air now in place of that at the slot's start."""
        assert self.selection
        links = self.selection.links
        others = [
            one for one in self._medium.emissions(band.name) if one.radio.node not in self._cells
        ]
        if links.snr is None or not (others or band.rivals):
            return
        powers = {
            one[:2]: links.power(self._world.node(one.radio.node), one.owner.channel)
            for one in others
            if one.owner.channel
        }
        snr = links.snr[:, links.row, 0].astype(float)
        of_cells = snr[band.arms].sum(axis=0)
        for user in np.flatnonzero(np.isin(self._arms, band.arms)).tolist():
            arm = self._arms.item(user)
            ends = self._cells[arm], self._users[user]
            rivals = {one.radio: powers[one[:2]][user] for one in others if one.disturbs(ends)}
            heard[user] = sinr(
                snr[arm, user], of_cells[user] - snr[arm, user] + sum(rivals.values())
            )

    def _limit_by_backhauls(self) -> None:
        """Scale down the users behind each backhaul to what it carries, the outermost first."""
        for node in sorted(self._backhauls, key=lambda node: -len(self._world.backhaul_of(node))):
            arms = [arm for arm, chain in enumerate(self._chains) if node in chain]
            wanted_mbps = sum(self._rates[self._arms == arm].sum() * self._mhz(arm) for arm in arms)
            if wanted_mbps > (carried_mbps := self._backhauls[node].rate_mbps):
                self._rates[np.isin(self._arms, arms)] *= carried_mbps / wanted_mbps

    def _mhz(self, arm: int) -> float:
        """The bandwidth that the rates of a cell's users are given in."""
        cell = self._cells[arm]
        if mhz := self._world.bandwidth_mhz or getattr(cell.channel, "bandwidth_mhz", None):
            return float(mhz)
        raise InputError(f"the backhaul of {cell.name!r} needs a bandwidth_mhz in the network")
