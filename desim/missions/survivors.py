"""Who lives in each cluster, what their links are, and whom a visit serves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from desim.core.streams import Substreams, stream
from desim.core.units import Array, from_db
from desim.flight.graph import ClusterGraph
from desim.kernel.device import Transceiver
from desim.kernel.node import Node
from desim.models.radio.access import Access
from desim.models.radio.channels import Channel, Path
from desim.models.radio.sharing import sinr

_BLOCK_DRAWS = 3072  # a small cluster's fading is drawn for several visits at once
_FIRST_VISITS = 8  # in the first of those blocks, since most clusters get few
_MOST_KEPT = 2_000_000  # draws that are kept for the next policy, which keeps memory flat
_NOBODY = np.zeros(0, int)


@dataclass(frozen=True)
class Residents:
    """People lie uniformly in a disc or a square about each cluster's centre."""

    spread_m: float = 50.0  # the disc's radius, or half the square's side
    square: bool = False
    counts: Sequence[int] = ()  # for each cluster; without them, each run draws its own
    fewest: int = 10
    most: int = 100

    def draw_offsets_m(self, rng: Generator, cluster: int) -> Array:
        """Where a cluster's residents are from its centre, as a row of x and a row of y."""
        count = self.counts[cluster] if self.counts else rng.integers(self.fewest, self.most + 1)
        first, second = rng.random((2, count))
        if self.square:
            return np.asarray(self.spread_m * (2 * np.array([first, second]) - 1))
        radius_m = self.spread_m * np.sqrt(first)
        return np.array(
            [radius_m * np.cos(math.tau * second), radius_m * np.sin(math.tau * second)]
        )


@dataclass(frozen=True)
class Radio:
    """The link from a hovering UAV to the survivors below."""

    channel: Channel
    access: Access
    power_w: float
    bandwidth_mhz: float
    rate_target_mbps: float
    message_mbit: float

    @property
    def longest_s(self) -> float:
        """The longest that a transmission can last."""
        return self.message_mbit / self.rate_target_mbps


class Service(NamedTuple):
    """The outcome of one visit."""

    residents: Array  # those served, each with one message
    requests: int  # cleared
    left: int  # heard, but not served
    seconds: float
    sum_rate_mbps: float


class Survivors:
    """One run's residents and their draws. Every policy meets the same ones."""

    def __init__(
        self,
        graph: ClusterGraph,
        residents: Residents,
        radio: Radio,
        altitude_m: float,
        key: tuple[int, int],
    ) -> None:
        self.graph = graph
        self.radio = radio
        self.key = key
        self.now_s = 0.0  # when the latest visit began
        self.services: dict[tuple[int, int, float, float], Service] = {}  # for instant demand
        self.interference: dict[int, Array] = {}  # by cluster, at each resident in the latest visit
        self._residents = residents
        self._altitude_m = altitude_m
        self._is_timeless = radio.channel.is_timeless
        self._homes = Substreams(*key, "residents")
        self._visits = Substreams(*key, "visits")
        self._paths: dict[int, Path] = {}
        self._blocks: dict[tuple[int, int], tuple[Array, Array]] = {}
        self._blocks_size = 0
        self._target_bps_hz = radio.rate_target_mbps / radio.bandwidth_mhz

    def people(self, cluster: int) -> int:
        """How many live in a cluster."""
        counts = self._residents.counts
        return counts[cluster] if counts else len(self._path(cluster).ground_m)

    def hear(self, cluster: int, visit: int, loss_db: float) -> tuple[Array, Array]:
        """On a cluster's nth visit: each resident's SNR, and a uniform draw for whether it asks."""
        people = len(self._path(cluster).ground_m)
        size = 1 + _BLOCK_DRAWS // max(people, 64)
        first_size = min(size, _FIRST_VISITS)
        if visit < first_size:
            size = first_size
            block = 0
            row = visit
        else:
            block, row = divmod(visit - first_size + size, size)
        key = cluster, (block if self._is_timeless else visit)
        if key not in self._blocks:
            self._blocks[key] = self._draw(cluster, block, (size, people))
        snr, chance = self._blocks[key]
        heard = snr[row] * from_db(-loss_db) if loss_db else snr[row]
        if self.interference:
            heard = np.maximum(sinr(heard, self.interference.get(cluster, 0)), 1e-30)
        return heard, chance[row]

    def listen(self, cluster: int, visit: int, uav: Node) -> None:
        """Note what a cluster's residents get of all others who are on the air in a UAV's band."""
        ground_m = uav.position[2] - self._altitude_m
        homes_m = self._path(cluster).receiver + np.array([[0], [0], [ground_m]])
        rng = stream(*self.key, "interference", cluster, visit)
        self.interference[cluster] = uav.world.medium.interference(self._port(uav), homes_m, rng)

    def transmit(self, uav: Node, seconds: float) -> None:
        """Put a visit on the air in its UAV's band, as one transmission for the whole group."""
        uav.world.medium.occupy(self._port(uav), seconds)

    def _port(self, uav: Node) -> Transceiver:
        return uav.port("visits", self.radio.channel, uav.band)

    def serve(self, snr: Array, asking: Array) -> Service:
        """Serve as many of the strongest askers as reach the rate target."""
        radio = self.radio
        strongest = asking[snr[asking].argsort()[::-1]]
        heard = snr[strongest]
        count = radio.access.admit(heard, self._target_bps_hz)
        if not count:
            return Service(_NOBODY, 0, len(asking), 0.0, 0.0)
        slowest, total = radio.access.slowest_and_total(heard[:count])
        seconds = radio.message_mbit / max(slowest * radio.bandwidth_mhz, radio.rate_target_mbps)
        sum_rate_mbps = total * radio.bandwidth_mhz
        return Service(strongest[:count], count, len(asking) - count, seconds, sum_rate_mbps)

    def _draw(self, cluster: int, block: int, shape: tuple[int, int]) -> tuple[Array, Array]:
        if self._blocks_size > _MOST_KEPT:
            self._blocks.clear()
            self.services.clear()
            self._blocks_size = 0
        self._blocks_size += shape[0] * (shape[1] + 100)
        rng = self._visits.at(cluster, block)
        channel = self.radio.channel
        path = self._path(cluster)
        if not self._is_timeless:
            path = replace(path, time_s=self.now_s)
        snr = np.multiply(channel.snr_on(path), channel.fade(path, rng, shape), np.empty(shape))
        if not snr.min(initial=0) >= 0:
            raise ValueError("the channel must give power ratios, not decibels or NaN")
        return np.maximum(snr, 1e-30, out=snr), rng.random(shape, np.float32)

    def _path(self, cluster: int) -> Path:
        """From the hovering UAV to each of a cluster's residents."""
        if cluster not in self._paths:
            offsets_m = self._residents.draw_offsets_m(self._homes.at(cluster, 0), cluster)
            uav = np.array([*self.graph.positions[cluster], self._altitude_m])[:, None]
            homes = np.zeros((3, offsets_m.shape[1]))
            homes[:2] = uav[:2] + offsets_m
            self._paths[cluster] = Path.between(uav, homes, 0.0)
        return self._paths[cluster]
