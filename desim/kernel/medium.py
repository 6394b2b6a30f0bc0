"""The medium: it owns all transmissions, and works their rates out again only when they change.

A transfer is a flow, with no packets. Flows share each radio's time max–min fairly, and those in
one band interfere. A steady link needs no ticks: one timer stands for the last bit.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from desim.core.errors import InputError, unknown
from desim.core.units import Array
from desim.kernel.clock import ALARM, Timer
from desim.kernel.device import Device, Transceiver
from desim.kernel.link import LONGEST_STEP_S, Air, Link
from desim.kernel.transmissions import Broadcast, Emission, Flow
from desim.models.radio import interference
from desim.models.radio.channels import Channel, Path
from desim.models.radio.sharing import airtime, mean_snr, own_fade, sinr

_ROUNDING = 1e-12  # of the time so far
_STANDING = object()  # the group of all flows that touch a standing link


class Standing(Protocol):
    """Links that always have data to carry, and are kept outside the medium."""

    groups: set[Hashable]  # their radios, and their bands
    pilots: defaultdict[Hashable, list[Transceiver]]  # by band: radios that are always on the air

    def links(self) -> list[tuple[Transceiver, Transceiver]]:
        """The ends of those that there are now."""

    def share(self, shares: list[float]) -> None:
        """Take their new shares of the airtime, and any change in the interference."""


class Medium:
    """The air between one world's radios."""

    def __init__(self, air: Air) -> None:
        self.air = air
        self.standing: Standing | None = None
        self._clock = air.clock
        # Flows that can affect each other are in a group: that of a radio, or of a band.
        self._groups: defaultdict[Hashable, dict[Flow, None]] = defaultdict(dict)
        self._broadcasts: dict[Transceiver, Broadcast] = {}
        self._changed: dict[Hashable, None] = {}  # groups
        self._choices: dict[tuple[Device, Device, str | None], list[Link]] = {}

    # Links.

    def link(
        self, sender: Transceiver, receiver: Transceiver, owner: Transceiver | None = None
    ) -> Link:
        """The link over the channel of `owner`: by default the sender's, or else the receiver's."""
        owner = owner or (sender if sender.channel else receiver)
        if (link := sender.links.get((receiver, owner))) is None:
            link = sender.links[receiver, owner] = Link(self.air, sender, receiver, owner)
            self.watch(sender.node, receiver.node)
        return link

    def watch(self, *nodes: Device) -> None:
        """Follow the changes of some nodes from now on."""
        for node in nodes:
            node.watchers[self._node_changed] = None

    def links(self, one: Device, other: Device, radio: str | None = None) -> list[Link]:
        """The links by which a node could send to another, on any radio or on a named one."""
        if (links := self._choices.get((one, other, radio))) is None:
            pairs = _pairs(one, other, radio)
            links = self._choices[one, other, radio] = [self.link(*pair) for pair in pairs]
        return links

    def fastest(self, links: Sequence[Link]) -> Link:
        """Of those that are up, the one with the best expected rate when it is alone."""
        now_s = self._clock.now
        for link in links:
            link.check(now_s)
        usable = [link for link in links if link.is_up] or links[:1]
        if len(usable) == 1:
            return usable[0]
        return max(usable, key=lambda link: _expected_rate([link], now_s) * link.bandwidth_mhz)

    def expected_rate(self, link: Link) -> float:
        """A link's mean bit/s/Hz now, with the interference of those who are on the air."""
        self.settle()
        link.check(self._clock.now)
        if not link.is_up:
            return 0.0
        return _expected_rate(
            [link, *self._rivals(link, self.emissions(link.band))], self._clock.now
        )

    def emissions(self, band: Hashable) -> list[Emission]:
        """All that is on the air in a band. No band is a band to itself, and has nothing in it."""
        if band is None:
            return []
        pilots = self.standing.pilots.get(band, ()) if self.standing else ()
        found = [Emission(radio, radio) for radio in pilots if radio.node.available]
        found += [one.emission for radio, one in self._broadcasts.items() if radio.band == band]
        links = (flow.link for flow in self._groups[band] if flow.share)
        found += [Emission(link.sender, link.owner, link.receiver.node) for link in links]
        return [one for one in found if one.owner.channel and not one.radio.node.down]

    def rivals(self, band: Hashable, ends: Collection[Device]) -> dict[Transceiver, Channel]:
        """The radios that interfere with all links among some nodes, and their channels."""
        found = _rivals(self.emissions(band), ends)
        return {radio: owner.channel for radio, owner in found.items() if owner.channel}

    def interference(self, radio: Transceiver, places_m: Array, rng: np.random.Generator) -> Array:
        """The power over the noise at some places, from all but `radio` in its band."""
        self.settle()
        total = np.zeros(places_m.shape[1])
        for rival, channel in self.rivals(radio.band, [radio.node]).items():
            path = Path.between(np.reshape(rival.node.position, (3, 1)), places_m, self._clock.now)
            snr = mean_snr(channel.snr_on(path), total.shape, rival.node.extra_loss_db)
            total += snr * own_fade(channel, path, rng, total.shape)
        return total

    # Flows.

    def start(self, flow: Flow) -> None:
        """Put a flow on the air."""
        if len(flow.links) > 1:
            flow.link = self.fastest(flow.links)
        if self._join(flow):
            self._go_alone(flow)
        else:
            self._touch(self._groups_of(flow.link))
        flow.link.sender.account()

    def stop(self, flow: Flow) -> None:
        """Take a flow off the air, unless it has ended."""
        if flow in flow.link.sender.outgoing:
            flow.timer = None
            flow.settle(self._clock.now)
            self._leave(flow)
            if flow.on_end:
                flow.on_end(flow)
            flow.link.sender.account()

    def refresh(self, flow: Flow) -> None:
        """Work a flow's rate out again, since its link has changed."""
        self._touch(self._groups_of(flow.link))

    # Broadcasts.

    def start_broadcast(self, broadcast: Broadcast) -> None:
        """Put a broadcast on the air. The radio's flows pause meanwhile."""
        radio = broadcast.emission.radio
        if radio in self._broadcasts:
            raise InputError("a radio can make only one broadcast at a time; use add_radio()")
        broadcast.since_s = self._clock.now
        self._broadcasts[radio] = broadcast
        self.watch(radio.node)
        self._touch([radio, radio.band])

    def stop_broadcast(self, broadcast: Broadcast) -> None:
        """Take a broadcast off the air, unless it has ended."""
        radio = broadcast.emission.radio
        if self._broadcasts.get(radio) is not broadcast:
            return
        broadcast.settle(self._clock.now)
        broadcast.timer = None
        del self._broadcasts[radio]
        radio.is_broadcasting = False
        radio.account()
        self._touch([radio, radio.band])

    def occupy(self, radio: Transceiver, seconds: float) -> None:
        """Have a radio be on the air from now for so long, and no longer, with nobody listening."""
        if earlier := self._broadcasts.get(radio):
            self.stop_broadcast(earlier)
        if seconds:
            broadcast = Broadcast(Emission(radio, radio), [], 0.0)
            self.start_broadcast(broadcast)
            Timer(self._clock, seconds).callbacks.append(lambda _: self.stop_broadcast(broadcast))

    # Working out the rates.

    def settle(self, standing_changed: bool = False) -> None:
        """Take in all changes of this instant."""
        if not (self._changed or standing_changed):
            return
        if standing_changed:
            self._changed[_STANDING] = None
        flows, groups = self._affected()
        now_s = self._clock.now
        until_s = {}
        for flow in flows:
            flow.settle(now_s)
            until_s[flow] = min([link.check(now_s) for link in flow.links])
            if len(flow.links) > 1 and (link := self.fastest(flow.links)) is not flow.link:
                self._switch(flow, link)
        standing = self.standing.links() if self.standing and _STANDING in groups else []
        ends = [flow.radios if flow.link.is_up else () for flow in flows] + standing
        shares = self._shares(ends)
        for flow, share in zip(flows, shares, strict=False):
            flow.share = share
        emissions: dict[Hashable, list[Emission]] = {}
        for flow, steady_s in until_s.items():
            link = flow.link
            disturbance = 0.0
            if flow.share and link.band is not None:
                if link.band not in emissions:
                    emissions[link.band] = self.emissions(link.band)
                for rival in self._rivals(link, emissions[link.band]):
                    steady_s = min(steady_s, rival.update(now_s))
                    disturbance += rival.snr
            self._pace(flow, flow.share and flow.share * link.rate_mbps(disturbance), steady_s)
            link.sender.account()
        for broadcast in self._broadcasts.values():
            self._listen(broadcast)
        if self.standing and _STANDING in groups:
            self.standing.share(shares[len(flows) :])

    def _affected(self) -> tuple[list[Flow], set[Hashable]]:
        """The flows that the changes can reach, and their groups."""
        waiting = list(self._changed)
        self._changed.clear()
        groups: set[Hashable] = {None}
        flows: dict[Flow, None] = {}
        while waiting:
            if (group := waiting.pop()) not in groups:
                groups.add(group)
                if self.standing and group in self.standing.groups:
                    waiting.append(_STANDING)
                for flow in self._groups.get(group, ()):
                    flows[flow] = None
                    waiting += self._groups_of(flow.link)
        return list(flows), groups

    def _shares(self, ends: list[Any]) -> list[float]:
        """The airtime of flows with these radios. One without any, or at a busy one, has none."""
        if busy := self._broadcasts.keys():
            ends = [radios if busy.isdisjoint(radios) else () for radios in ends]
        return airtime(ends)

    def _go_alone(self, flow: Flow) -> None:
        """Work out a flow that no other can affect, which is the usual case."""
        link = flow.link
        until_s = link.check(self._clock.now)
        flow.share = float(link.is_up)
        self._pace(flow, link.rate_mbps(0.0) if link.is_up else 0.0, until_s)

    def _pace(self, flow: Flow, rate_mbps: float, steady_s: float) -> None:
        """Set a flow's rate, which holds until `steady_s`, and its timer."""
        now_s = self._clock.now
        flow.rate_mbps = rate_mbps
        wait_s = (steady_s if steady_s < flow.deadline_s else flow.deadline_s) - now_s
        if flow.link.receiver.node.reads_traffic and rate_mbps:
            wait_s = min(wait_s, LONGEST_STEP_S)
        if flow.needs_link and not flow.link.is_up:
            flow.deadline_s = now_s
            wait_s = 0.0
        needed_s = flow.left_mbit / rate_mbps if rate_mbps else math.inf
        # The timer says when a flow ends, since its last bits may round to no time at all.
        flow.is_due = needed_s <= wait_s + _ROUNDING * now_s and needed_s < math.inf
        flow.timer = None
        if flow.is_due or wait_s < math.inf:
            flow.timer = timer = Timer(self._clock, max(0.0, needed_s if flow.is_due else wait_s))
            timer.subject = flow
            timer.callbacks.append(self._wake)

    def _wake(self, timer: Any) -> None:
        flow = timer.subject
        if timer is not flow.timer:
            return
        now_s = self._clock.now
        if flow.is_due or now_s >= flow.deadline_s * (1 - _ROUNDING):
            flow.happen(flow.is_due, flow.link.light_s(now_s) if flow.is_due else 0.0)
            self.stop(flow)
        elif self._is_alone(flow):
            flow.settle(now_s)
            self._go_alone(flow)
        else:
            self.refresh(flow)

    def _listen(self, broadcast: Broadcast) -> None:
        """Work out who hears a broadcast from now on."""
        now_s = self._clock.now
        broadcast.settle(now_s)
        broadcast.emission.radio.account()
        emissions = self.emissions(broadcast.emission.radio.band) if broadcast.links else []
        until_s = math.inf
        broadcast.hearing = []
        for link in broadcast.links:
            steady_s = link.check(now_s)
            radio = link.receiver
            is_deaf = radio in self._broadcasts or any(flow.share for flow in radio.outgoing)
            if link.is_up and not is_deaf:
                rivals = self._rivals(link, [one._replace(peer=None) for one in emissions])
                if link.band is None:  # with no band to disturb, two calls to one radio still clash
                    calls = (other.audience.get(radio) for other in self._broadcasts.values())
                    rivals = [call for call in calls if call and call is not link and call.is_up]
                until_s = min(until_s, steady_s, *(rival.update(now_s) for rival in rivals))
                if sinr(link.snr, sum(rival.snr for rival in rivals)) >= broadcast.least_sinr:
                    broadcast.hearing.append(link)
        broadcast.timer = None
        if until_s < math.inf:
            broadcast.timer = Timer(self._clock, until_s - now_s)
            broadcast.timer.subject = broadcast
            broadcast.timer.callbacks.append(self._listen_again)

    def _listen_again(self, timer: Timer) -> None:
        if timer is timer.subject.timer:
            self._touch(())

    def _rivals(self, link: Link, emissions: Iterable[Emission]) -> list[Link]:
        """The links from those who interfere with a link to its receiver."""
        rivals = _rivals(emissions, link.nodes)
        return [self.link(radio, link.receiver, owner) for radio, owner in rivals.items()]

    # Keeping the groups.

    def _groups_of(self, link: Link) -> list[Hashable]:
        groups: list[Hashable] = [link.sender, link.receiver]
        if link.band is not None:
            groups.append(link.band)
        if self.standing and not self.standing.groups.isdisjoint(groups):
            groups.append(_STANDING)
        return groups

    def _is_alone(self, flow: Flow) -> bool:
        """Whether no other transmission can affect a flow, nor it any other."""
        for group in flow.link.groups:
            if len(group) > 1:
                return False
        if self._broadcasts or self._changed or len(flow.links) > 1:
            return False
        return not (self.standing and _STANDING in self._groups_of(flow.link))

    def _join(self, flow: Flow) -> bool:
        """Add a flow to its groups, and return whether it is alone in them."""
        link = flow.link
        if not link.groups:
            link.groups = [self._groups[group] for group in self._groups_of(link)]
        for group in link.groups:
            group[flow] = None
        link.sender.outgoing[flow] = link.receiver.node.name
        return self._is_alone(flow)

    def _leave(self, flow: Flow) -> None:
        if flow.share and not self._is_alone(flow):
            self.refresh(flow)
        for group in flow.link.groups:
            del group[flow]
        del flow.link.sender.outgoing[flow]
        flow.share = flow.rate_mbps = 0.0

    def _switch(self, flow: Flow, link: Link) -> None:
        self._leave(flow)
        flow.link.sender.account()
        flow.link = link
        self._join(flow)
        self.refresh(flow)

    def _touch(self, groups: Iterable[Hashable]) -> None:
        """Note changes, to be taken in together once all of this instant are known."""
        if not self._changed:
            Timer(self._clock, 0, ALARM).callbacks.append(lambda _: self.settle())
        self._changed.update(dict.fromkeys([None, *groups]))

    def _node_changed(self, node: Device, name: str) -> None:
        if name == "channel":
            self._choices.clear()
        radios = *node.radios.values(), *node.ports.values()
        groups = [group for radio in radios for group in (radio, radio.band)]
        if not self._broadcasts.keys().isdisjoint(radios):
            self._touch(groups)
        elif self._broadcasts or any(map(self._groups.get, groups)):
            self._touch(filter(self._groups.get, groups))


