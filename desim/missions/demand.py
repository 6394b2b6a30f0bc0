"""Who asks for service, and what becomes of the requests."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from desim.core.errors import InputError
from desim.core.records import Table, table
from desim.core.streams import Substreams
from desim.core.units import Array
from desim.missions.survivors import Service, Survivors

MAX_REQUESTS = 30_000_000


class Demand(ABC):
    """The requests of one mission. A cluster has one visitor at a time.

    `visit` offers a service on arrival. It stands unless `cut_short` takes part of it back.
    """

    patience_s = 0.0  # how long a request waits
    survivors: Survivors

    def start(self, survivors: Survivors, deadline_s: float) -> None:
        """Begin a run."""
        self.survivors = survivors

    def stop(self) -> None:
        """Let go of the run's draws, which can be large."""
        del self.survivors

    @abstractmethod
    def visit(self, cluster: int, visit: int, now_s: float, loss_db: float) -> Service:
        """What a cluster's `visit`th visit serves, if it runs its course."""

    @abstractmethod
    def cut_short(self, cluster: int, stayed_s: float) -> Service:
        """What the cluster's latest visit really served, now that it is broken off.

        The requests whose message was not through after `stayed_s` wait on.
        """

    @abstractmethod
    def surge(self, cluster: int, factor: float, start_s: float, end_s: float) -> None:
        """Multiply a cluster's usual demand for a while. Surges that overlap add up."""

    def withdraw(self, cluster: int, start_s: float, end_s: float) -> None:  # noqa: B027
        """Drop a cluster's unserved requests of that span, as if they had never been raised."""

    def check_size(self, people: float, seconds: float) -> None:  # noqa: B027
        """Refuse a span in which so many people would raise too many requests to hold."""

    def check_surge(self, people: float, factor: float, seconds: float) -> None:
        """Refuse a surge that is too large. This needs no run."""
        self.check_size(people * (factor - 1), seconds)

    def raised_s(self, cluster: int, visit_s: float, count: int) -> list[float]:
        """When each of the `count` requests was raised that the visit at `visit_s` cleared."""
        return [visit_s] * count

    def account(self) -> Table:
        """Where requests wait: what became of each cluster's by the deadline."""
        return {}

    def _sent_within(self, service: Service, snr: Array, stayed_s: float) -> tuple[Service, Array]:
        """The part of a service that is through in time, and who is still owed a message."""
        if stayed_s >= service.seconds:
            return service, service.residents[:0]
        radio = self.survivors.radio
        residents = service.residents
        rates_bps_hz = np.full(len(residents), radio.access.rates(snr[residents]))
        rates_mbps = rates_bps_hz * radio.bandwidth_mhz
        is_through = rates_mbps * stayed_s >= radio.message_mbit
        count = int(is_through.sum())
        sent = Service(
            residents=residents[is_through],
            requests=count,
            left=service.left + service.requests - count,
            seconds=stayed_s,
            sum_rate_mbps=float(rates_mbps[is_through].sum()),
        )
        return sent, residents[~is_through]


class _Surge(NamedTuple):
    cluster: int
    factor: float
    end_s: float


class InstantDemand(Demand):
    """The paper's demand: at each visit, each resident asks with a fixed probability.

    The visit after one that was cut short completes it, and nobody asks anew.
    """

    def __init__(self, probability: float = 0.2) -> None:
        self.probability = probability

    def start(self, survivors: Survivors, deadline_s: float) -> None:
        super().start(survivors, deadline_s)
        self._surges: list[_Surge] = []
        self._latest: dict[int, tuple[Service, int, float]] = {}  # with its visit and loss_db
        self._owed: dict[int, Array] = {}

    def visit(self, cluster: int, visit: int, now_s: float, loss_db: float) -> Service:
        survivors = self.survivors
        service: Service | None
        if cluster in self._owed:
            snr, _ = survivors.hear(cluster, visit, loss_db)
            service = survivors.serve(snr, self._owed.pop(cluster))
        else:
            probability = self._surged(cluster, now_s) if self._surges else self.probability
            # Every policy meets the same visits, so each is worked out once.
            key = cluster, visit, probability, loss_db
            if survivors.interference or not (service := survivors.services.get(key)):
                snr, chance = survivors.hear(cluster, visit, loss_db)
                service = survivors.serve(snr, (chance < probability).nonzero()[0])
                survivors.services[key] = service
        self._latest[cluster] = service, visit, loss_db
        return service

    def cut_short(self, cluster: int, stayed_s: float) -> Service:
        service, visit, loss_db = self._latest.pop(cluster)
        snr, _ = self.survivors.hear(cluster, visit, loss_db)
        sent, self._owed[cluster] = self._sent_within(service, snr, stayed_s)
        return sent

    def surge(self, cluster: int, factor: float, start_s: float, end_s: float) -> None:
        self._surges.append(_Surge(cluster, factor, end_s))

    def _surged(self, cluster: int, now_s: float) -> float:
        extra = sum(
            surge.factor - 1
            for surge in self._surges
            if surge.cluster == cluster and now_s < surge.end_s
        )
        return self.probability * (1 + extra)


class _Queue(NamedTuple):
    """A cluster's requests, in the order that they are raised."""

    raised_s: Array
    resident: Array
    served_s: Array  # infinite until served


