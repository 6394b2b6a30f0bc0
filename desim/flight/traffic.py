"""How the drones of a fleet keep apart: each has its own pad, and reserves its route."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from desim.core.units import Array, Point, Position
from desim.flight.drones import Manoeuvre

# Drones have to keep 30 m apart, or 10 m in height. The rest allows for looking only once a second,
# and for errors in the heights of their pads.
APART_M = 40.0
APART_IN_HEIGHT_M = 18.0
SLACK_S = 20  # they stay apart even if one is this much early or late
PADS_APART_M = 50.0


class Reservation(NamedTuple):
    """Where a drone will be at each whole second from `start_s`."""

    start_s: int
    place: Array  # east + north·j
    height_m: Array
    stride_m: float  # the furthest that it goes in a second

    @classmethod
    def of(cls, now_s: float, position: Position, manoeuvres: Sequence[Manoeuvre]) -> Reservation:
        """The positions along manoeuvres that begin at `now_s`."""
        ends_s = np.cumsum([now_s, *(step.seconds for step in manoeuvres)])
        targets = np.array([position, *(step.target for step in manoeuvres)])
        seconds = np.arange(np.floor(now_s), ends_s[-1] + 1)
        place = np.interp(seconds, ends_s, targets[:, 0] + 1j * targets[:, 1])
        height_m = np.interp(seconds, ends_s, targets[:, 2])
        return cls(int(seconds[0]), place, height_m, abs(np.diff(place)).max(initial=0))

    def meets(self, other: Reservation) -> bool:
        """Whether the two come too close, at the same time or within the slack of it."""
        lead_s = self.start_s - other.start_s
        last = len(other.place) - 1
        ours = np.arange(
            max(0, -lead_s - SLACK_S), min(len(self.place), last - lead_s + SLACK_S + 1)
        )
        gap_m = abs(self.place[ours] - other.place.take(ours + lead_s, mode="clip"))
        ours = ours[gap_m < APART_M + SLACK_S * other.stride_m, None]
        theirs = np.clip(ours + lead_s + np.arange(-SLACK_S, SLACK_S + 1), 0, last)
        is_close = abs(self.place[ours] - other.place[theirs]) < APART_M
        is_level = abs(self.height_m[ours] - other.height_m[theirs]) < APART_IN_HEIGHT_M
        return bool((is_close & is_level).any())


class Traffic:
    """The trajectories that a fleet has reserved. Each ends on the ground."""

    def __init__(self, fleet: int) -> None:
        self.fleet = fleet
        self._reservations: dict[Hashable, Reservation] = {}

    def reserve(self, drone: Hashable, reservation: Reservation) -> None:
        """Replace the drone's reservation."""
        self._reservations[drone] = reservation

    def is_clear(self, drone: Hashable, reservation: Reservation) -> bool:
        """Whether the drone can fly this trajectory and keep apart from all the others."""
        return not any(
            reservation.meets(theirs)
            for other, theirs in self._reservations.items()
            if other is not drone
        )

    @property
    def clear_from_s(self) -> float:
        """When all that is reserved has been flown."""
        ends_s = (
            reservation.start_s + len(reservation.place)
            for reservation in self._reservations.values()
        )
        return max(ends_s, default=0) + SLACK_S


def pads_round(centre: Point) -> Iterator[Point]:
    """Places for pads: the centre, and then ever wider hexagons round it."""
    yield centre
    sides = np.exp(1j * np.radians(range(0, 421, 60)))
    for ring in count(1):
        for side in range(6):
            for step in range(ring):
                offset = PADS_APART_M * (ring * sides[side] + step * sides[side + 2])
                yield (
                    round(float(centre[0] + offset.real), 3),
                    round(float(centre[1] + offset.imag), 3),
                )