def _pairs(one: Device, other: Device, radio: str | None) -> list[tuple[Transceiver, Transceiver]]:
    """The radios by which a node can send to another."""
    if one is other:
        raise InputError(f"node {one.name!r} has no link with itself")
    if radio is not None and radio not in one.radios:
        raise unknown(f"radio of {one.name!r}", radio, one.radios)
    senders = one.radios.values() if radio is None else [one.radios[radio]]
    pairs = [(mine, theirs) for mine in senders for theirs in other.radios.values()]
    # Where two nodes have no band in common, the receiver's first radio tunes in.
    first = [(a, b) for a, b in pairs if a.is_first and b.is_first and (a.channel or b.channel)]
    if usable := [(mine, theirs) for mine, theirs in pairs if mine.matches(theirs)] or first:
        return usable
    raise InputError(
        f"a link from {one.name!r}{f' on radio {radio!r}' if radio else ''} to {other.name!r} "
        "needs a channel on either, and a radio in the same band on both"
    )


def _rivals(
    emissions: Iterable[Emission], ends: Collection[Device]
) -> dict[Transceiver, Transceiver]:
    """Each radio that interferes with a link between these nodes, and whose channel it uses."""
    return {one.radio: one.owner for one in emissions if one.disturbs(ends)}


def _expected_rate(links: list[Link], now_s: float) -> float:
    """The mean bit/s/Hz of the first link, with which the others interfere."""
    signals = [link.signal(now_s) for link in links]
    if len(signals) == 1:
        channel, path, snr = signals[0]
        return float(channel.expected_rate(path, snr).item())
    z = interference.points(max(snr.item() for _, _, snr in signals))
    transforms = np.array([channel.transform(path, snr, z) for channel, path, snr in signals])
    return float(interference.expected_rates(transforms, z)[0].item())
