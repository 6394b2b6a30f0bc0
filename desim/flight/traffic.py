"""How the drones of a fleet keep apart: each has its own pad, and books its way through the air."""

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


class Course(NamedTuple):
    """Where a drone will be at each whole second from `start_s`."""

    start_s: int
    place: Array  # east + north·j
    height_m: Array
    stride_m: float  # the furthest that it goes in a second

    @classmethod
    def of(cls, now_s: float, position: Position, manoeuvres: Sequence[Manoeuvre]) -> Course:
        """The course of manoeuvres that begin at `now_s`."""
        ends_s = np.cumsum([now_s, *(step.seconds for step in manoeuvres)])
        targets = np.array([position, *(step.target for step in manoeuvres)])
        seconds = np.arange(np.floor(now_s), ends_s[-1] + 1)
        place = np.interp(seconds, ends_s, targets[:, 0] + 1j * targets[:, 1])
        height_m = np.interp(seconds, ends_s, targets[:, 2])
        return cls(int(seconds[0]), place, height_m, abs(np.diff(place)).max(initial=0))

    def meets(self, other: Course) -> bool:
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
    """The courses that a fleet has booked. Each ends on the ground."""

    def __init__(self, fleet: int) -> None:
        self.fleet = fleet
        self._courses: dict[Hashable, Course] = {}

    def book(self, drone: Hashable, course: Course) -> None:
        """Replace the drone's course."""
        self._courses[drone] = course

    def is_clear(self, drone: Hashable, course: Course) -> bool:
        """Whether the drone can fly this course and keep apart from all the others."""
        return not any(
            course.meets(booked) for other, booked in self._courses.items() if other is not drone
        )

    @property
    def clear_from_s(self) -> float:
        """When all that is booked has been flown."""
        ends_s = (course.start_s + len(course.place) for course in self._courses.values())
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
