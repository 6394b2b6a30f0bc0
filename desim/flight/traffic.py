"""How the drones of a fleet keep apart: each has its own pad, and reserves its route."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from desim.core.units import Array, Point

APART_M = 30.0, 10.0  # drones keep this far apart over the ground, or else in height
_PLANNED_APART_M = 40.0, 18.0  # which allows for looking once a second, and for the pads' heights
SLACK_S = 20  # they stay apart even if one is this much early or late
PADS_APART_M = 50.0
_SAMPLE = np.dtype([("drone", int), ("time_s", int), ("place", complex), ("reach_m", float)])


class Reservation(NamedTuple):
    """Where a drone will be at each whole second from `start_s`."""

    start_s: int
    place: Array  # east + north·j
    height_m: Array
    stride_m: float  # the furthest that it goes in a second

    @classmethod
    def of(cls, times_s: Array, positions: Array) -> Reservation:
        """A flight in straight lines through these rows of x, y and z, at these times."""
        seconds = np.arange(np.floor(times_s[0]), times_s[-1] + 1)
        place = np.interp(seconds, times_s, positions[:, 0] + 1j * positions[:, 1])
        height_m = np.interp(seconds, times_s, positions[:, 2])
        return cls(int(seconds[0]), place, height_m, float(abs(np.diff(place)).max(initial=0)))

    @property
    def end_s(self) -> int:
        """The first second after it."""
        return self.start_s + len(self.place)

    def meets(self, other: Reservation, apart_m: tuple[float, float]) -> bool:
        """Whether the two come this close over the ground and in height, give or take the slack."""
        lead_s = self.start_s - other.start_s
        last = len(other.place) - 1
        ours = np.arange(
            max(0, -lead_s - SLACK_S), min(len(self.place), last - lead_s + SLACK_S + 1)
        )
        gap_m = abs(self.place[ours] - other.place.take(ours + lead_s, mode="clip"))
        ours = ours[gap_m < apart_m[0] + SLACK_S * other.stride_m, None]
        theirs = ours + lead_s + np.arange(-SLACK_S, SLACK_S + 1)
        is_close = abs(self.place[ours] - other.place.take(theirs, mode="clip")) < apart_m[0]
        rise_m = self.height_m[ours] - other.height_m.take(theirs, mode="clip")
        return bool((is_close & (abs(rise_m) < apart_m[1])).any())


class Traffic:
    """The trajectories that a fleet has reserved, by drone. Each ends on the ground."""

    def __init__(self, fleet: int, apart_m: tuple[float, float] = _PLANNED_APART_M) -> None:
        self.fleet = fleet
        self._apart_m = apart_m
        self._reservations: dict[int, Reservation] = {}
        self._samples = np.zeros(0, _SAMPLE)  # of all reservations, to find those that are near

    def reserve(self, drone: int, reservation: Reservation) -> None:
        """Replace the drone's reservation."""
        self._reservations[drone] = reservation
        first_s = (reservation.start_s // SLACK_S - 2) * SLACK_S
        times_s = np.arange(first_s, reservation.end_s + 2 * SLACK_S, SLACK_S)
        samples = np.zeros(len(times_s), _SAMPLE)
        samples["drone"] = drone
        samples["time_s"] = times_s
        samples["place"] = reservation.place.take(times_s - reservation.start_s, mode="clip")
        samples["reach_m"] = 1.5 * SLACK_S * reservation.stride_m  # to mid-sample, and the slack
        self._samples = np.append(self._samples[self._samples["drone"] != drone], samples)

    def is_clear(self, drone: int, ours: Reservation) -> bool:
        """Whether the drone can fly this trajectory and keep apart from all the others."""
        samples = self._samples
        ahead_s = samples["time_s"] - ours.start_s
        gap_m = abs(ours.place.take(ahead_s, mode="clip") - samples["place"]) - samples["reach_m"]
        is_near = gap_m < self._apart_m[0] + SLACK_S / 2 * ours.stride_m
        is_near &= (ahead_s > -SLACK_S) & (ahead_s < len(ours.place) + SLACK_S)
        others = set(samples["drone"][is_near].tolist()) - {drone}
        return not any(ours.meets(self._reservations[other], self._apart_m) for other in others)

    @property
    def clear_from_s(self) -> float:
        """When all that is reserved has been flown."""
        return max((theirs.end_s for theirs in self._reservations.values()), default=0) + SLACK_S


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