class _Offer(NamedTuple):
    service: Service
    snr: Array
    cleared: Array  # rows of the cluster's queue


class WaitingDemand(Demand):
    """Requests arrive as a Poisson process, and wait until served or out of patience."""

    def __init__(self, request_interval_s: float = 3600.0, patience_s: float = 1800.0) -> None:
        self.request_interval_s = request_interval_s
        self.patience_s = patience_s

    def start(self, survivors: Survivors, deadline_s: float) -> None:
        super().start(survivors, deadline_s)
        self._deadline_s = deadline_s
        self._surges = 0
        self._streams = Substreams(*survivors.key, "requests")
        self._latest: dict[int, _Offer] = {}
        self._queues = [
            self._draw(cluster, 1.0, -self.patience_s, deadline_s)
            for cluster in range(len(survivors.graph))
        ]

    def stop(self) -> None:
        super().stop()
        self._queues.clear()
        self._latest.clear()

    def check_size(self, people: float, seconds: float) -> None:
        requests = people * seconds / self.request_interval_s
        if requests > MAX_REQUESTS:
            raise InputError(
                f"a run would raise about {requests:.2g} requests, and the limit is "
                f"{MAX_REQUESTS:,}; raise request_interval_s or lower deadline_s"
            )

    def visit(self, cluster: int, visit: int, now_s: float, loss_db: float) -> Service:
        queue = self._queues[cluster]
        first, last = queue.raised_s.searchsorted((now_s - self.patience_s, now_s), "right")
        waiting = first + (queue.served_s[first:last] == math.inf).nonzero()[0]
        owners = queue.resident[waiting]
        snr, _ = self.survivors.hear(cluster, visit, loss_db)
        service = self.survivors.serve(snr, np.bincount(owners).nonzero()[0])
        is_served = np.zeros(len(snr), bool)
        is_served[service.residents] = True
        cleared = waiting[is_served[owners]]
        queue.served_s[cleared] = now_s
        service = service._replace(requests=len(cleared), left=len(waiting) - len(cleared))
        self._latest[cluster] = _Offer(service, snr, cleared)
        return service

    def cut_short(self, cluster: int, stayed_s: float) -> Service:
        service, snr, cleared = self._latest.pop(cluster)
        sent, owed = self._sent_within(service, snr, stayed_s)
        queue = self._queues[cluster]
        unsent = cleared[np.isin(queue.resident[cleared], owed)]
        queue.served_s[unsent] = math.inf
        return sent._replace(requests=len(cleared) - len(unsent), left=service.left + len(unsent))

    def surge(self, cluster: int, factor: float, start_s: float, end_s: float) -> None:
        self._surges += 1
        end_s = max(start_s, min(end_s, self._deadline_s))
        self.check_surge(self.survivors.people(cluster), factor, end_s - start_s)
        extra = self._draw(cluster, factor - 1, start_s, end_s)
        both = [np.concatenate(pair) for pair in zip(self._queues[cluster], extra, strict=True)]
        # A surge starts now, so the rows that a visit has cleared keep their numbers.
        order = both[0].argsort(kind="stable")
        self._queues[cluster] = _Queue(*(column[order] for column in both))

    def raised_s(self, cluster: int, visit_s: float, count: int) -> list[float]:
        queue = self._queues[cluster]
        return queue.raised_s[queue.served_s == visit_s].tolist()  # type: ignore[no-any-return]

    def withdraw(self, cluster: int, start_s: float, end_s: float) -> None:
        queue = self._queues[cluster]
        is_kept = (
            (queue.raised_s <= start_s) | (queue.raised_s > end_s) | (queue.served_s < math.inf)
        )
        self._queues[cluster] = _Queue(*(column[is_kept] for column in queue))
        if latest := self._latest.get(cluster):  # a visit under way may yet be cut short
            self._latest[cluster] = latest._replace(cleared=is_kept.cumsum()[latest.cleared] - 1)

    def account(self) -> Table:
        """`waited_s` adds up the waits of the served requests, and `waited_all_s` those of all.

        A request that is never served waits until its patience or the day ends.
        """
        rows = []
        for raised_s, _, served_s in self._queues:
            is_served = served_s < math.inf
            waited_s = (served_s - raised_s)[is_served].sum()
            unserved_s = self._deadline_s - raised_s[~is_served]
            expired = np.count_nonzero(unserved_s >= self.patience_s)
            in_vain_s = np.minimum(unserved_s, self.patience_s).sum()
            rows.append(
                (len(raised_s), expired, len(unserved_s) - expired, waited_s, waited_s + in_vain_s)
            )
        return table(("raised", "expired", "still_waiting", "waited_s", "waited_all_s"), rows)

    def _draw(self, cluster: int, factor: float, start_s: float, end_s: float) -> _Queue:
        people = self.survivors.people(cluster)
        rng = self._streams.at(cluster, self._surges)
        count = rng.poisson(factor * people * (end_s - start_s) / self.request_interval_s)
        raised_s = np.sort(rng.uniform(start_s, end_s, count))
        resident = rng.integers(max(people, 1), size=count, dtype=np.int32)
        return _Queue(raised_s, resident, np.full(count, math.inf))
